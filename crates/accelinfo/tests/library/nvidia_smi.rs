use std::time::Duration;

use accelinfo::{NoteKind, State, ThrottleReason};
use testkit::Machine;

use crate::support::*;

fn two_cards() -> Machine {
    Machine::of(&["host", "nvidia-smi"])
}

#[test]
fn the_tool_and_the_bus_make_one_record() {
    let snapshot = snapshot(&two_cards());
    assert_eq!(ids(&snapshot), "nvidia:0 nvidia:1");
    let card = snapshot.device("nvidia:0");
    assert_eq!(
        (
            card.short_name(),
            card.arch_label().unwrap().as_str(),
            card.numa_node,
            card.node_number
        ),
        ("RTX 4090", "sm_89", Some(1), Some(1))
    );
    assert_eq!(
        (
            card.driver_version.as_deref(),
            card.library_version.as_deref()
        ),
        (Some("570.86.10"), Some("12.8"))
    );
    let sample = snapshot.sample("nvidia:0");
    assert_eq!(
        (
            sample.memory_available_bytes,
            sample.power_watts,
            sample.energy_joules
        ),
        (Some(22170 * MIB), Some(301.25), None)
    );
    assert_eq!(sample.throttle_reasons, Some(vec![ThrottleReason::Thermal]));
    assert_eq!(
        snapshot.processes("nvidia:0"),
        [(4242, Some("secret-job"), Some(2000))]
    );
}

#[test]
fn a_refused_cell_costs_only_that_value() {
    let snapshot = snapshot(&two_cards());
    assert_eq!(
        (
            snapshot.sample("nvidia:1").memory_used_bytes,
            snapshot.sample("nvidia:1").temperature_celsius
        ),
        (None, Some(30.0))
    );
    assert_eq!(snapshot.device("nvidia:1").unified_memory, Some(false));
}

#[test]
fn each_query_runs_once_a_snapshot_and_a_rejected_field_is_not_asked_again() {
    let machine = two_cards();
    machine.write("/tools/invalid", "compute_cap\nfan.speed\n");
    let monitor = builder(&machine).build().unwrap().monitor();
    assert_eq!(monitor.snapshot().device("nvidia:0").arch, None);
    machine.remove("/tools/nvidia-smi.log");
    assert_eq!(
        monitor.snapshot().sample("nvidia:0").temperature_celsius,
        Some(58.0)
    );
    assert_eq!(machine.tool_runs("nvidia-smi").len(), 2);
}

#[test]
fn gb10_is_sized_from_the_host() {
    let machine = two_cards();
    machine
        .write("/tools/gpu0/name", "NVIDIA GB10\n")
        .remove("/tools/gpu0/memory.total")
        .remove("/tools/gpu0/memory.used");
    let memory = snapshot(&machine).status("nvidia:0").memory();
    assert_eq!(
        (
            memory.unified,
            memory.total_bytes,
            memory.used_bytes,
            memory.available_bytes
        ),
        (Some(true), Some(32 * GIB), Some(8 * GIB), Some(24 * GIB))
    );
}

#[test]
fn wsl2_has_only_the_tool() {
    let machine = two_cards();
    machine
        .remove("/proc/driver")
        .remove("/sys/bus")
        .remove("/dev");
    let survey = builder(&machine).build().unwrap().survey_visible();
    assert_eq!(
        survey
            .devices
            .iter()
            .map(|gpu| gpu.driver_version.as_deref())
            .collect::<Vec<_>>(),
        [Some("570.86.10"); 2]
    );
}

#[test]
fn mig_instances_have_their_own_memory_and_processes() {
    let snapshot = snapshot(&Machine::of(&["nvidia-mig"]));
    assert_eq!(ids(&snapshot), "nvidia:0 nvidia:0.0 nvidia:0.1");
    let slice = snapshot.status("nvidia:0.0");
    assert_eq!(
        (
            slice.device.name.as_str(),
            slice.device.mig.unwrap().gpu_instance
        ),
        ("NVIDIA A100 MIG 3g.20gb", 2)
    );
    assert_eq!(
        (slice.memory().total_mib(), slice.memory().available_mib()),
        (Some(19968), Some(19268))
    );
    assert_eq!(
        (
            snapshot.processes("nvidia:0.0"),
            snapshot.processes("nvidia:0.1")
        ),
        (vec![(4242, Some("secret-job"), Some(690))], vec![])
    );
}

#[test]
fn without_the_tool_procfs_still_gives_identity() {
    let machine = two_cards();
    machine.remove("/tools/nvidia-smi").remove("/dev/nvidia0");
    let snapshot = snapshot(&machine);
    let [first, second] = ["nvidia:0", "nvidia:1"].map(|id| snapshot.device(id));
    assert_eq!(
        (
            first.uuid.as_deref(),
            second.uuid.as_deref(),
            first.memory_total_bytes
        ),
        (Some("GPU-aaaaaaaa-0000"), None, None)
    );
    assert_eq!(
        (
            first.accessible,
            second.accessible,
            snapshot.status("nvidia:0").state
        ),
        (true, false, State::Unavailable)
    );
    assert_has(notes(&snapshot, NoteKind::ToolMissing), "fix: install");
}

