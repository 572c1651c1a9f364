//! The idle counters of an Intel GPU. It has one for each GT: each tile, and from Meteor Lake on its media engines.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::model::Note;
use crate::platforms::common::gauges;
use crate::platforms::common::sensor::IdleTime;
use crate::system::Files;

pub(super) struct Gt {
    idle_milliseconds: PathBuf,
    megahertz: PathBuf,
}

impl Gt {
    pub fn all_under_xe(files: &Files, function: &Path) -> Vec<Self> {
        let mut all = Vec::new();
        for (_, tile) in files.numbered(function, "tile", "") {
            for (_, dir) in files.numbered(tile, "gt", "") {
                all.push(Self {
                    idle_milliseconds: dir.join("gtidle/idle_residency_ms"),
                    megahertz: dir.join("freq0/act_freq"),
                });
            }
        }
        all
    }

    pub fn all_under_i915(files: &Files, card: &Path) -> Vec<Self> {
        let mut all = Vec::new();
        for (_, dir) in files.numbered(card.join("gt"), "gt", "") {
            all.push(Self {
                idle_milliseconds: dir.join("rc6_residency_ms"),
                megahertz: dir.join("rps_act_freq_mhz"),
            });
        }
        all
    }

    pub fn idle_time(&self, files: &Files, notes: &mut Vec<Note>) -> Option<IdleTime> {
        let milliseconds = gauges::number(files, &self.idle_milliseconds, notes)?;
        // It stays at 0 where the idle state is turned off, which would read as full load.
        (milliseconds > 0).then(|| IdleTime {
            total: Duration::from_millis(milliseconds),
            clock_has_stopped: files.number(&self.megahertz) == Some(0_u32),
        })
    }
}
