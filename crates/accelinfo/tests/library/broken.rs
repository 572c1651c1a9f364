//! A broken driver is not a healthy one.

use accelinfo::{NoteKind, State};
use serde_json::{Value, json};
use testkit::Machine;
use testkit::nvml::{FakeNvml, mig_instance};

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
fn its_memory_alone_does_not_make_it_healthy() {
    for code in CODES {
        let (state, _) = state_after(json!({"*": code, "nvmlDeviceGetMemoryInfo_v2": 0}));
        assert_eq!(state, State::Failed, "{code}");
    }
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
