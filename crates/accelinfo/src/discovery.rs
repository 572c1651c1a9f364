//! Runs a reader or a rig, and gives what it found ids and limits.

use std::sync::Arc;
use std::time::SystemTime;

use crate::host;
use crate::model::{Device, DeviceId, Host, Note, NoteKind, Report, Vendor};
use crate::readers::{Found, MAX_DEVICES, READERS, Reader, Sensor};
use crate::simulate::Rig;
use crate::system::Pass;

/// No device has a petabyte.
const MOST_MEMORY_BYTES: u64 = 1 << 50;

/// The hardware, or a rig in its place.
#[derive(Clone)]
pub(crate) enum Machine {
    Real,
    Simulated(Arc<Rig>),
}

/// What can be discovered apart from the rest.
#[derive(Clone)]
pub(crate) enum Source {
    Reader(&'static Reader),
    Rig(Arc<Rig>),
}

#[derive(Default)]
pub(crate) struct Discovery {
    /// In the order of their ids.
    pub entries: Vec<Entry>,
    pub notes: Vec<Note>,
}

pub(crate) struct Entry {
    pub device: Device,
    pub sensor: Option<Box<dyn Sensor>>,
    pub asleep: bool,
}

impl Machine {
    pub fn sources(&self) -> Vec<Source> {
        match self {
            Self::Real => READERS.iter().map(Source::Reader).collect(),
            Self::Simulated(rig) => vec![Source::Rig(Arc::clone(rig))],
        }
    }

    pub fn is_simulated(&self) -> bool {
        matches!(self, Self::Simulated(_))
    }

    /// The host's facts that do not change.
    pub fn identity(&self, pass: &Pass) -> Host {
        match self {
            Self::Real => host::identity(pass),
            Self::Simulated(rig) => rig.host.clone(),
        }
    }

    pub fn report<D: AsRef<Device>>(
        &self,
        pass: &Pass,
        identity: Host,
        devices: Vec<D>,
        notes: Vec<Note>,
    ) -> Report<D> {
        let simulated = self.is_simulated();
        let host = if simulated {
            identity
        } else {
            host::with_memory(identity, pass)
        };
        Report {
            simulated,
            timestamp: Some(SystemTime::now()),
            host,
            notes,
            ..Report::new(devices)
        }
    }
}

impl Source {
    /// `None` if it may have any vendor's devices.
    pub fn vendor(&self) -> Option<Vendor> {
        match self {
            Self::Reader(reader) => Some(reader.vendor),
            Self::Rig(_) => None,
        }
    }

    pub fn discover(&self, pass: &Pass) -> Discovery {
        let mut discovery = match self {
            Self::Reader(reader) => Discovery::by(reader, pass),
            Self::Rig(rig) => {
                let entries = rig.devices().map(|(device, sensor)| Entry {
                    device,
                    sensor: Some(sensor),
                    asleep: false,
                });
                Discovery {
                    entries: entries.collect(),
                    notes: rig.notes.clone(),
                }
            }
        };
        discovery.entries.sort_by_key(|entry| entry.device.id);
        discovery.enforce_limit();
        discovery
    }
}

impl Discovery {
    fn by(reader: &Reader, pass: &Pass) -> Self {
        let mut notes = Vec::new();
        let boards = (reader.discover)(pass, &mut notes);
        let mut discovery = Self {
            entries: Vec::new(),
            notes: notes
                .into_iter()
                .map(|note| note.with_vendor(reader.vendor))
                .collect(),
        };
        for (index, board) in (0..).zip(boards) {
            discovery.add(DeviceId::new(reader.vendor, index), board);
        }
        discovery
    }

    fn add(&mut self, id: DeviceId, mut found: Found) {
        let mut device = Device {
            id,
            index: id.index,
            parent: id.partition.map(|_| id.board()),
            ..found.device
        };
        let impossible = device
            .memory_total_bytes
            .take_if(|&mut bytes| bytes == 0 || bytes > MOST_MEMORY_BYTES);
        if let Some(bytes) = impossible.filter(|&bytes| bytes > 0) {
            found.notes.push(Note::new(
                NoteKind::BadReading,
                format!("dropped an impossible memory size of {bytes} bytes"),
            ));
        }
        self.notes
            .extend(found.notes.into_iter().map(|note| note.with_device(id)));
        self.entries.push(Entry {
            device,
            sensor: found.sensor,
            asleep: found.asleep,
        });
        found.partitions.sort_by_key(|(number, _)| *number);
        found.partitions.dedup_by_key(|(number, _)| *number);
        for (number, partition) in found.partitions {
            self.add(id.with_partition(number), partition);
        }
    }

    fn enforce_limit(&mut self) {
        let mut first_dropped: Vec<DeviceId> = Vec::new();
        for run in self
            .entries
            .chunk_by(|a, b| a.device.vendor == b.device.vendor)
        {
            first_dropped.extend(run.get(MAX_DEVICES).map(|entry| entry.device.id));
        }
        for first in first_dropped {
            let kept = |id: DeviceId| id.vendor != first.vendor || id < first;
            self.entries.retain(|entry| kept(entry.device.id));
            self.notes.retain(|note| note.device.is_none_or(kept));
            let message = format!(
                "there are more than {MAX_DEVICES} {} devices; only the first {MAX_DEVICES} are listed",
                first.vendor
            );
            self.notes
                .push(Note::new(NoteKind::LimitReached, message).with_vendor(first.vendor));
        }
    }
}
