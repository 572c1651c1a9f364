//! The topology, which is read on request and then kept like the other static facts.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::discovery::Machine;
use crate::model::{Device, Note, NoteKind, Report, Topology};
use crate::system::{Contact, Pass, Task, lock};

/// How often a wait looks whether a call has hung.
const GLANCE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct TopologyCache {
    latest: Mutex<Option<Reading>>,
    task: Task,
}

struct Reading {
    /// What it was read for.
    devices: Vec<Device>,
    topology: Topology,
    is_expired: bool,
}

impl TopologyCache {
    pub fn expire(&self) {
        if let Some(reading) = &mut *lock(&self.latest) {
            reading.is_expired = true;
        }
    }

    /// Where `pass` allows threads, it returns after `wait`, or sooner if a call hangs.
    pub fn get<D: AsRef<Device>>(
        self: &Arc<Self>,
        machine: &Machine,
        pass: &Arc<Pass>,
        report: &Report<D>,
        wait: Duration,
    ) -> Topology {
        let devices = devices_to_read(report);
        let is_current = |reading: &Reading| !reading.is_expired && reading.devices == devices;
        if !lock(&self.latest).as_ref().is_some_and(is_current) {
            self.read(machine, pass, devices.clone(), wait);
        }
        if let Some(reading) = &*lock(&self.latest)
            && reading.devices == devices
        {
            return reading.topology.clone();
        }
        let mut outline = machine.topology(&pass.with_contact(Contact::Files), &devices);
        let note = Note::new(
            NoteKind::Timeout,
            "the driver has not said how its devices are linked",
        );
        outline
            .notes
            .push(note.with_fix("wait, or allow more time with `timeout`"));
        outline
    }

    fn read(
        self: &Arc<Self>,
        machine: &Machine,
        pass: &Arc<Pass>,
        devices: Vec<Device>,
        wait: Duration,
    ) {
        let (cache, machine, own_pass) = (Arc::clone(self), machine.clone(), Arc::clone(pass));
        let job = move || {
            let topology = machine.topology(&own_pass, &devices);
            *lock(&cache.latest) = Some(Reading {
                devices,
                topology,
                is_expired: false,
            });
        };
        if pass.contact < Contact::Threads {
            return job();
        }
        let workers = pass.workers();
        workers.start(&self.task, &Arc::default(), job);
        let began = Instant::now();
        while self
            .task
            .silence()
            .is_some_and(|silence| silence < pass.timeout)
            && began.elapsed() < wait
        {
            workers.wait_for_all(std::slice::from_ref(&self.task), GLANCE);
        }
    }
}

/// One that hangs or has failed is marked as not accessible, as a call to it would hold up all the others.
fn devices_to_read<D: AsRef<Device>>(report: &Report<D>) -> Vec<Device> {
    let mut devices = Vec::new();
    for entry in &report.devices {
        let device = entry.as_ref();
        let is_silent = report.notes.iter().any(|note| {
            note.device == Some(device.id)
                && matches!(
                    note.kind,
                    NoteKind::Timeout | NoteKind::Starting | NoteKind::DeviceFailed
                )
        });
        devices.push(Device {
            accessible: (device.accessible || device.partitioned) && !is_silent,
            // A change of the environment is no reason to read again.
            runtime_index: None,
            arch_override: None,
            ..device.clone()
        });
    }
    devices
}
