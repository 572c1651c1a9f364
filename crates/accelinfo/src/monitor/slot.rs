//! One device within a monitor: its sensor, and what its earlier readings left.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::task::Task;
use super::{plausible, rates};
use crate::discovery::Entry;
use crate::model::{Device, Memory, Note, NoteKind, Process, Sample, State};
use crate::platforms::{Holder, PidSpace, Reading, Sensor, call_pending};
use crate::system::{Pass, lock};
use crate::{Error, ErrorKind, host};

pub(super) struct Slot {
    pub device: Device,
    sensor: Option<Box<dyn Sensor>>,
    /// Passed on at rediscovery, so that rates go on and a stuck call is still known.
    history: Arc<History>,
    cached_memory: Mutex<Option<(Instant, Memory)>>,
}

struct History {
    first_seen: Instant,
    reading: Task,
    counters: Mutex<Option<rates::Baseline>>,
    latest: Mutex<Option<Outcome>>,
}

/// A device's part of a snapshot.
#[derive(Clone)]
pub(super) struct Outcome {
    pub state: State,
    pub sample: Option<Sample>,
    pub processes: Option<Vec<Process>>,
    pub notes: Vec<Note>,
    /// When the device last answered.
    pub taken: Option<Instant>,
    pub rates_pending: bool,
}

impl Outcome {
    fn unread(state: State, note: Option<Note>, taken: Option<Instant>) -> Self {
        Self {
            state,
            sample: None,
            processes: None,
            notes: note.into_iter().collect(),
            taken,
            rates_pending: false,
        }
    }
}

impl Slot {
    pub fn new(entry: Entry, predecessor: Option<&Self>, now: Instant) -> Self {
        let fresh = || {
            Arc::new(History {
                first_seen: now,
                reading: Task::default(),
                counters: Mutex::default(),
                latest: Mutex::default(),
            })
        };
        let history = predecessor.map_or_else(fresh, |slot| Arc::clone(&slot.history));
        Self {
            device: entry.device,
            sensor: entry.sensor,
            history,
            cached_memory: Mutex::default(),
        }
    }

    /// The thread that reads it, if there is anything to read.
    pub fn task(&self) -> Option<&Task> {
        self.sensor.as_ref().map(|_| &self.history.reading)
    }

    pub fn is_outdated(&self, pass: &Pass) -> bool {
        self.sensor
            .as_ref()
            .is_some_and(|sensor| sensor.outdated(pass))
    }

    /// Whether some call to this device has yet to return.
    pub fn is_busy(&self) -> bool {
        self.history.reading.running_for().is_some()
            || self.sensor.as_ref().is_some_and(|sensor| sensor.stuck())
    }

    pub fn memory(&self, pass: &Pass) -> Result<Memory, Error> {
        let sensor = self
            .sensor
            .as_ref()
            .ok_or_else(|| Error::unavailable("it has no driver that can be asked"))?;
        let total_bytes = self.device.memory_total_bytes;
        let usage = plausible::usage(sensor.memory(pass)?, total_bytes);
        Ok(Memory {
            total_bytes,
            used_bytes: usage.used,
            available_bytes: usage.available,
            max_allocation_bytes: self.device.max_allocation_bytes,
            unified: self.device.unified_memory,
        })
    }

    pub fn memory_cached(&self, pass: &Pass, ttl: Duration) -> Result<Memory, Error> {
        let now = pass.now();
        let cached = *lock(&self.cached_memory);
        match cached {
            Some((taken, memory)) if now.saturating_duration_since(taken) < ttl => Ok(memory),
            _ => self
                .memory(pass)
                .inspect(|&memory| *lock(&self.cached_memory) = Some((now, memory))),
        }
    }

    pub fn read(&self, pass: &Pass) -> Outcome {
        let Some(sensor) = &self.sensor else {
            return Outcome::unread(State::Unavailable, None, None);
        };
        match sensor.read(pass) {
            Ok(reading) => self.outcome_of(reading, pass),
            Err(error) => self.failure(&error, pass),
        }
    }

    /// Reads the device and keeps the outcome for [`Self::latest`].
    pub fn refresh(&self, pass: &Pass) {
        let outcome = self.read(pass);
        *lock(&self.history.latest) = Some(outcome);
    }

    /// The last outcome, unless the call after it has been running for longer than `patience`.
    pub fn latest(&self, pass: &Pass, patience: Duration) -> Outcome {
        let Some(task) = self.task() else {
            return self.read(pass);
        };
        let hanging = task.running_for().is_some_and(|time| time >= patience);
        let latest = lock(&self.history.latest).clone().filter(|_| !hanging);
        latest.unwrap_or_else(|| self.failure(&call_pending(), pass))
    }

    fn failure(&self, error: &Error, pass: &Pass) -> Outcome {
        let last_answer = lock(&self.history.counters)
            .as_ref()
            .map_or(self.history.first_seen, |baseline| baseline.taken);
        let (state, note, taken) = match error.kind() {
            ErrorKind::Suspended => (State::Suspended, asleep_note(), pass.now()),
            ErrorKind::DeviceFailed => {
                let note = Note::new(NoteKind::DeviceFailed, error.to_string())
                    .with_fix("look in `dmesg` for the cause, then reset the device or reboot");
                (State::Failed, note, last_answer)
            }
            _ => (
                State::Unavailable,
                Note::of_tool_failure(error),
                last_answer,
            ),
        };
        Outcome::unread(state, Some(note), Some(taken))
    }

    fn outcome_of(&self, mut reading: Reading, pass: &Pass) -> Outcome {
        let now = pass.now();
        let taken = now.checked_sub(reading.age).unwrap_or(now);
        let rates_pending = rates::derive(&mut reading, &mut lock(&self.history.counters), taken);
        if !reading.verbatim {
            plausible::drop_impossible(&mut reading, self.device.memory_total_bytes);
            reading
                .notes
                .extend((reading.state == State::Suspended).then(asleep_note));
        }
        Outcome {
            state: reading.state,
            sample: Some(reading.sample)
                .filter(|sample| reading.state == State::Active || *sample != Sample::default()),
            processes: reading.holders.filter(|_| pass.processes).map(|holders| {
                holders
                    .into_iter()
                    .map(|holder| identified(holder, pass))
                    .collect()
            }),
            notes: reading.notes,
            taken: Some(taken),
            rates_pending,
        }
    }
}

fn asleep_note() -> Note {
    Note::new(NoteKind::DeviceSuspended, "it is asleep, and was not woken")
        .with_fix("set `wake` to read it")
}

/// A pid of another namespace would name some other process here, so it is not looked up.
fn identified(mut holder: Holder, pass: &Pass) -> Process {
    if holder.space == PidSpace::Ours
        || (holder.space == PidSpace::Host && host::shares_host_pids(pass))
    {
        host::identify(pass, &mut holder.process);
    }
    holder.process
}
