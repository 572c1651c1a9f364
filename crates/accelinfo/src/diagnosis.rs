//! Sorts a snapshot's notes into the checks that each device must pass.

use serde::{Deserialize, Serialize};

use crate::model::{DeviceId, DeviceStatus, Note, NoteKind, Snapshot, State, Vendor};
use crate::platforms;

/// Whether a process can use the devices, and why not: the JSON of `accelinfo doctor`.
///
/// ```
/// let probe = accelinfo::Probe::builder().simulate("dgx-h100").env([("CUDA_VISIBLE_DEVICES", "")]).build()?;
/// let diagnosis = probe.monitor().snapshot().diagnose(None);
/// assert!(!diagnosis.ok);
/// assert_eq!(diagnosis.devices[0].checks.mask, Some(false));
/// # Ok::<(), accelinfo::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[non_exhaustive]
pub struct Diagnosis {
    /// The version of the JSON format.
    #[cfg_attr(feature = "schema", schemars(extend("const" = Snapshot::SCHEMA)))]
    pub schema: u32,
    /// Whether a rig stood in for the hardware.
    pub simulated: bool,
    /// False when accelerators are installed but none is visible, when a visible one is unwell or
    /// still starting, or when a driver's fault hides whether there are any.
    pub ok: bool,
    /// Every device, in the snapshot's order.
    pub devices: Vec<DeviceDiagnosis>,
    /// What a process started here will see, in its order.
    pub visible: Vec<DeviceId>,
    /// Why a check failed, and what to do.
    pub notes: Vec<Note>,
}

/// How one device fares.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[non_exhaustive]
pub struct DeviceDiagnosis {
    /// The device.
    pub id: DeviceId,
    /// Its product name.
    pub name: String,
    /// The ordinal that its runtime gives it; `None` when hidden.
    pub runtime_index: Option<u32>,
    /// The checks.
    pub checks: Checks,
}

/// True is a pass. `None` means that a check does not apply, or that an earlier failure prevents it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[non_exhaustive]
pub struct Checks {
    /// A compute driver is bound to it.
    pub driver: Option<bool>,
    /// The vendor's library and kernel module match.
    pub versions: Option<bool>,
    /// This process may open its nodes.
    pub access: Option<bool>,
    /// No mask hides it.
    pub mask: Option<bool>,
    /// It is from the vendor that the build is for.
    pub vendor: Option<bool>,
    /// It answers, and its driver reports no fault.
    pub health: Option<bool>,
}

impl Snapshot {
    /// Says whether a process in the environment of this snapshot can use its devices, and why not.
    ///
    /// `vendor` is the one that the job's build is for, if that is known. Devices that a filter
    /// such as [`visible`](Self::visible) dropped get no checks, but still count as installed.
    pub fn diagnose(&self, vendor: impl Into<Option<Vendor>>) -> Diagnosis {
        diagnose(self, vendor.into())
    }
}

fn diagnose(snapshot: &Snapshot, vendor: Option<Vendor>) -> Diagnosis {
    let mut devices = Vec::new();
    for status in &snapshot.devices {
        let device = &status.device;
        devices.push(DeviceDiagnosis {
            id: device.id,
            name: device.name.clone(),
            runtime_index: device.runtime_index,
            checks: checks(status, &snapshot.notes, vendor),
        });
    }
    let usable = snapshot.clone().visible().for_vendor(vendor);
    let visible: Vec<DeviceId> = usable
        .devices
        .iter()
        .map(|status| status.device.id)
        .collect();
    let mut notes = snapshot.notes.clone();
    notes.extend(
        usable
            .notes
            .into_iter()
            .filter(|note| note.kind == NoteKind::VendorMismatch),
    );

    let any_unwell = devices
        .iter()
        .any(|device| visible.contains(&device.id) && device.checks.health == Some(false));
    // What could not yet be looked at is not ok either.
    let is_unfinished = snapshot.notes.iter().any(|note| {
        matches!(note.kind, NoteKind::Starting | NoteKind::ResourceExhausted)
            && note.device.is_none_or(|id| visible.contains(&id))
    });
    let has_nothing_to_see = devices.is_empty()
        && snapshot.hidden.devices.is_empty()
        && snapshot.known_only_by_note().is_empty()
        && !snapshot.notes.iter().any(Note::is_driver_fault);
    Diagnosis {
        schema: Snapshot::SCHEMA,
        simulated: snapshot.simulated,
        ok: !any_unwell && !is_unfinished && (has_nothing_to_see || !visible.is_empty()),
        devices,
        visible,
        notes,
    }
}

fn checks(status: &DeviceStatus, notes: &[Note], vendor: Option<Vendor>) -> Checks {
    let device = &status.device;
    let is_noted = |kind| {
        notes
            .iter()
            .any(|note| note.kind == kind && concerns(note, status))
    };
    let has_driver = !is_noted(NoteKind::DriverMissing) && !is_noted(NoteKind::OtherDriver);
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
    };
    if has_driver && (versions_differ || versions_proven) {
        checks.versions = Some(!versions_differ);
    }
    if has_driver && !versions_differ {
        checks.access = Some(device.accessible);
    }
    if device.accessible && !device.partitioned {
        checks.mask = Some(device.runtime_index.is_some());
    }
    if status.state == State::Active {
        checks.health = Some(true);
    } else if status.state == State::Failed || is_noted(NoteKind::Timeout) {
        checks.health = Some(false);
    }
    checks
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
