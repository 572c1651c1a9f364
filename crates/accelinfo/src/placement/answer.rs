//! The answer to a request: a placement, or the reasons against.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::{DeviceId, Note};

/// The devices that a job gets: the JSON of `accelinfo pick`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Placement {
    /// The devices, in the order that the job will see them.
    pub devices: Vec<DeviceId>,
    /// The variables to set for the job. Empty where the runtime has no mask.
    pub env: BTreeMap<String, String>,
}

/// Why a job does not fit. `Display` gives the reason for each device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// The number of devices asked for.
    pub count: usize,
    /// The free memory asked for on each.
    pub memory_bytes: Option<u64>,
    /// The most that the healthy, visible devices of any one vendor have free between them.
    pub total_available_bytes: Option<u64>,
    /// Every device that can run work, with the reason against it.
    pub rejections: Vec<Rejection>,
    /// Faults of whole drivers, which may have kept devices from being found.
    pub notes: Vec<Note>,
}

/// Why one device was not chosen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rejection {
    /// The device.
    pub device: DeviceId,
    /// The reason, for people. Its wording may change in any release.
    pub reason: String,
}

impl Refusal {
    /// Returns whether the job would fit if it could be split across devices at will.
    pub fn total_would_suffice(&self) -> Option<bool> {
        Some(self.total_available_bytes? >= self.memory_bytes?.saturating_mul(self.count as u64))
    }
}

pub(super) fn size(bytes: u64) -> String {
    if bytes < 1 << 30 {
        format!("{} MiB", bytes >> 20)
    } else {
        format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "cannot find {} {}",
            self.count,
            if self.count == 1 { "device" } else { "devices" }
        )?;
        if let Some(bytes) = self.memory_bytes {
            write!(
                f,
                " with {} free{}",
                size(bytes),
                if self.count == 1 { "" } else { " each" }
            )?;
        }
        if self.rejections.is_empty() && self.notes.is_empty() {
            return write!(f, ": no accelerator is installed");
        }
        for alike in self.rejections.chunk_by(|a, b| a.reason == b.reason) {
            let ids: Vec<String> = alike
                .iter()
                .map(|rejection| rejection.device.to_string())
                .collect();
            write!(f, "\n  {}: {}", ids.join(", "), alike[0].reason)?;
        }
        self.notes
            .iter()
            .try_for_each(|note| write!(f, "\n  {note}"))?;
        match self.total_available_bytes.zip(self.total_would_suffice()) {
            Some((total, true)) => write!(
                f,
                "\nin total {} is free, which would be enough if the job could be split differently",
                size(total)
            ),
            Some((total, false)) => {
                write!(
                    f,
                    "\nin total {} is free, which is not enough either",
                    size(total)
                )
            }
            None => Ok(()),
        }
    }
}

impl std::error::Error for Refusal {}
