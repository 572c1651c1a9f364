//! Every reader, with each file of its machine damaged in turn.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use accelinfo::{DeviceStatus, Snapshot};
use serde_json::Value;
use testkit::Machine;

use crate::support::*;

const GARBLED: &[u8] = b"\xff\xfe\x00-x: 0x 99999999999999999999999 \x1b[2J\n:\n";

/// Values that honestly change with a lost file: another sensor stands in, or a sum loses a term.
const MAY_CHANGE: [(&str, &str); 5] = [
    ("vram_900", "compute_processes"),
    ("vram_30", "compute_processes"),
    ("temp1_input", "temperature_celsius"),
    ("vram_30", "memory_used_bytes"),
    ("vram_30", "memory_available_bytes"),
];

/// Files without which what is left looks like another kind of device.
const DEFINING: [&str; 2] = ["properties", "mem_info_vram_total"];

fn counterpart<'a>(whole: &'a Snapshot, damaged: &DeviceStatus) -> &'a DeviceStatus {
    let key = |status: &DeviceStatus| {
        (
            status.device.vendor,
            status.device.pci_address,
            status.device.id.partition,
        )
    };
    whole
        .devices
        .iter()
        .find(|status| status.device.pci_address.is_some() && key(status) == key(damaged))
        .unwrap_or_else(|| whole.status(&damaged.device.id.to_string()))
}

fn measurements(status: &DeviceStatus) -> serde_json::Map<String, Value> {
    let mut values = serde_json::to_value(status.sample.clone().unwrap_or_default())
        .unwrap()
        .as_object()
        .unwrap()
        .clone();
    let device = serde_json::to_value(&status.device).unwrap();
    values.extend(
        [
            "memory_total_bytes",
            "arch",
            "uuid",
            "driver_version",
            "numa_node",
        ]
        .map(|key| (key.to_owned(), device[key].clone())),
    );
    values
}

fn check(whole: &Snapshot, damaged: &Snapshot, file: &Path, case: &str) {
    let name = file.file_name().unwrap().to_str().unwrap();
    // Only the file that is a device's sole sign may take that device with it.
    let sole_sign = DEFINING.contains(&name)
        || name == "family"
        || name.starts_with("0000:")
        || name.starts_with("0001:")
        || name == "busname";
    let lost = whole
        .leaves()
        .count()
        .saturating_sub(damaged.leaves().count());
    assert!(
        lost <= usize::from(sole_sign) && damaged.devices.len() <= whole.devices.len(),
        "{case}: {} became {}",
        ids(whole),
        ids(damaged)
    );
    for status in &damaged.devices {
        let before = measurements(counterpart(whole, status));
        for (key, value) in measurements(status) {
            let excused = MAY_CHANGE.contains(&(name, key.as_str()))
                || (DEFINING.contains(&name) && key.starts_with("memory_"));
            // With no holder left to read, a chip is rightly free.
            let emptied_list = name == "pids" && key == "held";
            assert!(
                value.is_null() || value == before[&key] || excused || emptied_list,
                "{case}: {key} of {} became {value}",
                status.device.id
            );
        }
    }
}

#[test]
#[ignore = "takes long"]
fn no_damaged_file_invents_a_value_or_loses_another_device() {
    for name in Machine::names() {
        let machine = Machine::of(&["host", &name]);
        let whole = snapshot(&machine);
        assert!(!whole.devices.is_empty(), "{name}");
        for file in machine.files() {
            let (target, content) = (fs::read_link(&file), fs::read(&file));
            for (damage, replacement) in [
                ("missing", None),
                ("empty", Some(&b""[..])),
                ("garbled", Some(GARBLED)),
            ] {
                let _ = fs::remove_file(&file);
                replacement.inspect(|bytes| fs::write(&file, bytes).unwrap());
                check(
                    &whole,
                    &snapshot(&machine),
                    &file,
                    &format!("{name}, {} {damage}", file.display()),
                );
            }
            fs::remove_file(&file).unwrap();
            target
                .map_or_else(
                    |_| fs::write(&file, content.unwrap()),
                    |target| symlink(target, &file),
                )
                .unwrap();
        }
    }
}
