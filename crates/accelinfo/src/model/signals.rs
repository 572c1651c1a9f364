//! What readers tell of a device's health beyond the numbers of its sample.

use std::time::Duration;

use super::Health;

/// `None`, false or empty where the platform does not tell.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signals {
    /// Whether a call that could have shown a fault has failed or hung.
    pub is_incomplete: bool,
    pub recovery: Option<Recovery>,
    pub slowdown: Option<Slowdown>,
    /// Whether the previous reading had no slowdown by the hardware.
    pub slowdown_is_new: bool,
    /// Whether a bad page, memory channel or core waits for a reset to be taken out of use.
    pub repair_pending: bool,
    pub page_retirement_failed: bool,
    /// Memory errors that could not be corrected, in data that nothing has read yet.
    pub deferred_errors: u64,
    /// The number of retired pages at which the vendor replaces a card.
    pub retired_page_limit: Option<u64>,
    /// The parts other than memory that had uncorrected errors.
    pub failing_blocks: Vec<String>,
    pub fabric: Option<Fabric>,
    pub compute_mode: Option<ComputeMode>,
    pub pcie: PcieSignals,
    pub self_report: Option<SelfReport>,
    /// The latest comes last. `None` where nobody listens or reads the kernel's log.
    pub xids: Option<Vec<Xid>>,
    /// A rig's own verdict, which stands as it was saved.
    pub saved_health: Option<Health>,
}

/// What NVIDIA's driver advises.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Recovery {
    NotNeeded,
    Reset,
    Reboot,
    DrainPeers,
    DrainAndReset,
    /// One that came later, by its name or number.
    Other(String),
}

/// A cause for which the hardware halves its clocks, or worse.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Slowdown {
    PowerBrake,
    Overheated,
}

/// A GPU's standing in an NVSwitch fabric.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fabric {
    Joining,
    /// With the driver's reason.
    Refused(String),
    Unhealthy,
    Limited,
    Healthy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ComputeMode {
    Shared,
    Exclusive,
    Prohibited,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PcieSignals {
    /// The device's load at the moment when its link was read.
    pub load_percent: Option<f64>,
    /// Whether the sample's maxima are known to allow for the slot.
    pub slot_is_known: bool,
    pub narrows_when_idle: bool,
    pub replays_per_minute: Option<f64>,
    pub corrected_per_minute: Option<f64>,
}

/// What an NPU's driver or tool says of it, short of a failure.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SelfReport {
    Normal,
    Unusual(String),
}

/// All that was seen of one Xid code on one GPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Xid {
    pub code: u32,
    pub count: u64,
    /// Since it was last raised.
    pub age: Option<Duration>,
    /// The log says this of an NVLink error, and an event does not.
    pub is_fatal: Option<bool>,
}
