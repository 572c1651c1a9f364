//! Keeps the library's debug log until `_logging.py` takes it.
//!
//! The library logs from threads that can hold locks, outlive a call or run while Python exits, so they
//! must not take the GIL.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arc_swap::ArcSwapOption;
use log::{LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;

/// Beyond this many undelivered messages, new ones are only counted.
const MOST_MESSAGES: usize = 1000;

/// It has no lock, which a forked child could inherit from a thread that it lacks.
static QUEUE: ArcSwapOption<Vec<Arc<Message>>> = ArcSwapOption::const_empty();
static DROPPED: AtomicUsize = AtomicUsize::new(0);

struct Message {
    /// A forked child must not repeat its parent's messages.
    pid: u32,
    text: String,
}

struct Enqueue;

impl Log for Enqueue {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("accelinfo")
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        if QUEUE
            .load()
            .as_ref()
            .is_some_and(|queue| queue.len() >= MOST_MESSAGES)
        {
            DROPPED.fetch_add(1, Ordering::Relaxed);
            return;
        }
        let message = Arc::new(Message {
            pid: std::process::id(),
            text: escape_controls(&record.args().to_string()),
        });
        QUEUE.rcu(|queue| {
            let mut longer = queue.as_deref().cloned().unwrap_or_default();
            longer.push(Arc::clone(&message));
            Some(Arc::new(longer))
        });
    }

    fn flush(&self) {}
}

/// A path can come from a stranger's capture, and a handler may write to a terminal.
fn escape_controls(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

#[pyfunction]
pub fn start_log() {
    // It fails only if it has been done before.
    let _ = log::set_logger(&Enqueue);
    log::set_max_level(LevelFilter::Debug);
}

#[pyfunction]
pub fn stop_log() {
    if log::max_level() != LevelFilter::Off {
        log::set_max_level(LevelFilter::Off);
        take_log();
    }
}

#[pyfunction]
pub fn take_log() -> Vec<String> {
    let queue = QUEUE.swap(None).unwrap_or_default();
    let pid = std::process::id();
    let mut texts: Vec<String> = queue
        .iter()
        .filter(|message| message.pid == pid)
        .map(|message| message.text.clone())
        .collect();
    let dropped = DROPPED.swap(0, Ordering::Relaxed);
    if dropped > 0 {
        texts.push(format!(
            "{dropped} more messages were dropped, as the queue was full"
        ));
    }
    texts
}
