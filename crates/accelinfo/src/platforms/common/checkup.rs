//! Signals that move slowly and cost much to read, and so are not read with every sample.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::model::{Sample, Signals};
use crate::system::lock;

const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Spreads the cost over this many readings, unless that would take longer than the longest pause.
const READINGS_A_CHECKUP: u32 = 4;

#[derive(Clone, Default)]
pub(crate) struct Checkup {
    pub sample: Sample,
    pub signals: Signals,
}

/// The last value of something that is read now and then.
pub(crate) struct Periodic<T> {
    shortest_pause: Duration,
    last: Mutex<Option<Last<T>>>,
}

struct Last<T> {
    value: T,
    taken: Instant,
    uses: u32,
}

impl<T> Default for Periodic<T> {
    fn default() -> Self {
        Self {
            shortest_pause: SHORTEST_PAUSE,
            last: Mutex::default(),
        }
    }
}

impl<T: Clone> Periodic<T> {
    /// For what takes a run of a tool.
    pub fn seldom() -> Self {
        Self {
            shortest_pause: LONGEST_PAUSE,
            ..Self::default()
        }
    }

    /// Has the next [`get`](Self::get) read again.
    pub fn forget(&self) {
        *lock(&self.last) = None;
    }

    pub fn last(&self) -> Option<T> {
        Some(lock(&self.last).as_ref()?.value.clone())
    }

    /// Returns the last value, or a new one if that is due. No lock is held during `read`.
    pub fn get(&self, now: Instant, read: impl FnOnce() -> T) -> T {
        if let Some(last) = &mut *lock(&self.last) {
            let age = now.saturating_duration_since(last.taken);
            let is_due = age >= LONGEST_PAUSE
                || (age >= self.shortest_pause && last.uses >= READINGS_A_CHECKUP);
            if !is_due {
                last.uses = last.uses.saturating_add(1);
                return last.value.clone();
            }
        }
        let value = read();
        *lock(&self.last) = Some(Last {
            value: value.clone(),
            taken: now,
            uses: 1,
        });
        value
    }
}
