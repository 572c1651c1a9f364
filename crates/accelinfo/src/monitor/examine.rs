//! Gathers the evidence on each board of a snapshot, and has it judged.

use super::read_result::ReadResult;
use crate::health::{self, Evidence};
use crate::model::{Device, Health, NoteKind, Sample, State};

/// The health of each device, in their order. A board comes before its partitions.
pub(super) fn health_of_all(devices: &[Device], results: &[ReadResult]) -> Vec<Option<Health>> {
    let no_sample = Sample::default();
    let mut all = Vec::new();
    let mut board_health = None;
    // The siblings are gathered once for each run of one model.
    let mut model = None;
    let mut siblings = Vec::new();
    for (device, result) in devices.iter().zip(results) {
        if device.parent.is_none() && model != Some(&device.name) {
            model = Some(&device.name);
            siblings = boards_named(&device.name, devices, results);
        }
        let own = health::judge(&Evidence {
            name: &device.name,
            failure: failure_of(result),
            sample: result.sample.as_ref().unwrap_or(&no_sample),
            signals: &result.signals,
            siblings: &siblings,
        });
        if device.parent.is_none() {
            board_health = own.clone().map(|health| (device.id, health));
        }
        all.push(match &board_health {
            Some((board, health)) if own.is_none() && device.parent == Some(*board) => {
                Some(health.clone())
            }
            _ => own,
        });
    }
    all
}

fn boards_named<'a>(name: &str, devices: &[Device], results: &'a [ReadResult]) -> Vec<&'a Sample> {
    let mut samples = Vec::new();
    for (device, result) in devices.iter().zip(results) {
        if device.parent.is_none() && device.name == name {
            samples.extend(&result.sample);
        }
    }
    samples
}

fn failure_of(result: &ReadResult) -> Option<&str> {
    if result.state != State::Failed {
        return None;
    }
    let note = result
        .notes
        .iter()
        .find(|note| note.kind == NoteKind::DeviceFailed);
    Some(note.map_or("its driver reports a fault", |note| &note.message))
}
