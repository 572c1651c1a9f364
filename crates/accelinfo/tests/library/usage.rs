//! What a span of time used, through the fake NVML and by a clock that the tests move.

use std::process::{Command, Stdio};
use std::time::Duration;

use accelinfo::{DeviceUsage, ErrorKind, Monitor, Tracker, Usage, UsageScope};
use serde_json::{Value, json};
use testkit::nvml::{FakeNvml, mig_instance};
use testkit::{Machine, eventually};

use crate::support::*;

struct Bench {
    machine: Machine,
    fake: FakeNvml,
    clock: Clock,
    monitor: Monitor,
}

impl Bench {
    fn new(gpus: u64, change: impl FnOnce(&mut Value)) -> Self {
        let (machine, fake) = (Machine::of(&["host"]), FakeNvml::with(gpus, change));
        let (clock, probe) = Clock::install(builder(&machine).nvml(fake.path()));
        Self {
            machine,
            fake,
            clock,
            monitor: probe.monitor(),
        }
    }

    fn track(&self, devices: &[&str]) -> Tracker {
        let ids: Vec<_> = devices.iter().map(|text| id(text)).collect();
        Tracker::start(&self.monitor, &ids).unwrap()
    }

    /// Lets time pass until the first device has all its figures.
    fn sampled(&self, tracker: &Tracker) -> DeviceUsage {
        eventually("the device is read", || {
            self.clock.advance_by(Duration::from_millis(10));
            let usage = tracker.so_far().devices.remove(0);
            let is_whole =
                usage.utilization_mean_percent.is_some() && usage.energy_joules.is_some();
            is_whole.then_some(usage)
        })
    }
}

fn holding(pid: u32, mebibytes: u64) -> Value {
    json!({"pid": pid, "bytes": mebibytes * MIB})
}

#[test]
fn memory_is_that_of_this_process_and_its_children() {
    let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let bench = Bench::new(1, |scenario| {
        scenario["gpus"][0]["compute"] = json!([
            holding(std::process::id(), 100),
            holding(child.id(), 20),
            holding(std::os::unix::process::parent_id(), 700),
        ]);
    });
    let tracker = bench.track(&["nvidia:0"]);
    bench.sampled(&tracker);
    bench
        .fake
        .change(|scenario| scenario["gpus"][0]["compute"] = json!([]));
    bench.clock.advance(1);
    let usage = tracker.finish().devices.remove(0);
    child.wait().unwrap();

    assert_eq!(usage.memory_peak_bytes, Some(120 * MIB));
    assert_eq!(usage.memory_scope, Some(UsageScope::Job));
    assert_eq!((usage.shared, usage.idle), (Some(true), Some(false)));
}

#[test]
fn memory_is_the_whole_devices_where_the_jobs_cannot_be_told() {
    let own = std::process::id();
    let container = "pid:[4026532999]";
    for (processes, namespace) in [
        (json!([{"pid": own, "bytes": u64::MAX}]), None),
        (json!([holding(own, 100)]), Some(container)),
        (json!([]), Some(container)),
    ] {
        let bench = Bench::new(1, |scenario| scenario["gpus"][0]["compute"] = processes);
        if let Some(namespace) = namespace {
            std::fs::remove_file(bench.machine.path("/proc/self/ns/pid")).unwrap();
            bench.machine.link("/proc/self/ns/pid", namespace);
        }
        let usage = bench.sampled(&bench.track(&["nvidia:0"]));
        assert_eq!(usage.memory_peak_bytes, Some(1000 * MIB));
        assert_eq!(usage.memory_scope, Some(UsageScope::Device));
        assert_eq!(usage.shared, None);
    }
}

#[test]
fn energy_comes_from_the_counter_and_other_devices_are_left_alone() {
    let bench = Bench::new(3, |scenario| {
        scenario["gpus"][1]["utilization"] = json!(2);
        scenario["gpus"][1]["milliwatts"] = json!(null);
    });
    bench.monitor.survey();
    bench.fake.take_calls();
    let tracker = bench.track(&["nvidia:1"]);
    let calls = bench.fake.take_calls();
    assert!(calls.iter().any(|call| call.gpu == Some(1)));
    assert!(calls.iter().all(|call| call.gpu.is_none_or(|gpu| gpu == 1)));

    bench
        .fake
        .change(|scenario| scenario["gpus"][1]["millijoules"] = json!(9_000_250_500u64));
    let usage = bench.sampled(&tracker);
    assert_eq!(usage.energy_joules, Some(250.0));
    assert_eq!(usage.energy_scope, Some(UsageScope::Device));
    assert_eq!(usage.idle, Some(true));
    assert_eq!(usage.memory_peak_bytes, Some(0));
}

