//! What a span of time used, as plain data.

use serde::{Deserialize, Serialize};

use crate::model::DeviceId;

/// What some devices did in a span of time: the JSON of `accelinfo run --summary=FILE`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[non_exhaustive]
pub struct Usage {
    /// The version of the JSON format.
    #[cfg_attr(feature = "schema", schemars(extend("const" = crate::model::Survey::SCHEMA)))]
    pub schema: u32,
    /// Whether a rig stood in for the hardware.
    pub simulated: bool,
    /// How long the span lasted.
    pub seconds: f64,
    /// The devices, in the order in which they were given.
    pub devices: Vec<DeviceUsage>,
}

/// One device's part of a span. `None` means that it was not reported, or that the span was too short.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "device_usage")
)]
#[non_exhaustive]
pub struct DeviceUsage {
    /// The device.
    pub id: DeviceId,
    /// The most memory that any one reading found in use. A briefer peak is missed.
    pub memory_peak_bytes: Option<u64>,
    /// Whose memory that is.
    pub memory_scope: Option<UsageScope>,
    /// The load, from 0 to 100, weighted by time.
    pub utilization_mean_percent: Option<f64>,
    /// Whose load that is.
    pub utilization_scope: Option<UsageScope>,
    /// The energy drawn, with what the device draws at rest.
    pub energy_joules: Option<f64>,
    /// Whose energy that is.
    pub energy_scope: Option<UsageScope>,
    /// Whether its mean load was under 5%.
    pub idle: Option<bool>,
    /// Whether a process outside the job was seen on it.
    pub shared: Option<bool>,
}

open_enum! {
    /// What a figure covers.
    UsageScope {
        /// The job's own processes.
        Job = "job",
        /// The whole device, whoever used it.
        Device = "device",
        /// The whole board that a MIG instance or a partition is part of.
        Board = "board",
        /// The host's RAM, which a device with unified memory draws on.
        Host = "host",
    }
}
