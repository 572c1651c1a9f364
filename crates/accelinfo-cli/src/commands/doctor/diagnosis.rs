//! Sorts a snapshot's notes into the checks that each device must pass.

use accelinfo::{Backend, DeviceId, DeviceStatus, Note, NoteKind, Snapshot, State, Vendor};
use serde::Serialize;

#[derive(Serialize)]
pub struct Diagnosis {
    schema: u32,
    simulated: bool,
    pub ok: bool,
    pub devices: Vec<Examined>,
    /// What a process started here will see, in its order.
    pub visible: Vec<DeviceId>,
    pub notes: Vec<Note>,
}

#[derive(Serialize)]
pub struct Examined {
    pub id: DeviceId,
    name: String,
    pub runtime_index: Option<u32>,
    pub checks: Checks,
}

/// `None` where a check does not apply, or an earlier failure prevents it.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct Checks {
    pub driver: Option<bool>,
    pub versions: Option<bool>,
    pub access: Option<bool>,
    pub mask: Option<bool>,
    pub vendor: Option<bool>,
    pub health: Option<bool>,
}

impl Diagnosis {
    pub fn of(snapshot: &Snapshot, vendor: Option<Vendor>) -> Self {
        let usable = snapshot.clone().visible().for_vendor(vendor);
        let devices: Vec<Examined> = snapshot
            .devices
            .iter()
            .map(|status| examine(status, &snapshot.notes, vendor))
            .collect();
        let visible: Vec<DeviceId> = usable
            .devices
            .iter()
            .map(|status| status.device.id)
            .collect();
        let sick = devices
            .iter()
            .any(|device| visible.contains(&device.id) && device.checks.health == Some(false));
        let mismatches = usable
            .notes
            .into_iter()
            .filter(|note| note.kind == NoteKind::VendorMismatch);
        let notes = snapshot.notes.iter().cloned().chain(mismatches).collect();
        let has_nothing_to_see =
            devices.is_empty() && !snapshot.notes.iter().any(Note::is_driver_fault);
        let ok = !sick && (has_nothing_to_see || !visible.is_empty());
        Self {
            schema: crate::output::SCHEMA,
            simulated: snapshot.simulated,
            ok,
            devices,
            visible,
            notes,
        }
    }
}

fn examine(status: &DeviceStatus, notes: &[Note], vendor: Option<Vendor>) -> Examined {
    let device = &status.device;
    // A note about a whole vendor explains only those of its devices that are in trouble.
    let in_trouble = !device.accessible || status.state != State::Active;
    let noted = |kinds: &[NoteKind]| {
        let concerns = |note: &Note| {
            note.device
                .map_or(in_trouble && note.vendor == Some(device.vendor), |id| {
                    id == device.id
                })
        };
        notes
            .iter()
            .any(|note| kinds.contains(&note.kind) && concerns(note))
    };
    let driver = !noted(&[NoteKind::DriverMissing, NoteKind::OtherDriver]);
    let mismatch = noted(&[NoteKind::DriverMismatch]);
    // Only this stack has a library that refuses to start with another module's version.
    let versions_proven = device.backend == Some(Backend::Cuda) && device.library_version.is_some();
    let checks = Checks {
        driver: Some(driver),
        versions: (driver && (mismatch || versions_proven)).then_some(!mismatch),
        access: (driver && !mismatch).then_some(device.accessible),
        mask: (device.accessible && !device.partitioned).then_some(device.runtime_index.is_some()),
        vendor: vendor.map(|vendor| vendor == device.vendor),
        health: match status.state {
            State::Active => Some(true),
            state => (state == State::Failed || noted(&[NoteKind::Timeout])).then_some(false),
        },
    };
    Examined {
        id: device.id,
        name: device.name.clone(),
        runtime_index: device.runtime_index,
        checks,
    }
}