#[test]
fn each_missing_driver_has_its_own_note_and_fix() {
    let machine = two_cards();
    machine.add("pci 0000:01:00.0 10de:2330 030200 vfio-pci\npci 0000:02:00.0 10de:2330 030200 nouveau\npci 0000:03:00.0 10de:2330 030200");
    let snapshot = snapshot(&machine);
    assert_eq!(ids(&snapshot.clone().visible()), "nvidia:0 nvidia:1");
    assert_has(
        notes(&snapshot, NoteKind::OtherDriver),
        "nvidia:2: it is bound to vfio-pci",
    );
    assert_has(notes(&snapshot, NoteKind::OtherDriver), "blacklist nouveau");
    assert_has(
        notes(&snapshot, NoteKind::DriverMissing),
        "nvidia:4: no driver is bound",
    );
}

#[test]
fn the_tool_s_complaints_are_told_apart() {
    let cases = [
        (
            "Failed to initialize NVML: Driver/library version mismatch",
            NoteKind::DriverMismatch,
            "570.86.10",
        ),
        (
            "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
            NoteKind::DriverMissing,
            "modprobe",
        ),
        (
            "Failed to initialize NVML: Insufficient Permissions",
            NoteKind::PermissionDenied,
            "/dev/nvidia",
        ),
        ("Segmentation fault", NoteKind::ToolFailed, "Segmentation"),
    ];
    for (complaint, kind, said) in cases {
        let machine = two_cards();
        machine.tool("nvidia-smi", &format!("echo \"{complaint}\"; exit 9"));
        let snapshot = snapshot(&machine);
        assert_eq!(snapshot.devices.len(), 2);
        assert_eq!(
            snapshot.device("nvidia:0").accessible,
            kind == NoteKind::ToolFailed
        );
        assert_has(notes(&snapshot, kind), said);
    }
}

#[test]
fn a_lost_gpu_is_failed_and_the_other_keeps_its_number() {
    let machine = two_cards();
    let script = std::fs::read_to_string(machine.path("/tools/nvidia-smi.sh")).unwrap();
    machine.remove("/tools/gpu0").tool("nvidia-smi", &format!("echo 'Unable to determine the device handle for GPU0: 0000:1A:00.0: Unknown Error'\n{script}\nexit 15"));
    let snapshot = snapshot(&machine);
    assert_eq!(
        (
            snapshot.status("nvidia:0").state,
            snapshot.sample("nvidia:1").temperature_celsius
        ),
        (State::Failed, Some(30.0))
    );
}

#[test]
fn a_tool_that_stops_at_a_lost_gpu_does_not_hide_the_others() {
    let machine = two_cards();
    machine.tool(
        "nvidia-smi",
        "echo 'Unable to determine the device handle for GPU0000:1B:00.0: Unknown Error'; exit 255",
    );
    let snapshot = snapshot(&machine);
    assert_eq!(
        (
            snapshot.device("nvidia:0").runtime_index,
            snapshot.status("nvidia:1").state
        ),
        (Some(0), State::Failed)
    );
    assert_eq!(notes(&snapshot, NoteKind::OrderUncertain), "");
}

#[test]
fn a_gpu_that_a_container_s_procfs_leaves_out_is_withheld() {
    let machine = two_cards();
    machine
        .remove("/tools/nvidia-smi")
        .remove("/proc/driver/nvidia/gpus/0000:1a:00.0");
    assert_eq!(ids(&snapshot(&machine).visible()), "nvidia:1");
}

#[test]
fn a_gpu_that_the_tool_does_not_list_is_withheld() {
    let machine = two_cards();
    machine.remove("/tools/gpu0").write("/.dockerenv", "");
    let survey = builder(&machine)
        .env([("CUDA_VISIBLE_DEVICES", "0")])
        .build()
        .unwrap()
        .survey_visible();
    assert_eq!(ids(&survey), "nvidia:1");
    assert_has(notes(&survey, NoteKind::DeviceWithheld), "nvidia:0");
}

#[test]
fn a_tool_that_hangs_is_cut_off_and_not_run_again_in_that_survey() {
    let machine = two_cards();
    machine.tool("nvidia-smi", "sleep 1000 & wait");
    let survey = builder(&machine)
        .timeout(Duration::from_millis(500))
        .build()
        .unwrap()
        .survey();
    assert_eq!(survey.devices.len(), 2);
    assert_has(
        notes(&survey, NoteKind::Timeout),
        "did not answer within 500ms",
    );
    assert!(machine.tool_runs("nvidia-smi").len() <= 1);
}

#[test]
fn a_tool_that_floods_is_cut_off() {
    let machine = two_cards();
    machine.tool("nvidia-smi", "exec yes");
    assert_has(
        notes(&snapshot(&machine), NoteKind::ToolFailed),
        "more than 16 MiB",
    );
}

#[test]
fn the_tool_is_not_run_while_a_card_sleeps() {
    let machine = two_cards();
    machine.write(
        "/sys/devices/pci0/0000:1a:00.0/power/runtime_status",
        "suspended\n",
    );
    let snapshot = snapshot(&machine);
    assert_eq!(
        (
            snapshot.status("nvidia:0").state,
            snapshot.device("nvidia:0").uuid.as_ref()
        ),
        (State::Suspended, None)
    );
    assert_eq!(machine.tool_runs("nvidia-smi"), [""; 0]);
}
