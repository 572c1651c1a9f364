//! A broken driver is not a healthy one.

use std::time::Duration;

use accelinfo::{Monitor, NoteKind, Snapshot, State};
use serde_json::{Value, json};
use testkit::Machine;
use testkit::nvml::{FakeNvml, mig_instance};

use crate::monitor::{until_states, with_short_timeout};
use crate::nvml::monitor_of;
use crate::support::*;

/// Unknown, driver not loaded, and a mismatch between library and module.
const CODES: [u32; 3] = [999, 9, 18];

fn state_after(errors: Value) -> (State, String) {
    let (machine, fake) = (Machine::empty(), FakeNvml::with(2, |_| {}));
    let monitor = monitor_of(&machine, &fake);
    assert_eq!(monitor.snapshot().status("nvidia:0").state, State::Active);
    fake.change(|scenario| scenario["gpus"][0]["errors"] = errors);
    let snapshot = monitor.snapshot();
    assert_eq!(snapshot.status("nvidia:1").state, State::Active);
    let state = snapshot.status("nvidia:0").state;
    (state, notes(&snapshot, NoteKind::DeviceFailed))
}

#[test]
fn a_gpu_whose_readings_all_fail_has_failed() {
    for code in CODES {
        let (state, note) = state_after(json!({"*": code}));
        assert_eq!(state, State::Failed, "{code}");
        assert_has(note, "nvidia:0");
    }
}

#[test]
fn the_driver_s_own_records_do_not_make_it_healthy() {
    for code in CODES {
        let (state, _) = state_after(json!({
            "*": code,
            "nvmlDeviceGetMemoryInfo_v2": 0,
            "nvmlDeviceGetEnforcedPowerLimit": 0,
            "nvmlDeviceGetTotalEccErrors": 0,
        }));
        assert_eq!(state, State::Failed, "{code}");
    }
}

#[test]
fn a_gpu_that_refuses_every_reading_is_not_active() {
    assert_eq!(state_after(json!({"*": 4})).0, State::Unavailable);
}

#[test]
fn a_board_that_was_dead_when_it_was_found_gets_its_instances_as_it_recovers() {
    let polls: [fn(&Monitor) -> Snapshot; 2] = [Monitor::snapshot, |monitor| {
        monitor.snapshot_within(Duration::from_secs(60))
    }];
    for poll in polls {
        let fake = FakeNvml::with(1, |scenario| {
            scenario["gpus"][0]["mig"] = json!([mig_instance(1, 9984)]);
            scenario["gpus"][0]["errors"] = json!({"*": 999, "nvmlDeviceGetHandleByIndex_v2": 0});
        });
        let machine = Machine::empty();
        let monitor = monitor_of(&machine, &fake);
        assert_eq!(poll(&monitor).status("nvidia:0").state, State::Failed);
        fake.change(|scenario| scenario["gpus"][0]["errors"] = json!({}));
        let snapshot = poll(&monitor);
        assert_eq!(ids(&snapshot), "nvidia:0 nvidia:0.0");
        assert_eq!(snapshot.status("nvidia:0.0").state, State::Active);
    }
}

#[test]
fn an_instance_hangs_with_its_board() {
    let fake = FakeNvml::with(1, |scenario| {
        scenario["gpus"][0]["mig"] = json!([mig_instance(1, 9984)]);
        scenario["gpus"][0]["hangs"] = json!(["nvmlDeviceGetPowerUsage"]);
    });
    let machine = Machine::empty();
    let snapshot = until_states(
        &with_short_timeout(&machine, &fake),
        &[State::Unavailable; 2],
    );
    assert_has(
        notes(&snapshot, NoteKind::Timeout),
        "its board does not answer",
    );
    fake.change(|scenario| scenario["gpus"][0]["hangs"] = json!([]));
}

#[test]
fn a_rediscovery_that_hangs_is_a_fault_of_the_driver() {
    let (machine, fake) = (Machine::empty(), FakeNvml::with(1, |_| {}));
    let monitor = with_short_timeout(&machine, &fake);
    monitor.snapshot();
    fake.change(|scenario| scenario["hangs"] = json!(["nvmlDeviceGetCount_v2"]));
    monitor.rediscover();
    let snapshot = monitor.snapshot_within(Duration::from_secs(60));
    assert_has(
        notes(&snapshot, NoteKind::Timeout),
        "the nvidia driver has not answered",
    );
    fake.change(|scenario| scenario["hangs"] = json!([]));
}

#[test]
fn the_host_s_memory_does_not_make_a_gb10_with_a_broken_driver_active() {
    let machine = Machine::of(&["host"]);
    machine.add(
        "pci 000f:01:00.0 10de:2e12 030000 nvidia
[/proc/driver/nvidia]
gpus/000f:01:00.0/information = Model: NVIDIA GB10",
    );
    let fake = FakeNvml::with(1, |scenario| scenario["errors"] = json!({"*": 18}));
    let snapshot = monitor_of(&machine, &fake).snapshot();
    assert!(snapshot.device("nvidia:0").is_unified());
    assert_eq!(snapshot.status("nvidia:0").state, State::Unavailable);
}

#[test]
fn one_failing_value_is_only_that_value() {
    for function in ["nvmlDeviceGetPowerUsage", "nvmlDeviceGetMemoryInfo_v2"] {
        let expected = (State::Active, String::new());
        assert_eq!(state_after(json!({function: 999})), expected, "{function}");
    }
}

#[test]
fn a_gpu_that_supports_nothing_but_memory_has_not_failed() {
    let errors = json!({"*": 3, "nvmlDeviceGetMemoryInfo_v2": 0});
    assert_eq!(state_after(errors).0, State::Active);
}

#[test]
fn an_instance_fails_with_its_board() {
    let fake = FakeNvml::with(1, |scenario| {
        scenario["gpus"][0]["mig"] = json!([mig_instance(1, 9984)])
    });
    let machine = Machine::empty();
    let monitor = monitor_of(&machine, &fake);
    monitor.snapshot();
    fake.change(|scenario| scenario["gpus"][0]["errors"] = json!({"*": 999}));
    assert_eq!(monitor.snapshot().status("nvidia:0.0").state, State::Failed);
}

#[test]
fn nvidia_smi_s_errors_count_the_same() {
    let machine = Machine::of(&["host", "nvidia-smi"]);
    let fail = |field| machine.write(format!("/tools/gpu0/{field}"), "[Unknown Error]\n");
    fail("power.draw");
    assert_eq!(snapshot(&machine).status("nvidia:0").state, State::Active);
    for field in [
        "utilization.gpu",
        "temperature.gpu",
        "enforced.power.limit",
        "clocks.sm",
        "fan.speed",
        "clocks_throttle_reasons.active",
    ] {
        fail(field);
    }
    let snapshot = snapshot(&machine);
    assert_eq!(snapshot.status("nvidia:0").state, State::Failed);
    assert_eq!(snapshot.status("nvidia:1").state, State::Active);
}
