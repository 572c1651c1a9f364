//! Spreads logins over time. By default, a jump host drops some once ten are under way.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

const MOST_AT_ONCE: usize = 8;

/// A host that is silent for this long no longer keeps others waiting.
const LONGEST_TURN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Gate {
    /// When each login that is under way began.
    turns: Mutex<Vec<Instant>>,
    freed: Condvar,
}

pub struct Turn<'a> {
    gate: &'a Gate,
    began: Instant,
}

impl Gate {
    pub fn enter(&self) -> Turn<'_> {
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            turns.retain(|began| began.elapsed() < LONGEST_TURN);
            if turns.len() < MOST_AT_ONCE {
                let began = Instant::now();
                turns.push(began);
                return Turn { gate: self, began };
            }
            let oldest_ends = LONGEST_TURN.saturating_sub(turns[0].elapsed());
            let waited = self.freed.wait_timeout(turns, oldest_ends);
            (turns, _) = waited.unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let gate = self.gate;
        let mut turns = gate.turns.lock().unwrap_or_else(PoisonError::into_inner);
        turns.retain(|began| *began != self.began);
        gate.freed.notify_one();
    }
}
