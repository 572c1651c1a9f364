//! Jobs on threads, each of which runs at most once at a time.

use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::system::lock;

/// Counts finished tasks, so that a waiter misses none.
#[derive(Default)]
pub(super) struct Progress {
    pub finished: Mutex<u64>,
    pub changed: Condvar,
}

/// A job that is not started again while it runs. It holds the time at which it started.
#[derive(Clone, Default)]
pub(super) struct Task(Arc<Mutex<Option<Instant>>>);

/// Marks a task as done however its thread ends, and also if it never starts.
struct Running(Task, Arc<Progress>);

impl Drop for Running {
    fn drop(&mut self) {
        *lock(&(self.0).0) = None;
        *lock(&self.1.finished) += 1;
        self.1.changed.notify_all();
    }
}

impl Task {
    pub fn running_for(&self) -> Option<Duration> {
        lock(&self.0).map(|started| started.elapsed())
    }

    /// `None` if it is running already.
    fn claim(&self, progress: &Arc<Progress>) -> Option<Running> {
        match &mut *lock(&self.0) {
            Some(_) => return None,
            idle => *idle = Some(Instant::now()),
        }
        Some(Running(self.clone(), Arc::clone(progress)))
    }

    pub fn start(&self, progress: &Arc<Progress>, job: impl FnOnce() + Send + 'static) {
        let Some(running) = self.claim(progress) else {
            return;
        };
        let _ = thread::Builder::new().spawn(move || {
            let _running = running;
            job();
        });
    }
}
