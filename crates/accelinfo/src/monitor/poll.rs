//! A poll: discovering and reading on threads, so that the caller can stop waiting.
//!
//! These are all the threads that a monitor starts. Each runs one [`Task`],
//! which is not started again until it has ended, so a hang costs one thread and only what is
//! beside it here. No thread outlasts its job.
//!
//! | one for each | does | started by | while it runs, a snapshot has |
//! |---|---|---|---|
//! | source | discovery | this file | the last inventory, or else the outline |
//! | source | the outline, from files | this file, if a first discovery is slow | a note |
//! | NVIDIA GPU | its description | that discovery | its last description, or else "starting" |
//! | device | its reading | this file, or `focus.rs` | its last reading, or else "starting" |
//! | source | the search of `/proc/*/fd` | this file | the processes last found |
//! | monitor | the topology | `topology.rs` | the last one, or else what sysfs tells |
//! | monitor | who the processes are | `owners.rs` | the identities last found |
//! | monitor | their command lines, if asked for | `owners.rs` | those last found |
//! | monitor | the name service | `owners.rs` | the name last found, or else the uid |
//!
//! A poll starts whatever is due, and waits for any task to end, until nothing is left that is
//! worth waiting for. `timeouts.rs` then judges what has not answered.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::catalog::{Catalog, Inventory};
use super::timeouts::{Call, Timeouts};
use crate::model::DeviceId;
use crate::system::{Heartbeat, Pass, Task, lock};

/// How often the caller is told how the wait stands.
const REPORT_PAUSE: Duration = Duration::from_millis(250);

/// A first discovery gets its outline after this long, or halfway through a shorter wait.
const OUTLINE_DELAY: Duration = Duration::from_millis(500);

/// A tool is cut off at the timeout, and its reader then still has something to say.
const GRACE: Duration = Duration::from_millis(100);

/// A poll goes round its loop more often than this, unless its process is stopped.
const LONG_ABSENCE: Duration = Duration::from_millis(750);

/// When any poll of this monitor last went round its loop.
#[derive(Default)]
struct LastIteration(Mutex<Option<Instant>>);

/// How a wait for slow drivers stands. See [`Monitor::snapshot_when_ready`](crate::Monitor::snapshot_when_ready).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Waiting {
    /// How long it has lasted.
    pub elapsed: Duration,
    /// The longest that a call which is still waited for has run.
    pub longest_call: Duration,
    /// The devices listed so far.
    pub devices: usize,
    /// Those of them that are still waited for.
    pub devices_pending: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    StaticFacts,
    Readings,
}

pub(super) struct Poll<'a> {
    pub pass: &'a Arc<Pass>,
    pub goal: Goal,
    pub timeouts: Timeouts,
    /// `Duration::MAX` to wait for as long as calls keep returning.
    pub wait: Duration,
}

/// What this poll has started for one source.
#[derive(Default)]
struct Started {
    discovery: bool,
    outline: bool,
    /// The inventory that the rest is about. A new one is read afresh.
    inventory: Arc<Inventory>,
    readings: HashSet<DeviceId>,
    search: bool,
}

