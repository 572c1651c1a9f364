//! Tools that were killed and have not ended, because they are inside a driver that hangs.

use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

const LOCK_TRIES: usize = 100;
const LOCK_PAUSE: Duration = Duration::from_micros(200);

static STUCK: Mutex<Vec<Stuck>> = Mutex::new(Vec::new());

struct Stuck {
    program: PathBuf,
    child: Child,
}

pub(super) fn remember(program: &Path, child: Child) {
    if let Some(mut stuck) = still_stuck() {
        let program = program.to_owned();
        stuck.push(Stuck { program, child });
    }
}

pub(super) fn contains(program: &Path) -> bool {
    match still_stuck() {
        Some(stuck) => stuck.iter().any(|entry| entry.program == program),
        None => false,
    }
}

/// Reaps the children that have ended at last, and returns the rest.
fn still_stuck() -> Option<MutexGuard<'static, Vec<Stuck>>> {
    // After a fork the lock can belong to a thread that is gone, so it is never waited for outright.
    for _ in 0..LOCK_TRIES {
        if let Ok(mut stuck) = STUCK.try_lock() {
            stuck.retain_mut(|entry| matches!(entry.child.try_wait(), Ok(None)));
            return Some(stuck);
        }
        thread::sleep(LOCK_PAUSE);
    }
    None
}
