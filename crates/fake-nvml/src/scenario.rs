//! The scenario file, and what every call does before it answers.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, RwLock};
use std::thread;
use std::time::Duration;

use serde_json::Value;

/// A handle is the GPU's position plus one, and in the upper bits a MIG slot plus one.
pub type Handle = usize;
pub const SYSTEM: Handle = 0;
const SLOT_SHIFT: u32 = 16;

pub const INVALID_ARGUMENT: u32 = 2;

pub fn gpu_handle(position: usize) -> Handle {
    position + 1
}

pub fn mig_handle(gpu: Handle, slot: usize) -> Handle {
    gpu | (slot + 1) << SLOT_SHIFT
}

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| crate::own_path::find().with_file_name(""));

fn read() -> Arc<Value> {
    let text = fs::read(FOLDER.join("scenario.json")).unwrap_or_default();
    Arc::new(serde_json::from_slice(&text).unwrap_or_default())
}

fn current() -> Arc<Value> {
    static FIRST: LazyLock<Arc<Value>> = LazyLock::new(read);
    if FIRST["watch"] == true {
        read()
    } else {
        Arc::clone(&FIRST)
    }
}

fn subject(scenario: &Value, handle: Handle) -> &Value {
    let (gpu, slot) = (handle & ((1 << SLOT_SHIFT) - 1), handle >> SLOT_SHIFT);
    match (gpu, slot) {
        (0, _) => scenario,
        (_, 0) => &scenario["gpus"][gpu - 1],
        _ => &scenario["gpus"][gpu - 1]["mig"][slot - 1],
    }
}

/// Each call that hangs holds it for reading.
static HANGING: RwLock<()> = RwLock::new(());

extern "C" fn wait_for_hung_calls() {
    drop(HANGING.write());
}

/// Logs, delays, hangs or fails as the scenario says, and otherwise lets `answer` see the device and the whole.
pub fn call(
    name: &str,
    handle: Handle,
    answer: impl FnOnce(&Value, &Value) -> Result<(), u32>,
) -> u32 {
    let mut scenario = current();
    if scenario["watch"] == true {
        let log = File::options()
            .create(true)
            .append(true)
            .open(FOLDER.join("calls.log"));
        let _ = log.and_then(|mut log| log.write_all(format!("{name} {handle}\n").as_bytes()));
    }
    if let Some(microseconds) = scenario["latency_us"].as_u64() {
        thread::sleep(Duration::from_micros(microseconds));
    }
    if let Some(microseconds) = subject(&scenario, handle)["delays_us"][name].as_u64() {
        thread::sleep(Duration::from_micros(microseconds));
    }
    let hangs = |scenario: &Value| {
        subject(scenario, handle)["hangs"]
            .as_array()
            .is_some_and(|names| names.iter().any(|hung| hung == name || hung == "*"))
    };
    if hangs(&scenario) {
        let _hanging = HANGING.read();
        if scenario["exit_waits"] == true {
            // SAFETY: the handler stays loaded, as this library is never unloaded.
            unsafe { libc::atexit(wait_for_hung_calls) };
        }
        while hangs(&scenario) {
            thread::sleep(Duration::from_millis(20));
            scenario = current();
        }
    }
    let subject = subject(&scenario, handle);
    match subject["errors"][name]
        .as_u64()
        .or_else(|| subject["errors"]["*"].as_u64())
    {
        Some(code @ 1..) => code as u32,
        _ if subject.is_null() => INVALID_ARGUMENT,
        _ => answer(subject, &scenario).err().unwrap_or(0),
    }
}