impl Poll<'_> {
    /// Returns when all has answered or hangs, when the wait is over, or when `report` breaks.
    pub fn run(
        &self,
        catalogs: &[Arc<Catalog>],
        mut report: impl FnMut(&Waiting) -> ControlFlow<()>,
    ) {
        let workers = self.pass.workers();
        let began = Instant::now();
        let outline_at = OUTLINE_DELAY.min(self.wait / 2);
        let mut report_at = REPORT_PAUSE;
        let mut started: Vec<Started> = catalogs.iter().map(|_| Started::default()).collect();
        loop {
            self.allow_for_a_stop();
            let ended = workers.ended();
            let mut waiting = Waiting {
                elapsed: began.elapsed(),
                ..Waiting::default()
            };
            let mut calls = Vec::new();
            for (catalog, started) in catalogs.iter().zip(&mut started) {
                self.start_due(catalog, started, waiting.elapsed >= outline_at);
                self.add_pending(catalog, &mut calls, &mut waiting);
            }
            // A task that has ended meanwhile may have made more due.
            let is_done = calls.is_empty() && workers.ended() == ended;
            if is_done || waiting.elapsed >= self.wait {
                return;
            }
            if waiting.elapsed >= report_at {
                waiting.longest_call = calls
                    .iter()
                    .map(|call| call.silence)
                    .max()
                    .unwrap_or_default();
                if report(&waiting).is_break() {
                    return;
                }
                report_at = waiting.elapsed + REPORT_PAUSE;
            }
            let mut wake_at = report_at.min(self.wait);
            if waiting.elapsed < outline_at {
                wake_at = wake_at.min(outline_at);
            }
            workers.wait_for_more(ended, wake_at - waiting.elapsed);
        }
    }

    /// While the process is stopped, as by Ctrl-Z, calls seem to grow old. Those that have
    /// returned meanwhile need a moment to say so.
    fn allow_for_a_stop(&self) {
        let kept = self.pass.kept::<LastIteration>();
        let before = lock(&kept.0).replace(Instant::now());
        let was_away = before.is_some_and(|before| before.elapsed() >= LONG_ABSENCE);
        if was_away {
            self.pass.workers().wait_for_idle(GRACE.min(self.wait));
        }
    }

    fn start_due(&self, catalog: &Arc<Catalog>, started: &mut Started, may_outline: bool) {
        self.start_discovery(catalog, started);
        match catalog.latest() {
            Some(inventory) if self.goal == Goal::Readings => {
                if !Arc::ptr_eq(&inventory, &started.inventory) {
                    started.inventory = inventory;
                    started.readings.clear();
                    started.search = false;
                }
                self.start_readings(started);
                self.start_search(catalog, started);
            }
            None if may_outline => self.start_outline(catalog, started),
            _ => {}
        }
    }

    fn start_discovery(&self, catalog: &Arc<Catalog>, started: &mut Started) {
        if catalog.discovering.is_running() {
            return;
        }
        catalog.expire_if_outdated(self.pass);
        let is_first = catalog.latest().is_none() && !started.discovery;
        if is_first || catalog.is_expired() {
            let own_catalog = Arc::clone(catalog);
            started.discovery = self.start(&catalog.discovering, &Arc::default(), move |pass| {
                own_catalog.inventory(pass);
            });
        }
    }

    fn start_outline(&self, catalog: &Arc<Catalog>, started: &mut Started) {
        if !started.outline && catalog.discovering.is_running() && catalog.outline().is_none() {
            let own_catalog = Arc::clone(catalog);
            let outline = move |pass: &Pass| own_catalog.make_outline(pass);
            started.outline = self.start(&catalog.outlining, &Arc::default(), outline);
        }
    }

    fn start_readings(&self, started: &mut Started) {
        for slot in &started.inventory.slots {
            if slot.instruments.sensor.is_none() || started.readings.contains(&slot.device.id) {
                continue;
            }
            let own_slot = Arc::clone(slot);
            let read = move |pass: &Pass| own_slot.read(pass);
            if self.start(&slot.history.reading, &slot.history.heartbeat, read) {
                started.readings.insert(slot.device.id);
            }
        }
    }

    fn start_search(&self, catalog: &Catalog, started: &mut Started) {
        let inventory = Arc::clone(&started.inventory);
        let is_needed = inventory
            .slots
            .iter()
            .any(|slot| slot.needs_search(self.pass));
        if is_needed && !started.search {
            started.search = self.start(&catalog.searching, &Arc::default(), move |pass| {
                for slot in &inventory.slots {
                    slot.search(pass);
                }
            });
        }
    }

    /// Returns false if the task is running already, or the system refuses a thread.
    fn start(
        &self,
        task: &Task,
        heartbeat: &Arc<Heartbeat>,
        job: impl FnOnce(&Pass) + Send + 'static,
    ) -> bool {
        let pass = Arc::clone(self.pass);
        self.pass
            .workers()
            .start(task, heartbeat, move || job(&pass))
    }

    /// Adds the calls of one source that are worth waiting for, and counts its devices.
    fn add_pending(&self, catalog: &Catalog, calls: &mut Vec<Call>, waiting: &mut Waiting) {
        let mut add = |call: Option<Call>| match call {
            Some(call) if call.silence < call.allowed + GRACE => {
                calls.push(call);
                true
            }
            _ => false,
        };
        add(self.timeouts.call_of(&catalog.discovering));
        let Some(inventory) = catalog.latest() else {
            add(self.timeouts.call_of(&catalog.outlining));
            return;
        };
        let wants_readings = self.goal == Goal::Readings;
        if wants_readings {
            add(self.timeouts.call_of(&catalog.searching));
        }
        for slot in &inventory.slots {
            let is_described = !add(slot.awaited().and_then(|task| self.timeouts.call_of(task)));
            let is_read = !(wants_readings && add(self.timeouts.reading_of(slot, &inventory)));
            waiting.devices += 1;
            if !is_described || !is_read {
                waiting.devices_pending += 1;
            }
        }
    }
}
