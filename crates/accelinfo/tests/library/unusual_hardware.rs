//! Devices that are old, new or unknown.

use accelinfo::{NoteKind, Request};
use testkit::Machine;

use crate::other_platforms::on_host;
use crate::support::*;

fn with(description: &str) -> Machine {
    let machine = Machine::of(&["host"]);
    machine.add(description);
    machine
}

#[test]
fn an_unknown_accelerator_is_named_in_a_note_and_in_a_refusal() {
    let machine = with(
        "pci 0001:01:00.0 1e60:2864 0b4000 hailo
         pci 0002:01:00.0 1e60:2864 0b4000 hailo
         pci 0000:6b:00.0 8086:4940 0b4000 4xxx
         pci 0000:75:00.0 19e5:a250 120000 hisi_zip
         pci 0000:02:00.0 1a03:2000 030000 ast",
    );
    let probe = builder(&machine).build().unwrap();
    let snapshot = probe.monitor().snapshot();
    assert_eq!((snapshot.devices.len(), snapshot.notes.len()), (0, 1));
    assert_has(
        notes(&snapshot, NoteKind::UnknownDevice),
        "1e60:2864 at 0001:01:00.0, with 1 more",
    );
    assert_has(
        probe.place(&snapshot, &Request::new(1)).unwrap_err(),
        "1e60:2864",
    );
}

#[test]
fn an_accelerator_of_a_known_vendor_or_of_an_odd_class_is_named_too() {
    let snapshot = snapshot(&with(
        "pci 0000:01:00.0 1ae0:0099 120000\npci 0000:02:00.0 1ac1:089a 0880ff apex",
    ));
    for ids in ["1ae0:0099", "1ac1:089a"] {
        assert_has(notes(&snapshot, NoteKind::UnknownDevice), ids);
    }
}

#[test]
fn haswell_is_listed_and_takes_no_ordinal_of_level_zero() {
    let snapshot = snapshot(&with(
        "pci 0000:00:02.0 8086:0412 030000 i915\ndrm/renderD128/dev = 226:128\nnodes dri/renderD128",
    ));
    let gpu = snapshot.device("intel:0");
    assert_eq!((gpu.backend, gpu.runtime_index), (None, None));
    assert_has(
        notes(&snapshot, NoteKind::DriverMissing),
        "generation 7 or older",
    );
}

#[test]
fn a_card_on_the_radeon_driver_has_a_temperature_and_no_runtime() {
    let snapshot = snapshot(&with(
        "pci 0000:01:00.0 1002:6818 030000 radeon\nhwmon/hwmon1/temp1_input = 37000",
    ));
    assert_eq!(snapshot.sample("amd:0").temperature_celsius, Some(37.0));
    assert!(!snapshot.device("amd:0").accessible);
}

#[test]
fn a_recent_amd_card_has_its_name_with_no_table() {
    let snapshot = snapshot(&with(
        "pci 0000:01:00.0 1002:74a1 120000 amdgpu\npci 0000:02:00.0 1002:7550 030000 amdgpu\nrevision = 0xc3",
    ));
    let names = ["amd:0", "amd:1"].map(|id| snapshot.device(id).name.as_str());
    assert_eq!(names, ["AMD Instinct MI300X", "AMD Radeon RX 9070"]);
}

#[test]
fn gpu_memory_that_swells_the_host_s_ram_gets_a_note() {
    let machine = on_host("nvidia-smi");
    let status = "/proc/driver/nvidia/gpus/0000:1a:00.0/numa_status";
    machine.write(
        "/sys/devices/system/node/node1/meminfo",
        "Node 1 MemTotal:       99614720 kB\n",
    );
    machine.write(status, "Node: 1\nStatus: offline\n");
    assert!(!notes(&snapshot(&machine), NoteKind::Info).contains("NUMA"));
    machine.write(status, "Node: 1\nStatus: online\n");
    assert_has(
        notes(&snapshot(&machine), NoteKind::Info),
        "includes 95 GiB of GPU memory, which is online as NUMA node 1",
    );
}
