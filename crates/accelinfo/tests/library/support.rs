#![cfg_attr(not(unix), allow(dead_code))]

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use accelinfo::{
    Device, DeviceId, DeviceStatus, NoteKind, Probe, ProbeBuilder, Report, Sample, Snapshot,
};

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

pub fn id(text: &str) -> DeviceId {
    text.parse().unwrap()
}

pub fn simulated(rig: impl ToString, env: &[(&str, &str)]) -> Probe {
    Probe::builder()
        .simulate(rig.to_string())
        .env(env.iter().copied())
        .build()
        .unwrap()
}

/// A long timeout, so that a loaded test machine is not taken for a hung driver.
#[cfg(unix)]
pub fn builder(machine: &testkit::Machine) -> ProbeBuilder {
    Probe::builder()
        .sysroot(machine.root())
        .tools(machine.tools())
        .env(testkit::NO_ENV)
        .timeout(Duration::from_secs(60))
}

#[cfg(unix)]
pub fn snapshot(machine: &testkit::Machine) -> Snapshot {
    builder(machine).build().unwrap().monitor().snapshot()
}

pub trait Lookup {
    fn status(&self, id: &str) -> &DeviceStatus;

    fn device(&self, id: &str) -> &Device {
        &self.status(id).device
    }

    fn sample(&self, id: &str) -> &Sample {
        self.status(id).sample.as_ref().unwrap()
    }

    /// Each process's pid, name and MiB.
    fn processes(&self, id: &str) -> Vec<(u32, Option<&str>, Option<u64>)> {
        let processes = self.status(id).processes.as_ref().unwrap();
        processes
            .iter()
            .map(|process| {
                (
                    process.pid,
                    process.command.as_deref(),
                    process.memory_bytes.map(|bytes| bytes / MIB),
                )
            })
            .collect()
    }
}

impl Lookup for Snapshot {
    fn status(&self, wanted: &str) -> &DeviceStatus {
        self.devices
            .iter()
            .find(|status| status.device.id == id(wanted))
            .unwrap_or_else(|| panic!("no {wanted} in {self:#?}"))
    }
}

pub fn ids<D: AsRef<Device>>(report: &Report<D>) -> String {
    report
        .devices
        .iter()
        .map(|device| device.as_ref().id.to_string())
        .collect::<Vec<_>>()
        .join(" ")
}

/// The notes of one kind, with their devices and fixes.
pub fn notes<D>(report: &Report<D>, kind: NoteKind) -> String {
    report
        .notes
        .iter()
        .filter(|note| note.kind == kind)
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join("\n")
}

#[track_caller]
pub fn assert_has(text: impl ToString, wanted: &str) {
    let text = text.to_string();
    assert!(text.contains(wanted), "{wanted:?} is not in {text:?}");
}

/// A clock that moves only when told to.
#[derive(Clone)]
pub struct Clock(Arc<Mutex<Instant>>);

impl Clock {
    pub fn install(builder: ProbeBuilder) -> (Self, Probe) {
        let clock = Self(Arc::new(Mutex::new(Instant::now())));
        let shared = clock.clone();
        (
            clock,
            builder
                .clock(move || *shared.0.lock().unwrap())
                .build()
                .unwrap(),
        )
    }

    pub fn advance(&self, seconds: u64) {
        self.advance_by(Duration::from_secs(seconds));
    }

    pub fn advance_by(&self, time: Duration) {
        *self.0.lock().unwrap() += time;
    }
}
