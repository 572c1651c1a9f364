//! How long the machine's CPUs have been busy.

use crate::system::Files;

/// In ticks since boot, over all CPUs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CpuTimes {
    pub busy: u64,
    pub all: u64,
}

impl CpuTimes {
    pub fn read(files: &Files) -> Option<Self> {
        const LONGEST_LINE: usize = 256;
        let start = files.unrecorded().first_bytes("/proc/stat", LONGEST_LINE);
        Self::parse(&String::from_utf8_lossy(&start.ok()?))
    }

    pub fn parse(text: &str) -> Option<Self> {
        const IDLE: usize = 3;
        const WAITING_FOR_DISKS: usize = 4;
        /// The later columns are guests' times, which the first two include.
        const COLUMNS: usize = 8;
        let line = text.lines().next()?.strip_prefix("cpu ")?;
        let mut times = Self { busy: 0, all: 0 };
        for (column, cell) in line.split_whitespace().take(COLUMNS).enumerate() {
            let ticks = cell.parse().ok()?;
            times.all = times.all.checked_add(ticks)?;
            if column != IDLE && column != WAITING_FOR_DISKS {
                times.busy += ticks;
            }
        }
        Some(times)
    }
}
