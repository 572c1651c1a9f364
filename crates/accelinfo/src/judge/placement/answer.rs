//! The answer to a request: a placement, or the reasons against.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::advice;
use crate::model::{DeviceId, Note, Unsaved};

/// The devices that a job gets.
///
/// The JSON of `accelinfo pick` has the same `devices` and `env`. The command prints the notes to stderr.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Placement {
    /// The devices, in the order that the job will see them.
    pub devices: Vec<DeviceId>,
    /// The variables to set for the job. Empty where the runtime has no mask.
    pub env: BTreeMap<String, String>,
    /// What the user should know of this choice.
    #[serde(default)]
    pub notes: Vec<Note>,
    /// The CPUs that are near any of the devices, if the snapshot's topology tells that of each.
    pub cpus: Option<Vec<u32>>,
}

/// Why a job does not fit.
///
/// `Display` gives the reason for each device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[non_exhaustive]
pub struct Refusal {
    /// The number of devices asked for.
    pub count: usize,
    /// The free memory asked for on each.
    pub memory_bytes: Option<u64>,
    /// The most that any one vendor's devices have free between them, of those that lack nothing but memory.
    pub total_available_bytes: Option<u64>,
    /// Every device but the boards that have partitions, with the reason against it.
    pub rejections: Vec<Rejection>,
    /// What else stood in the way, such as a driver's fault that may have kept devices from being found.
    pub notes: Vec<Note>,
    /// Whether waiting can help: the job would fit once other jobs end and faults pass.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub may_fit_later: bool,
    /// The parts of `total_available_bytes`, the largest first.
    #[serde(skip)]
    pub(super) free_pools: Unsaved<Vec<u64>>,
    #[serde(skip)]
    pub(super) is_by_load: Unsaved<bool>,
    /// Of each device that the job could ask for.
    #[serde(skip)]
    pub(crate) memory: Unsaved<Vec<DeviceMemory>>,
}

/// What other jobs and their leases leave of a device.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "models"), expect(dead_code))]
pub(crate) struct DeviceMemory {
    pub device: DeviceId,
    pub available_bytes: Option<u64>,
    pub most_ever_free: Option<u64>,
}

/// Why one device was not chosen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[non_exhaustive]
pub struct Rejection {
    /// The device.
    pub device: DeviceId,
    /// The reason, for programs.
    #[serde(default = "RejectionKind::unstated")]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub kind: RejectionKind,
    /// The reason, for people. Its wording may change in any release.
    pub reason: String,
}

open_enum! {
    /// The class of a [`Rejection`].
    RejectionKind {
        /// It is not from the vendor asked for.
        OtherVendor = "other_vendor",
        /// It is not of the kind asked for.
        OtherKind = "other_kind",
        /// A mask, a missing driver or a lack of access hides it.
        NotVisible = "not_visible",
        /// It is an integrated GPU or an NPU, and a discrete GPU is visible.
        PassedOver = "passed_over",
        /// All of its memory is less than the job needs.
        TooSmall = "too_small",
        /// Its platform does not tell its size, and too little of its memory is known to be free.
        SizeUnknown = "size_unknown",
        /// It has failed, or its health is faulty.
        Failed = "failed",
        /// It cannot be read.
        Unreadable = "unreadable",
        /// Another job has leased it.
        Leased = "leased",
        /// Another process holds it.
        Held = "held",
        /// Too little of its memory is free.
        ShortOfMemory = "short_of_memory",
        /// How much of its memory is free is unknown.
        FreeMemoryUnknown = "free_memory_unknown",
        /// It fits, but too few of its runtime's devices do.
        TooFew = "too_few",
        /// It fits, but no mask selects it together with enough others.
        NoMask = "no_mask",
        /// Its compute mode lets no process use it.
        Prohibited = "prohibited",
        /// It runs work only through partitions, and has none.
        NoPartitions = "no_partitions",
        /// A job that has waited longer keeps it.
        Queued = "queued",
        /// It is in use, or the job takes only idle devices and it is not idle.
        Busy = "busy",
        /// The job takes only idle devices, and this one tells nothing of its use.
        UseUnknown = "use_unknown",
        /// The job needs linked devices, and this one is not known to be linked to enough others.
        NotLinked = "not_linked",
    }
}

impl RejectionKind {
    /// Whether the obstacle can pass while the machine and the request stay as they are.
    pub(super) fn is_temporary(self) -> bool {
        use RejectionKind::*;
        matches!(
            self,
            Failed | Unreadable | Leased | Queued | Held | Busy | ShortOfMemory | FreeMemoryUnknown
        )
    }

    /// For JSON from a release that gave only words.
    fn unstated() -> Self {
        Self::from_name("unstated")
    }
}

impl Rejection {
    pub(crate) fn new(device: DeviceId, kind: RejectionKind, reason: impl Into<String>) -> Self {
        Self {
            device,
            kind,
            reason: reason.into(),
        }
    }
}

impl Refusal {
    /// The devices that suit the job, now or once other jobs end and faults pass.
    pub(crate) fn suitable_devices(&self) -> impl Iterator<Item = DeviceId> {
        let suits = |rejection: &&Rejection| {
            rejection.kind.is_temporary()
                || matches!(
                    rejection.kind,
                    RejectionKind::TooFew | RejectionKind::NoMask
                )
        };
        self.rejections
            .iter()
            .filter(suits)
            .map(|rejection| rejection.device)
    }

    /// Returns how long to pause before a second reading, if that may well give another answer.
    ///
    /// A driver reports the load of a job for about a second after it has ended.
    pub fn retry_after(&self) -> Option<Duration> {
        self.is_by_load.0.then_some(Duration::from_millis(1200))
    }
}

pub(crate) fn size(bytes: u64) -> String {
    if bytes < 1 << 30 {
        format!("{} MiB", bytes >> 20)
    } else {
        format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (noun, each) = if self.count == 1 {
            ("device", "")
        } else {
            ("devices", " each")
        };
        write!(f, "cannot find {} {noun}", self.count)?;
        if let Some(bytes) = self.memory_bytes {
            write!(f, " with {} free{each}", size(bytes))?;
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
        for note in &self.notes {
            write!(f, "\n  {note}")?;
        }
        if let Some(line) = advice::on_splitting(self) {
            write!(f, "\n{line}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Refusal {}
