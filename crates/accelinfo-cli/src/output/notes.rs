//! Notes for people. Those that say the same of several devices become one.

use std::collections::HashMap;

use accelinfo::{DeviceId, Note, NoteKind};

use super::text::{Line, Tone};
use super::units;

/// Stands for the devices in a message.
const DEVICES: &str = "\0";

/// The notes after a blank line, or nothing.
pub fn section(notes: &[Note], width: usize) -> Vec<Line> {
    (!notes.is_empty())
        .then(Line::default)
        .into_iter()
        .chain(lines(notes, width))
        .collect()
}

pub fn lines(notes: &[Note], width: usize) -> Vec<Line> {
    let mut groups: Vec<(&Note, String, Vec<DeviceId>)> = Vec::new();
    let mut places = HashMap::new();
    for note in notes {
        let template = match note.device.map(|id| id.to_string()) {
            Some(id) => note.message.strip_suffix(&id).map_or_else(
                || format!("{DEVICES}: {}", note.message),
                |start| format!("{start}{DEVICES}"),
            ),
            None => note.message.clone(),
        };
        // Each other vendor has its own fix, which would make a list of one fact.
        let fix = note
            .fix
            .as_ref()
            .filter(|_| note.kind != NoteKind::VendorMismatch);
        let place = *places.entry((template.clone(), fix)).or_insert_with(|| {
            groups.push((note, template, Vec::new()));
            groups.len() - 1
        });
        groups[place].2.extend(note.device);
    }
    groups.sort_by_key(|(note, ..)| tone(note) != Tone::Bad);
    let mut lines = Vec::new();
    for (note, template, devices) in groups {
        lines.extend(Line::wrapped(
            &template.replace(DEVICES, &units::ids(&devices)),
            tone(note),
            "• ",
            "  ",
            width,
        ));
        let fix = note.fix.iter().filter(|_| {
            note.kind != NoteKind::VendorMismatch
                || devices.iter().all(|id| Some(id.vendor) == note.vendor)
        });
        lines
            .extend(fix.flat_map(|fix| Line::wrapped(fix, Tone::Dim, "  fix: ", "       ", width)));
    }
    lines
}

fn tone(note: &Note) -> Tone {
    match note.kind {
        NoteKind::DeviceFailed | NoteKind::DriverMismatch | NoteKind::Timeout => Tone::Bad,
        NoteKind::Info
        | NoteKind::MaskApplied
        | NoteKind::VendorMismatch
        | NoteKind::DeviceSuspended => Tone::Plain,
        _ => Tone::Warn,
    }
}
