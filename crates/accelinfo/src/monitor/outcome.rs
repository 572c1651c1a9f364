//! A device's part of a snapshot, and the notes for one that gives no reading.

use std::time::Instant;

use crate::model::{Note, NoteKind, Sample, Signals, State};
use crate::platforms::Holder;
use crate::{Error, ErrorKind};

#[derive(Clone)]
pub(super) struct Outcome {
    pub state: State,
    pub sample: Option<Sample>,
    pub signals: Signals,
    pub holders: Option<Vec<Holder>>,
    pub notes: Vec<Note>,
    /// When the device last answered.
    pub taken: Option<Instant>,
    pub rates_pending: bool,
}

impl Outcome {
    pub fn unread(state: State, note: Option<Note>, taken: Option<Instant>) -> Self {
        Self {
            state,
            sample: None,
            signals: Signals::default(),
            holders: None,
            notes: note.into_iter().collect(),
            taken,
            rates_pending: false,
        }
    }
}

pub(super) fn asleep_note() -> Note {
    Note::new(NoteKind::DeviceSuspended, "it is asleep, and was not woken")
        .with_fix("set `wake` to read it")
}

pub(super) fn failed_note(message: impl Into<String>) -> Note {
    Note::new(NoteKind::DeviceFailed, message)
        .with_fix("look in `dmesg` for the cause, then reset the device or reboot")
}

pub(super) fn hung_note(message: impl Into<String>) -> Note {
    Note::of_tool_failure(&Error::new(ErrorKind::Timeout, message))
}

pub(super) fn no_thread_note(cause: &str) -> Note {
    Note::new(NoteKind::ResourceExhausted, format!("cannot start a thread: {cause}"))
        .with_fix("raise this process's limit on threads (`ulimit -u`, or its cgroup's pids.max) or on memory")
}
