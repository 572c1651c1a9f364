//! When a monitor that reads again and again should fetch the static facts again.

use std::time::Duration;

use crate::model::{NoteKind, Snapshot, State};

/// While something is missing.
const UNSETTLED_PAUSE: Duration = Duration::from_secs(3);

/// To notice new MIG instances.
const SETTLED_PAUSE: Duration = Duration::from_secs(60);

pub(super) fn pause_after(snapshot: &Snapshot) -> Duration {
    if is_settled(snapshot) {
        SETTLED_PAUSE
    } else {
        UNSETTLED_PAUSE
    }
}

/// Whether nothing suggests a driver that has yet to load, or a device that may come back.
fn is_settled(snapshot: &Snapshot) -> bool {
    for status in &snapshot.devices {
        let is_up = matches!(status.state, State::Active | State::Suspended);
        if !is_up && status.device.accessible && !snapshot.is_starting(status.device.id) {
            return false;
        }
    }
    let lacks_a_driver = snapshot
        .notes
        .iter()
        .any(|note| note.kind == NoteKind::DriverMissing || note.is_driver_fault());
    !snapshot.devices.is_empty() && !lacks_a_driver
}
