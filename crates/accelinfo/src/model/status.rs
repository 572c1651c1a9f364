//! A device together with its live values.

use serde::{Deserialize, Serialize};

use super::{Device, Memory, Process, Sample, State};

/// Below this share of its time and of its memory, a device counts as idle.
const IDLE_PERCENT: f64 = 5.0;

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

    /// Returns whether it is asleep, or its load and use of memory are under 5% and it is not held.
    ///
    /// `None` for a device that tells none of these. The meaning of idle may be refined in a later release.
    pub fn is_idle(&self) -> Option<bool> {
        let sample = match self.state {
            State::Active => self.sample.as_ref()?,
            State::Suspended => return Some(true),
            _ => return None,
        };
        // The use of shared memory is the host's, and says nothing of the device.
        let fullness = if self.device.is_unified() {
            None
        } else {
            self.memory().used_percent()
        };
        let signs_of_use = [
            sample
                .utilization_percent
                .map(|percent| percent >= IDLE_PERCENT),
            fullness.map(|percent| percent >= IDLE_PERCENT),
            sample.held,
        ];
        if signs_of_use == [None; 3] {
            return None;
        }
        Some(!signs_of_use.contains(&Some(true)))
    }
}

impl AsRef<Device> for DeviceStatus {
    fn as_ref(&self) -> &Device {
        &self.device
    }
}
