//! Findings as notes, for a front that lists both together.

use crate::model::{DeviceId, Finding, FindingKind, HealthVerdict, Note, NoteKind, Snapshot};

impl Snapshot {
    /// Returns each finding as a note, unless [`notes`](Self::notes) tells of it already.
    ///
    /// A partition repeats its board's findings, so they are given for the board alone.
    pub fn health_notes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for status in &self.devices {
            let device = &status.device;
            let Some(health) = &status.health else {
                continue;
            };
            let is_board_listed = device
                .parent
                .is_some_and(|parent| self.devices.iter().any(|other| other.device.id == parent));
            if is_board_listed {
                continue;
            }
            for finding in &health.findings {
                if finding.kind != FindingKind::Failed || !self.tells_of_failure(device.id) {
                    notes.push(finding.to_note(device.id));
                }
            }
        }
        notes
    }

    fn tells_of_failure(&self, id: DeviceId) -> bool {
        self.notes
            .iter()
            .any(|note| note.kind == NoteKind::DeviceFailed && note.device == Some(id))
    }
}

impl Finding {
    pub(crate) fn to_note(&self, device: DeviceId) -> Note {
        let kind = match self.severity {
            HealthVerdict::Ok => NoteKind::Info,
            HealthVerdict::Degraded => NoteKind::DeviceDegraded,
            _ => NoteKind::DeviceFailed,
        };
        Note {
            fix: self.fix.clone(),
            ..Note::new(kind, &self.message).with_device(device)
        }
    }
}
