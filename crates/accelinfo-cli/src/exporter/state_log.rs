//! One line for each device or driver that changes its state or its verdict.

use std::collections::BTreeMap;

use accelinfo::{DeviceStatus, HealthVerdict, NoteKind, Snapshot, State};

/// What was last said of each device and driver. A device that has always been active and ok has no line.
#[derive(Default)]
pub struct StateLog {
    /// The state of each, by its name in a line.
    states: BTreeMap<String, String>,
    has_polled: bool,
}

struct Condition<'a> {
    subject: String,
    state: String,
    cause: Option<&'a str>,
}

const ACTIVE: &str = "active";
const DRIVER: &str = " driver";

impl StateLog {
    pub fn changes(&mut self, snapshot: &Snapshot) -> Vec<String> {
        let mut conditions = troubled_drivers(snapshot);
        for status in &snapshot.devices {
            conditions.push(device(status, snapshot));
        }

        let mut lines = Vec::new();
        let mut before = std::mem::take(&mut self.states);
        for Condition {
            subject,
            state,
            cause,
        } in conditions
        {
            let is_news = match before.remove(&subject) {
                Some(old_state) => old_state != state,
                None => self.has_polled || state != ACTIVE,
            };
            if is_news {
                let cause = cause
                    .map(|message| format!(": {message}"))
                    .unwrap_or_default();
                lines.push(format!("{subject} is {state}{cause}").replace('\n', " "));
            }
            self.states.insert(subject, state);
        }
        for subject in before.into_keys() {
            let state = if subject.ends_with(DRIVER) {
                "answering"
            } else {
                "gone"
            };
            lines.push(format!("{subject} is {state}"));
        }
        self.has_polled = true;
        lines
    }
}

/// Each driver that has a fault, is missing or is starting, by its first such note.
fn troubled_drivers(snapshot: &Snapshot) -> Vec<Condition<'_>> {
    let mut conditions: Vec<Condition> = Vec::new();
    for note in snapshot.notes.iter().filter(|note| note.device.is_none()) {
        let (state, cause) = match note.kind {
            NoteKind::Starting => ("starting".to_owned(), None),
            NoteKind::DriverMissing => ("missing".to_owned(), Some(note.message.as_str())),
            kind if note.is_driver_fault() => {
                (format!("at fault ({kind})"), Some(note.message.as_str()))
            }
            _ => continue,
        };
        let subject = match note.vendor {
            Some(vendor) => format!("the {vendor}{DRIVER}"),
            None => format!("a{DRIVER}"),
        };
        if !conditions.iter().any(|known| known.subject == subject) {
            conditions.push(Condition {
                subject,
                state,
                cause,
            });
        }
    }
    conditions
}

fn device<'a>(status: &'a DeviceStatus, snapshot: &'a Snapshot) -> Condition<'a> {
    let id = status.device.id;
    let mut condition = Condition {
        subject: id.to_string(),
        state: status.state.to_string(),
        cause: None,
    };
    if snapshot.is_starting(id) {
        condition.state = "starting".to_owned();
    } else if matches!(status.state, State::Failed | State::Unavailable) {
        let note = snapshot.notes.iter().rfind(|note| note.device == Some(id));
        condition.cause = note.map(|note| note.message.as_str());
    } else if let Some(health) = &status.health
        && health.verdict != HealthVerdict::Ok
        // A partition would repeat its board's line.
        && status.device.parent.is_none()
    {
        condition.state = health.verdict.to_string();
        condition.cause = health.cause().map(|finding| finding.message.as_str());
    }
    condition
}
