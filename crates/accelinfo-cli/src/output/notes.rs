//! Notes for people. Those that say the same of several devices become one.

use std::collections::HashMap;

use accelinfo::{DeviceId, Note, NoteKind, Snapshot};

use super::text::{Line, Tone};
use super::units;

/// Stands for the devices in a message.
const DEVICES: &str = "\0";

/// A snapshot's findings, the worst first, and then its notes.
pub fn with_findings(snapshot: &Snapshot) -> Vec<Note> {
    let mut notes = snapshot.health_notes();
    notes.sort_by_key(|note| note.kind == NoteKind::Info);
    notes.extend(snapshot.notes.iter().cloned());
    notes
}

/// The notes after a blank line, or nothing.
pub fn section(notes: &[Note], width: usize) -> Vec<Line> {
    if notes.is_empty() {
        return Vec::new();
    }
    let mut section = vec![Line::default()];
    section.extend(lines(notes, width));
    section
}

/// The worst come first, and the rest in their order.
pub fn lines(notes: &[Note], width: usize) -> Vec<Line> {
    let mut groups = group(notes);
    groups.sort_by_key(|group| tone(group.first) != Tone::Bad);
    let mut lines = Vec::new();
    for (position, group) in groups.iter().enumerate() {
        lines.extend(Line::wrapped(
            &group.message(),
            tone(group.first),
            "• ",
            "  ",
            width,
        ));
        // Several findings on a device often have one fix, which is given after the last.
        let next_has_same_fix = groups.get(position + 1).is_some_and(|next| {
            !next.devices.is_empty() && next.devices == group.devices && next.fix() == group.fix()
        });
        if !next_has_same_fix && let Some(fix) = group.fix() {
            lines.extend(Line::wrapped(fix, Tone::Dim, "  fix: ", "       ", width));
        }
    }
    lines
}

/// Notes that differ only in their device.
struct Group<'a> {
    first: &'a Note,
    template: String,
    devices: Vec<DeviceId>,
}

impl Group<'_> {
    fn message(&self) -> String {
        self.template.replace(DEVICES, &units::ids(&self.devices))
    }

    /// `None` also where the group spans vendors, as the first's fix then suits only some.
    fn fix(&self) -> Option<&str> {
        let note = self.first;
        let spans_vendors = self.devices.iter().any(|id| Some(id.vendor) != note.vendor);
        if note.kind == NoteKind::VendorMismatch && spans_vendors {
            return None;
        }
        note.fix.as_deref()
    }
}

fn group(notes: &[Note]) -> Vec<Group<'_>> {
    let mut groups = Vec::new();
    let mut positions = HashMap::new();
    for note in notes {
        let template = template(note);
        // Each other vendor has its own fix, which would make a list of one fact.
        let fix = match note.kind {
            NoteKind::VendorMismatch => None,
            _ => note.fix.as_ref(),
        };
        let position = *positions
            .entry((template.clone(), fix))
            .or_insert(groups.len());
        if position == groups.len() {
            groups.push(Group {
                first: note,
                template,
                devices: Vec::new(),
            });
        }
        if let Some(id) = note.device {
            groups[position].devices.push(id);
        }
    }
    groups
}

/// The message with [`DEVICES`] in it: at the end if it ends with its device, or else in front.
fn template(note: &Note) -> String {
    let Some(id) = note.device else {
        return note.message.clone();
    };
    match note.message.strip_suffix(&id.to_string()) {
        Some(start) => format!("{start}{DEVICES}"),
        None => format!("{DEVICES}: {}", note.message),
    }
}

fn tone(note: &Note) -> Tone {
    match note.kind {
        NoteKind::DeviceFailed
        | NoteKind::DriverMismatch
        | NoteKind::Timeout
        | NoteKind::BuildUnusable
        | NoteKind::RuntimeUnusable => Tone::Bad,
        NoteKind::Info
        | NoteKind::Starting
        | NoteKind::MaskApplied
        | NoteKind::VendorMismatch
        | NoteKind::DeviceSuspended => Tone::Plain,
        _ => Tone::Warn,
    }
}
