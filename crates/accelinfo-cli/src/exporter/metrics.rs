//! A snapshot as Prometheus metrics: base units, and no series for an unknown value.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use accelinfo::{DeviceStatus, Snapshot, State, ThrottleReason};
use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

use crate::output::text::printable;

/// A metric's name after `accelinfo_`, and its help. A name that ends in `_total` is a counter's.
type Definition = (&'static str, &'static str);

const DEVICE_INFO: Definition = ("device_info", "Static facts of a device, as labels.");
const DEVICE_UP: Definition = (
    "device_up",
    "1 if the device answers or is asleep, 0 if it has failed or cannot be read.",
);
const DEVICE_SUSPENDED: Definition = ("device_suspended", "1 if the device is asleep.");
const DEVICE_HELD: Definition = ("device_held", "1 if a process holds the NPU.");
const SAMPLE_AGE: Definition = ("sample_age_seconds", "Time since the device last answered.");
const UTILIZATION: Definition = (
    "utilization_ratio",
    "Share of time spent working, from 0 to 1.",
);
const BOARD_MEMORY: [Definition; 3] = [
    ("memory_size_bytes", "Size of a board's memory."),
    ("memory_used_bytes", "Memory in use on a board."),
    (
        "memory_available_bytes",
        "Memory that can still be allocated on a board.",
    ),
];
const PARTITION_MEMORY: [Definition; 3] = [
    (
        "partition_memory_size_bytes",
        "Size of the memory of a MIG instance or partition.",
    ),
    (
        "partition_memory_used_bytes",
        "Memory in use on a MIG instance or partition.",
    ),
    (
        "partition_memory_available_bytes",
        "Memory that can still be allocated on a MIG instance or partition.",
    ),
];
const TEMPERATURE: Definition = ("temperature_celsius", "Temperature of the chip.");
const POWER: Definition = ("power_watts", "Power drawn.");
const POWER_LIMIT: Definition = ("power_limit_watts", "Power limit in force.");
const ENERGY: Definition = (
    "energy_joules_total",
    "Energy used since the driver loaded.",
);
const CLOCK: Definition = ("clock_hertz", "Clock of the cores or of the memory.");
const THROTTLED: Definition = ("throttled", "1 while this reason holds the clock down.");
const ECC_ERRORS: Definition = ("ecc_errors_total", "Memory errors since the driver loaded.");
const PROCESS_MEMORY: Definition = (
    "process_memory_bytes",
    "Device memory that a process holds.",
);
const DRIVER_FAULT: Definition = (
    "driver_fault",
    "1 while a vendor's whole driver hangs, fails or refuses the exporter.",
);
const SIMULATED: Definition = ("simulated", "1 if a rig stands in for the hardware.");
const BUILD_INFO: Definition = ("build_info", "Version of the exporter, as a label.");
const HOST_MEMORY_SIZE: Definition = ("host_memory_size_bytes", "Size of the host's RAM.");
const HOST_MEMORY_AVAILABLE: Definition = (
    "host_memory_available_bytes",
    "RAM still available, within the exporter's cgroup limit.",
);

/// `age` is the time since the snapshot was taken.
pub fn render(snapshot: &Snapshot, age: Duration) -> String {
    let mut page = Families::default();
    page.add(
        BUILD_INFO,
        &[("version", env!("CARGO_PKG_VERSION"))],
        Some(1.0),
    );
    page.add(SIMULATED, &[], flag(snapshot.simulated));
    page.add(
        HOST_MEMORY_SIZE,
        &[],
        count(snapshot.host.memory_total_bytes),
    );
    page.add(
        HOST_MEMORY_AVAILABLE,
        &[],
        count(snapshot.host.memory_available_bytes),
    );
    let faults: BTreeSet<_> = snapshot
        .notes
        .iter()
        .filter(|note| note.is_driver_fault())
        .map(|note| (note.vendor, note.kind))
        .collect();
    for (vendor, kind) in faults {
        page.add(
            DRIVER_FAULT,
            &[("vendor", &label(&vendor)), ("kind", kind.as_str())],
            Some(1.0),
        );
    }
    snapshot
        .devices
        .iter()
        .for_each(|status| page.add_device(status, age));
    // The encoder refuses only a family with no name or no series.
    TextEncoder::new()
        .encode_to_string(
            &page
                .0
                .into_iter()
                .map(|(_, family)| family)
                .collect::<Vec<_>>(),
        )
        .unwrap_or_default()
}

fn flag(set: bool) -> Option<f64> {
    Some(u8::from(set).into())
}

fn count(number: Option<u64>) -> Option<f64> {
    number.map(|number| number as f64)
}

