//! Jobs on threads that the caller can stop waiting for. `monitor/poll.rs` says which there are.

use std::cell::OnceCell;
use std::fmt;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use log::{Level, debug, log_enabled};

use super::lock;

thread_local! {
    /// The heartbeat of the job that this thread runs.
    static HEARTBEAT: OnceCell<Arc<Heartbeat>> = const { OnceCell::new() };
}

fn with_heartbeat(action: impl FnOnce(&Heartbeat)) {
    // Late in a thread's exit its heartbeat is gone.
    let _ = HEARTBEAT.try_with(|heartbeat| heartbeat.get().map(|heartbeat| action(heartbeat)));
}

/// Names the call to a driver that is about to be made, so that the debug log can say which one hangs.
pub(crate) fn call_begins(name: fmt::Arguments<'_>) {
    if log_enabled!(Level::Debug) {
        with_heartbeat(|heartbeat| lock(&heartbeat.0).call = Some(name.to_string()));
    }
}

/// Says that a call to a driver has returned, so that a slow job is not taken for a hung one.
pub(crate) fn call_returned() {
    with_heartbeat(Heartbeat::beat);
}

/// When a job's driver last answered. Jobs whose calls queue behind each other share one.
#[derive(Default)]
pub(crate) struct Heartbeat(Mutex<Beats>);

#[derive(Default)]
struct Beats {
    latest: Option<Instant>,
    /// It fades with each job.
    longest_call: Duration,
    /// The call that is under way, while the debug log is on.
    call: Option<String>,
}

impl Heartbeat {
    fn begin(&self) {
        let mut beats = lock(&self.0);
        beats.latest = Some(Instant::now());
        // One hang must not excuse all later ones.
        beats.longest_call = beats.longest_call.mul_f64(0.8);
    }

    fn beat(&self) {
        let now = Instant::now();
        let mut beats = lock(&self.0);
        beats.call = None;
        if let Some(before) = beats.latest.replace(now) {
            beats.longest_call = beats
                .longest_call
                .max(now.saturating_duration_since(before));
        }
    }

    pub fn longest_call(&self) -> Duration {
        lock(&self.0).longest_call
    }
}

/// A job that is not started again while it runs, so that hung calls never pile up.
#[derive(Clone, Default)]
pub(crate) struct Task(Arc<Mutex<Stage>>);

#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    Running(Arc<Heartbeat>),
    /// Why the system gave no thread.
    Refused(String),
}

impl Task {
    /// Returns how long its current call has run, or `None` if the job is not running.
    pub fn silence(&self) -> Option<Duration> {
        match &*lock(&self.0) {
            Stage::Running(heartbeat) => lock(&heartbeat.0).latest.map(|latest| latest.elapsed()),
            _ => None,
        }
    }

    /// Says in the debug log, once, which call its job hangs in.
    pub fn log_hang(&self) {
        let call = match &*lock(&self.0) {
            Stage::Running(heartbeat) => lock(&heartbeat.0).call.take(),
            _ => None,
        };
        if let Some(call) = call {
            debug!("{call} has not returned in time");
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(*lock(&self.0), Stage::Running(_))
    }

    /// Why the last try to start it failed, if it did.
    pub fn refusal(&self) -> Option<String> {
        match &*lock(&self.0) {
            Stage::Refused(cause) => Some(cause.clone()),
            _ => None,
        }
    }
}

/// Starts one monitor's tasks, and counts those that have ended so that a waiter misses none.
#[derive(Default)]
pub(crate) struct Workers {
    counts: Mutex<Counts>,
    changed: Condvar,
}

#[derive(Default)]
struct Counts {
    running: usize,
    ended: u64,
}

/// Ends a task however its thread ends.
struct Finish {
    task: Task,
    workers: Arc<Workers>,
}

impl Drop for Finish {
    fn drop(&mut self) {
        *lock(&self.task.0) = Stage::Idle;
        let mut counts = lock(&self.workers.counts);
        counts.running -= 1;
        counts.ended += 1;
        self.workers.changed.notify_all();
    }
}

impl Workers {
    /// Returns false if the task is running already, or the system refuses a thread.
    pub fn start(
        self: &Arc<Self>,
        task: &Task,
        heartbeat: &Arc<Heartbeat>,
        job: impl FnOnce() + Send + 'static,
    ) -> bool {
        {
            let mut stage = lock(&task.0);
            if matches!(*stage, Stage::Running(_)) {
                return false;
            }
            heartbeat.begin();
            *stage = Stage::Running(Arc::clone(heartbeat));
        }
        let (own_task, workers, heartbeat) =
            (task.clone(), Arc::clone(self), Arc::clone(heartbeat));
        lock(&self.counts).running += 1;
        let spawned = thread::Builder::new().spawn(move || {
            let _finish = Finish {
                task: own_task,
                workers,
            };
            HEARTBEAT.with(|own| own.set(heartbeat).ok());
            job();
            call_returned();
        });
        if let Err(cause) = &spawned {
            debug!("cannot start a thread: {cause}");
            lock(&self.counts).running -= 1;
            *lock(&task.0) = Stage::Refused(cause.to_string());
        }
        spawned.is_ok()
    }

    pub fn ended(&self) -> u64 {
        lock(&self.counts).ended
    }

    /// Waits until more than `seen` tasks have ended, for at most `limit`.
    pub fn wait_for_more(&self, seen: u64, limit: Duration) {
        self.wait_while(limit, |counts| counts.ended == seen);
    }

    /// Waits until no task runs, for at most `limit`.
    pub fn wait_for_idle(&self, limit: Duration) {
        self.wait_while(limit, |counts| counts.running > 0);
    }

    /// Waits until none of `tasks` runs, for at most `limit`.
    pub fn wait_for_all(&self, tasks: &[Task], limit: Duration) {
        self.wait_while(limit, |_| tasks.iter().any(Task::is_running));
    }

    fn wait_while(&self, limit: Duration, must_wait: impl FnMut(&mut Counts) -> bool) {
        let counts = lock(&self.counts);
        drop(self.changed.wait_timeout_while(counts, limit, must_wait));
    }
}
