//! A device's memory at one moment.

use serde::{Deserialize, Serialize};

/// A device's memory at one moment. It covers every process, and may be stale when you allocate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Memory {
    /// The size of the pool.
    pub total_bytes: Option<u64>,
    /// What is in use.
    pub used_bytes: Option<u64>,
    /// What can still be allocated: often less than total minus used, as drivers keep a reserve.
    pub available_bytes: Option<u64>,
    /// The largest single allocation, where the platform has such a limit.
    pub max_allocation_bytes: Option<u64>,
    /// Whether the pool is the host's RAM.
    pub unified: Option<bool>,
}

impl Memory {
    /// Makes a reading from known figures.
    pub fn new(total_bytes: u64, used_bytes: u64, available_bytes: u64) -> Self {
        Self {
            total_bytes: Some(total_bytes),
            used_bytes: Some(used_bytes),
            available_bytes: Some(available_bytes),
            ..Self::default()
        }
    }

    /// Returns the share in use, from 0 to 100; `None` when unknown or the total is zero.
    pub fn used_percent(&self) -> Option<f64> {
        let (used, total) = (self.used_bytes?, self.total_bytes?);
        (total > 0).then(|| used as f64 / total as f64 * 100.0)
    }

    /// Returns whether `bytes` more would fit; `None` when the platform does not say.
    ///
    /// A single buffer must also stay within [`max_allocation_bytes`](Self::max_allocation_bytes).
    pub fn has_available(&self, bytes: u64) -> Option<bool> {
        self.available_bytes.map(|available| bytes <= available)
    }

    /// Returns the total in MiB, rounded down.
    pub fn total_mib(&self) -> Option<u64> {
        self.total_bytes.map(|bytes| bytes >> 20)
    }

    /// Returns what is available in MiB, rounded down.
    pub fn available_mib(&self) -> Option<u64> {
        self.available_bytes.map(|bytes| bytes >> 20)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_is_not_no() {
        let memory = Memory::new(8 << 20, 2 << 20, 5 << 20);
        assert_eq!(memory.has_available(5 << 20), Some(true));
        assert_eq!(memory.has_available((5 << 20) + 1), Some(false));
        assert_eq!(
            (
                memory.used_percent(),
                memory.total_mib(),
                memory.available_mib()
            ),
            (Some(25.0), Some(8), Some(5))
        );
        assert_eq!(Memory::default().has_available(0), None);
        assert_eq!(Memory::new(0, 0, 0).used_percent(), None);
    }
}
