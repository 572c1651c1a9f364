//! A device's part of a snapshot, and the notes that the monitor itself makes.

use std::time::Instant;

use crate::model::{Device, Note, NoteKind, Sample, Signals, State};
use crate::platforms::{self, Holder};
use crate::{Error, ErrorKind};

#[derive(Clone)]
pub(super) struct ReadResult {
    pub state: State,
    pub sample: Option<Sample>,
    pub signals: Signals,
    pub holders: Option<Vec<Holder>>,
    pub notes: Vec<Note>,
    /// When the device last answered.
    pub taken: Option<Instant>,
    pub rates_pending: bool,
}

impl ReadResult {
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

pub(super) fn gone_note(device: &Device, pid: u32) -> Note {
    let message = format!("the driver counts memory for pid {pid}, which has ended");
    let nodes = platforms::platform_of(device).and_then(|platform| platform.memory_nodes);
    let fix = format!(
        "a process that it started may still have the device open: run `fuser -v {}` as root, and end that one",
        nodes.unwrap_or("DEVICE_NODE")
    );
    Note::new(NoteKind::ProcessGone, message)
        .with_fix(fix)
        .with_device(device.id)
}
