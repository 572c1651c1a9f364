//! A device together with its live values.

use serde::{Deserialize, Serialize};

use super::{Device, Health, LeaseHolder, Memory, Process, Sample, State, XidCount};

/// A device with its live values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "device_status")
)]
#[non_exhaustive]
pub struct DeviceStatus {
    /// The static facts.
    #[serde(flatten)]
    pub device: Device,
    /// Whether it could be read.
    pub state: State,
    /// The values, unless it could not be read.
    pub sample: Option<Sample>,
    /// How old the last answer was when the snapshot was taken. It grows while a call hangs.
    pub sample_age_seconds: Option<f64>,
    /// Who uses it; `None` when that cannot be read.
    pub processes: Option<Vec<Process>>,
    /// Whether it is fit for work; `None` when no sign of that could be read. A partition has its board's.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub health: Option<Health>,
    /// An NVIDIA board's Xid errors, the latest last; `None` unless events or the kernel log are read.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub xids: Option<Vec<XidCount>>,
    /// The jobs that have leased it; `None` when that cannot be read.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub leases: Option<Vec<LeaseHolder>>,
}

impl DeviceStatus {
    /// Makes an active device whose processes are unknown.
    pub fn new(device: Device, sample: Sample) -> Self {
        Self {
            device,
            state: State::Active,
            sample: Some(sample),
            sample_age_seconds: None,
            processes: None,
            health: None,
            xids: None,
            leases: None,
        }
    }

    /// Returns the memory figures of the static record and the sample together.
    pub fn memory(&self) -> Memory {
        let sample = self.sample.as_ref();
        Memory {
            total_bytes: self.device.memory_total_bytes,
            used_bytes: sample.and_then(|sample| sample.memory_used_bytes),
            available_bytes: sample.and_then(|sample| sample.memory_available_bytes),
            max_allocation_bytes: self.device.max_allocation_bytes,
            unified: self.device.unified_memory,
        }
    }
}

impl AsRef<Device> for DeviceStatus {
    fn as_ref(&self) -> &Device {
        &self.device
    }
}
