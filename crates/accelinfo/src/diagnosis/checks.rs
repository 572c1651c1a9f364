//! Sorts a snapshot's notes into the checks that each device must pass.

use serde::{Deserialize, Serialize};

use crate::model::{DeviceStatus, Health, Kind, Note, NoteKind, State, Vendor};
use crate::platforms;

/// True is a pass. `None` means that a check does not apply, or that an earlier failure prevents it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[non_exhaustive]
pub struct Checks {
    /// The vendor's driver is bound to it.
    pub driver: Option<bool>,
    /// The vendor's library and kernel module match.
    pub versions: Option<bool>,
    /// This process may open its nodes, and no other holds it in exclusive mode.
    pub access: Option<bool>,
    /// No mask hides it.
    pub mask: Option<bool>,
    /// It is from the vendor that the build is for.
    pub vendor: Option<bool>,
    /// It answers, and is neither faulty nor prohibited. `None` also where no sign of health was read.
    pub health: Option<bool>,
    /// Its runtime can start and use it. `None` also where that was not looked into.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub runtime: Option<bool>,
    /// The PyTorch of a Python environment runs on it. `None` also where none was looked at.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub torch: Option<bool>,
}

impl Checks {
    /// Returns whether any check says that a process which sees the device still could not use it.
    pub fn bar_use(&self) -> bool {
        [self.access, self.runtime, self.torch, self.health].contains(&Some(false))
    }
}

pub(super) fn checks(status: &DeviceStatus, notes: &[Note], vendor: Option<Vendor>) -> Checks {
    let device = &status.device;
    let is_noted = |kind| {
        notes
            .iter()
            .any(|note| note.kind == kind && concerns(note, status))
    };
    // A card that can be read has a driver, even if the part that a runtime needs is missing.
    let lacks_compute = is_noted(NoteKind::DriverMissing) && status.state != State::Unavailable;
    let has_driver =
        lacks_compute || (!is_noted(NoteKind::DriverMissing) && !is_noted(NoteKind::OtherDriver));
    let cannot_start = lacks_compute || (!device.accessible && is_noted(NoteKind::DeviceFailed));
    let versions_differ = is_noted(NoteKind::DriverMismatch);
    let versions_proven = device.library_version.is_some()
        && platforms::runtime_of(device).is_some_and(|runtime| runtime.checks_versions);

    let mut checks = Checks {
        driver: Some(has_driver),
        versions: None,
        access: None,
        mask: None,
        vendor: vendor.map(|vendor| vendor == device.vendor),
        health: None,
        runtime: None,
        torch: None,
    };
    if has_driver && (versions_differ || versions_proven) {
        checks.versions = Some(!versions_differ);
    }
    if cannot_start {
        checks.runtime = Some(false);
    } else if has_driver && !versions_differ {
        checks.access = Some(device.accessible && !is_held_exclusively(status));
    }
    if device.accessible && !device.partitioned && !is_noted(NoteKind::MaskUnresolved) {
        checks.mask = Some(device.runtime_index.is_some());
    }

    if status.state == State::Failed || is_noted(NoteKind::Timeout) {
        checks.health = Some(false);
    } else {
        checks.health = status.health.as_ref().map(Health::allows_work);
    }
    checks
}

/// An NPU that is held can still have room for another process.
pub(super) fn is_held_exclusively(status: &DeviceStatus) -> bool {
    let held = status.sample.as_ref().and_then(|sample| sample.held);
    status.device.kind == Kind::Gpu && held == Some(true)
}

/// A note about a whole vendor explains only those of its devices that are in trouble.
fn concerns(note: &Note, status: &DeviceStatus) -> bool {
    let device = &status.device;
    let is_in_trouble = !device.accessible || status.state != State::Active;
    match note.device {
        Some(id) => id == device.id,
        None => is_in_trouble && note.vendor == Some(device.vendor),
    }
}
