//! One reader a vendor. A reader locates, parses and converts units; it neither caches nor prints.

mod amd;
mod apple;
mod common;
mod furiosa;
mod intel;
mod nvidia;
mod rebellions;
mod sensor;
mod tenstorrent;

pub(crate) use sensor::{Counter, Holder, PidSpace, Reading, Sensor, Usage, call_pending};
pub(crate) use tenstorrent::SERIAL_TYPE_BITS as TENSTORRENT_SERIAL_TYPE_BITS;

use crate::model::{Device, DeviceId, Kind, Note, Vendor};
use crate::system::Pass;

/// The most devices that one reader lists, partitions included.
pub(crate) const MAX_DEVICES: usize = 256;

pub(crate) struct Reader {
    pub vendor: Vendor,
    /// Returns the boards in the vendor's own order, GPUs first. The notes are about no one device.
    pub discover: fn(&Pass, &mut Vec<Note>) -> Vec<Found>,
}

pub(crate) const READERS: &[Reader] = &[
    Reader {
        vendor: Vendor::Nvidia,
        discover: nvidia::discover,
    },
    Reader {
        vendor: Vendor::Amd,
        discover: amd::discover,
    },
    Reader {
        vendor: Vendor::Intel,
        discover: intel::discover,
    },
    Reader {
        vendor: Vendor::Apple,
        discover: apple::discover,
    },
    Reader {
        vendor: Vendor::Tenstorrent,
        discover: tenstorrent::discover,
    },
    Reader {
        vendor: Vendor::Rebellions,
        discover: rebellions::discover,
    },
    Reader {
        vendor: Vendor::Furiosa,
        discover: furiosa::discover,
    },
];

/// A device as its reader found it. The core gives it an id, and puts that on its notes.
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
    fn new(device: Device) -> Self {
        Self {
            device,
            sensor: None,
            notes: Vec::new(),
            partitions: Vec::new(),
            asleep: false,
        }
    }

    fn with_sensor(self, sensor: impl Sensor + 'static) -> Self {
        Self {
            sensor: Some(Box::new(sensor)),
            ..self
        }
    }

    /// Marks the device inaccessible if there is an `obstacle`.
    fn barred_by(mut self, obstacle: Option<Note>) -> Self {
        self.device.accessible &= obstacle.is_none();
        self.notes.extend(obstacle);
        self
    }
}

/// Starts a record that has no index yet.
fn new_device(vendor: Vendor, kind: Kind, name: impl Into<String>) -> Device {
    Device::new(DeviceId::new(vendor, 0), kind, name)
}

/// Gives `text` to every parser of driver files and tool output.
#[cfg(any(test, fuzzing))]
pub(crate) fn parse_as_everything(text: &str) {
    nvidia::parse_as_everything(text);
    apple::parse_as_everything(text);
    common::parse_as_everything(text);
    intel::parse_as_everything(text.as_bytes());
    rebellions::parse_as_everything(text);
}
