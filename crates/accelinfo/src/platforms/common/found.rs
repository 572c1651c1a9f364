//! A device as its platform found it.

use super::sensor::Sensor;
use crate::model::{Device, DeviceId, Kind, Note, Vendor};

/// The most devices of one vendor that a source lists, partitions included.
pub(crate) const MAX_DEVICES: usize = 256;

/// The core gives it an id, and puts that on its notes.
pub(crate) struct Found {
    pub device: Device,
    /// `None` when there is no way to read it.
    pub sensor: Option<Box<dyn Sensor>>,
    pub notes: Vec<Note>,
    /// By their number within this board.
    pub partitions: Vec<(u32, Found)>,
    /// Whether facts are missing because it was left asleep.
    pub asleep: bool,
}

impl Found {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            sensor: None,
            notes: Vec::new(),
            partitions: Vec::new(),
            asleep: false,
        }
    }

    pub fn with_sensor(self, sensor: impl Sensor + 'static) -> Self {
        Self {
            sensor: Some(Box::new(sensor)),
            ..self
        }
    }

    /// Marks the device inaccessible if there is an `obstacle`.
    pub fn barred_by(mut self, obstacle: Option<Note>) -> Self {
        if let Some(obstacle) = obstacle {
            self.device.accessible = false;
            self.notes.push(obstacle);
        }
        self
    }
}

/// Starts a record that has no index yet.
pub(crate) fn new_device(vendor: Vendor, kind: Kind, name: impl Into<String>) -> Device {
    Device::new(DeviceId::new(vendor, 0), kind, name)
}
