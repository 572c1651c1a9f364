//! Spreads logins over time. By default, a jump host drops some once ten are under way.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

const MOST_AT_ONCE: usize = 8;

/// A host that is silent for this long no longer keeps others waiting.
const PERMIT_LIFETIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Gate {
    /// When each login that is under way began.
    permits: Mutex<Vec<Instant>>,
    freed: Condvar,
}

pub struct Permit<'a> {
    gate: &'a Gate,
    began: Instant,
}

impl Gate {
    pub fn enter(&self) -> Permit<'_> {
        let mut permits = self.permits.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            permits.retain(|began| began.elapsed() < PERMIT_LIFETIME);
            if permits.len() < MOST_AT_ONCE {
                let began = Instant::now();
                permits.push(began);
                return Permit { gate: self, began };
            }
            let oldest_ends = PERMIT_LIFETIME.saturating_sub(permits[0].elapsed());
            let waited = self.freed.wait_timeout(permits, oldest_ends);
            (permits, _) = waited.unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let gate = self.gate;
        let mut permits = gate.permits.lock().unwrap_or_else(PoisonError::into_inner);
        permits.retain(|began| *began != self.began);
        gate.freed.notify_one();
    }
}
