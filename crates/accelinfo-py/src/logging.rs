//! Passes the library's log to Python's logger `accelinfo`.
//!
//! The library logs from threads that can hold locks, outlive a call or run while Python exits, so they
//! must not take the GIL. They queue their messages, and the calling thread delivers them.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwapOption;
use log::{LevelFilter, Log, Metadata, Record};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// `logging.DEBUG`.
const DEBUG: u8 = 10;

/// Beyond this many undelivered messages, new ones are only counted.
const MOST_MESSAGES: usize = 1000;

/// It has no lock, which a forked child could inherit from a thread that it lacks.
static QUEUE: ArcSwapOption<Vec<Arc<Message>>> = ArcSwapOption::const_empty();
static DROPPED: AtomicUsize = AtomicUsize::new(0);

// These are set only with the GIL held, and so never at a `fork`.
static MODULES: OnceLock<Py<PyDict>> = OnceLock::new();
static LOGGER: OnceLock<Py<PyAny>> = OnceLock::new();

thread_local! {
    static IS_DELIVERING: Cell<bool> = const { Cell::new(false) };
}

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

fn is_on() -> bool {
    log::max_level() != LevelFilter::Off
}

/// Turns the library's log on or off, as Python's logger now wants it.
pub fn follow_level(py: Python<'_>) -> PyResult<()> {
    let Some(logger) = logger(py)? else {
        return Ok(());
    };
    let answer = logger.call_method1(py, intern!(py, "isEnabledFor"), (DEBUG,))?;
    if answer.is_truthy(py)? {
        // It fails only if it has been done before.
        let _ = log::set_logger(&Enqueue);
        log::set_max_level(LevelFilter::Debug);
    } else if is_on() {
        log::set_max_level(LevelFilter::Off);
        QUEUE.store(None);
        DROPPED.store(0, Ordering::Relaxed);
    }
    Ok(())
}

/// `None` until something else has imported `logging`, before which no level can have been set.
fn logger(py: Python<'_>) -> PyResult<Option<&'static Py<PyAny>>> {
    if let Some(logger) = LOGGER.get() {
        return Ok(Some(logger));
    }
    let Some(logging) = modules(py)?.bind(py).get_item(intern!(py, "logging"))? else {
        return Ok(None);
    };
    // Another thread may be halfway through importing it.
    let Some(get_logger) = logging.getattr_opt("getLogger")? else {
        return Ok(None);
    };
    let logger = get_logger.call1(("accelinfo",))?.unbind();
    Ok(Some(LOGGER.get_or_init(|| logger)))
}

fn modules(py: Python<'_>) -> PyResult<&'static Py<PyDict>> {
    if let Some(modules) = MODULES.get() {
        return Ok(modules);
    }
    let modules = py.import("sys")?.getattr("modules")?.cast_into()?.unbind();
    Ok(MODULES.get_or_init(|| modules))
}

/// Gives the queued messages to Python's logger.
pub fn deliver(py: Python<'_>) -> PyResult<()> {
    // A handler or filter may itself call accelinfo, which must not recurse without end.
    if !is_on() || IS_DELIVERING.replace(true) {
        return Ok(());
    }
    let outcome = deliver_queue(py);
    IS_DELIVERING.set(false);
    outcome
}

fn deliver_queue(py: Python<'_>) -> PyResult<()> {
    let (Some(logger), Some(queue)) = (LOGGER.get(), QUEUE.swap(None)) else {
        return Ok(());
    };
    let dropped = DROPPED.swap(0, Ordering::Relaxed);
    let debug = logger.bind(py).getattr("debug")?;
    let pid = std::process::id();
    for message in queue.iter().filter(|message| message.pid == pid) {
        debug.call1((&message.text,))?;
    }
    if dropped > 0 {
        debug.call1((format!(
            "{dropped} more messages were dropped, as the queue was full"
        ),))?;
    }
    Ok(())
}