fn label(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

#[derive(Default)]
struct Families(Vec<(&'static str, MetricFamily)>);

impl Families {
    fn add_device(&mut self, status: &DeviceStatus, age: Duration) {
        let (device, memory, sample) = (
            &status.device,
            status.memory(),
            status.sample.clone().unwrap_or_default(),
        );
        let (id, uuid) = (device.id.to_string(), label(&device.uuid));
        let mut add = |metric, labels: &[(&str, &str)], value| {
            self.add(
                metric,
                &[&[("id", id.as_str()), ("uuid", uuid.as_str())], labels].concat(),
                value,
            )
        };

        let facts = [
            ("vendor", device.vendor.as_str()),
            ("kind", device.kind.as_str()),
            ("name", &device.name),
            ("arch", &label(&device.arch)),
            ("pci_address", &label(&device.pci_address)),
            ("driver_version", &label(&device.driver_version)),
            ("parent", &label(&device.parent)),
            ("unified", &label(&device.unified_memory)),
        ];
        add(DEVICE_INFO, &facts, Some(1.0));
        add(
            DEVICE_UP,
            &[],
            flag(matches!(status.state, State::Active | State::Suspended)),
        );
        add(
            DEVICE_SUSPENDED,
            &[],
            flag(status.state == State::Suspended),
        );
        add(
            SAMPLE_AGE,
            &[],
            status
                .sample_age_seconds
                .map(|seconds| (seconds * 1e3 + age.as_millis() as f64).round() / 1e3),
        );
        let memory_metrics = if device.parent.is_some() {
            PARTITION_MEMORY
        } else {
            BOARD_MEMORY
        };
        for (metric, bytes) in memory_metrics.into_iter().zip([
            memory.total_bytes,
            memory.used_bytes,
            memory.available_bytes,
        ]) {
            add(metric, &[], count(bytes));
        }
        let mut pids = HashSet::new();
        for process in status
            .processes
            .iter()
            .flatten()
            .filter(|process| pids.insert(process.pid))
        {
            let [pid, user, command, container, slurm_job] = [
                process.pid.to_string(),
                label(&process.user),
                label(&process.command),
                label(&process.container),
                label(&process.slurm_job),
            ];
            add(
                PROCESS_MEMORY,
                &[
                    ("pid", &pid),
                    ("user", &user),
                    ("command", &command),
                    ("container", &container),
                    ("slurm_job", &slurm_job),
                ],
                count(process.memory_bytes),
            );
        }
        // The rest is a board's, so that a sum counts nothing twice.
        if device.parent.is_some() {
            return;
        }
        add(DEVICE_HELD, &[], sample.held.and_then(flag));
        add(
            UTILIZATION,
            &[],
            sample.utilization_percent.map(|percent| percent / 100.0),
        );
        add(TEMPERATURE, &[], sample.temperature_celsius);
        add(POWER, &[], sample.power_watts);
        add(POWER_LIMIT, &[], sample.power_limit_watts);
        add(ENERGY, &[], sample.energy_joules);
        add(
            CLOCK,
            &[("domain", "core")],
            sample.core_clock_mhz.map(|mhz| mhz * 1e6),
        );
        add(
            CLOCK,
            &[("domain", "memory")],
            sample.memory_clock_mhz.map(|mhz| mhz * 1e6),
        );
        add(
            ECC_ERRORS,
            &[("severity", "corrected")],
            count(sample.ecc_corrected_errors),
        );
        add(
            ECC_ERRORS,
            &[("severity", "uncorrected")],
            count(sample.ecc_uncorrected_errors),
        );
        for reason in ThrottleReason::KNOWN {
            add(
                THROTTLED,
                &[("reason", reason.as_str())],
                sample
                    .throttle_reasons
                    .as_ref()
                    .and_then(|reasons| flag(reasons.contains(reason))),
            );
        }
    }

    fn add(&mut self, (name, help): Definition, labels: &[(&str, &str)], value: Option<f64>) {
        let Some(value) = value else { return };
        let is_counter = name.ends_with("_total");
        let mut metric = Metric::from_label(
            labels
                .iter()
                .map(|&(name, value)| label_pair(name, value))
                .collect(),
        );
        if is_counter {
            let mut counter = Counter::default();
            counter.set_value(value);
            metric.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
        }
        let place = self
            .0
            .iter()
            .position(|(known, _)| *known == name)
            .unwrap_or_else(|| {
                let mut family = MetricFamily::default();
                family.set_name(format!("accelinfo_{name}"));
                family.set_help(help.to_owned());
                family.set_field_type(if is_counter {
                    MetricType::COUNTER
                } else {
                    MetricType::GAUGE
                });
                self.0.push((name, family));
                self.0.len() - 1
            });
        self.0[place].1.mut_metric().push(metric);
    }
}

/// The encoder escapes quotes, backslashes and newlines. The format has no escape for other control codes.
fn label_pair(name: &str, value: &str) -> LabelPair {
    let mut pair = LabelPair::default();
    pair.set_name(name.to_owned());
    pair.set_value(
        value
            .split('\n')
            .map(printable)
            .collect::<Vec<_>>()
            .join("\n"),
    );
    pair
}