#[test]
fn a_mig_instance_has_its_own_memory_and_its_boards_energy() {
    let bench = Bench::new(1, |scenario| {
        scenario["gpus"][0]["mig"] = json!([mig_instance(1, 9984)]);
        scenario["gpus"][0]["mig"][0]["compute"] = json!([holding(std::process::id(), 5)]);
    });
    let usage = bench.sampled(&bench.track(&["nvidia:0.0"]));
    assert_eq!(usage.memory_peak_bytes, Some(5 * MIB));
    assert_eq!(usage.energy_scope, Some(UsageScope::Board));
    assert_eq!(usage.utilization_scope, Some(UsageScope::Board));
    assert_eq!(usage.idle, None);
}

#[test]
fn totals_count_a_board_once_and_are_unknown_if_any_part_is() {
    let device = |id, bytes, percent, joules, scope| {
        json!({
            "id": id, "memory_peak_bytes": bytes, "utilization_mean_percent": percent,
            "energy_joules": joules, "energy_scope": scope,
        })
    };
    let totals = |devices: &[Value]| {
        let document = json!({"schema": 1, "simulated": false, "seconds": 1, "devices": devices});
        let usage: Usage = serde_json::from_value(document).unwrap();
        (
            usage.memory_peak_bytes(),
            usage.utilization_mean_percent(),
            usage.energy_joules(),
        )
    };
    let mut devices = vec![
        device("nvidia:0.0", 5, 30, 100, "board"),
        device("nvidia:0.1", 9, 30, 100, "board"),
        device("nvidia:1", 7, 90, 20, "device"),
    ];
    assert_eq!(totals(&devices), (Some(9), Some(50.0), Some(120.0)));
    devices.push(json!({"id": "nvidia:2"}));
    assert_eq!(totals(&devices), (None, None, None));
    assert_eq!(totals(&[]), (None, None, None));
}

#[test]
fn a_span_without_a_reading_has_no_figures() {
    let bench = Bench::new(1, |_| {});
    let usage = bench.track(&["nvidia:0"]).finish();
    let document = serde_json::to_value(&usage).unwrap();
    let device = &document["devices"][0];
    for key in [
        "memory_peak_bytes",
        "utilization_mean_percent",
        "energy_joules",
        "idle",
    ] {
        assert_eq!(device.get(key), Some(&Value::Null), "{key}");
    }
    assert_eq!(serde_json::from_value::<Usage>(document).unwrap(), usage);
}

#[test]
fn an_unknown_device_is_refused() {
    let monitor = simulated("dgx-h100", &[]).monitor();
    let error = Tracker::start(&monitor, &[id("nvidia:8")]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoDevice);
}

#[test]
fn a_hung_device_costs_only_its_own_figures() {
    let bench = Bench::new(2, |_| {});
    let both = ["nvidia:0", "nvidia:1"];
    let (finished, dropped) = (bench.track(&both), bench.track(&both));
    bench
        .fake
        .change(|scenario| scenario["gpus"][1]["hangs"] = json!(["*"]));
    bench.sampled(&finished);
    drop(dropped);
    bench.clock.advance(20);
    let usage = finished.finish();
    assert!(usage.devices[0].utilization_mean_percent.is_some());
    assert_eq!(usage.devices[1].energy_joules, None);
    bench
        .fake
        .change(|scenario| scenario["gpus"][1]["hangs"] = json!([]));
}

#[test]
#[allow(unsafe_code)]
fn a_forked_child_knows_nothing_and_leaves_the_parent_measuring() {
    fn shareable(_: &(impl Send + Sync)) {}
    let bench = Bench::new(1, |_| {});
    let tracker = bench.track(&["nvidia:0"]);
    shareable(&tracker);
    bench.sampled(&tracker);
    let mut status = -1;
    // SAFETY: the child only allocates, which glibc allows after `fork`, and it never returns.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            let has_figures = tracker.finish().devices[0].energy_joules.is_some();
            libc::_exit(has_figures.into());
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!(status, 0);
    bench.clock.advance(20);
    assert!(bench.sampled(&tracker).energy_joules > Some(20.0 * 433.0));
}
