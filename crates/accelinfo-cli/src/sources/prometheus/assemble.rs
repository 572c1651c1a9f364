//! Turns series back into snapshots: the reverse of the exporter, as far as metrics carry.

use std::collections::BTreeMap;
use std::time::SystemTime;

use accelinfo::{
    Arch, Device, DeviceId, DeviceStatus, Kind, Note, NoteKind, Process, Snapshot, State,
    ThrottleReason, Vendor,
};

use super::api::Sample;
use crate::sources::Node;

#[derive(Default)]
struct Machine {
    host: accelinfo::Host,
    simulated: bool,
    faults: Vec<Note>,
    devices: BTreeMap<DeviceId, DeviceStatus>,
}

/// A node for each `instance`, by its address.
pub fn nodes(samples: &[Sample]) -> BTreeMap<String, Node> {
    let mut machines: BTreeMap<&str, Machine> = BTreeMap::new();
    for sample in samples {
        let name = sample
            .label("__name__")
            .and_then(|name| name.strip_prefix("accelinfo_"));
        if let (Some(instance), Some(name)) = (sample.label("instance"), name) {
            let machine = machines.entry(instance).or_default();
            sample
                .value
                .into_iter()
                .for_each(|value| machine.add(name, sample, value));
        }
    }
    machines
        .into_iter()
        .map(|(instance, machine)| {
            (
                instance.to_owned(),
                Node::remote(instance.to_owned(), machine.into_snapshot()),
            )
        })
        .collect()
}

/// Where a target has a label of the same name, Prometheus renames ours.
fn own_label<'a>(sample: &'a Sample, name: &str) -> Option<&'a str> {
    sample
        .label(&format!("exported_{name}"))
        .or_else(|| sample.label(name))
}

fn whole(value: f64) -> Option<u64> {
    (value >= 0.0).then_some(value as u64)
}

impl Machine {
    fn add(&mut self, name: &str, sample: &Sample, value: f64) {
        match name {
            "simulated" => self.simulated = value == 1.0,
            "driver_fault" => {
                let [vendor, kind] =
                    ["vendor", "kind"].map(|name| own_label(sample, name).unwrap_or_default());
                let note = Note::new(
                    NoteKind::from_name(kind),
                    format!("the {vendor} driver has a fault: {kind}"),
                );
                self.faults
                    .push(note.with_vendor(Vendor::from_name(vendor)));
            }
            "host_memory_size_bytes" => self.host.memory_total_bytes = whole(value),
            "host_memory_available_bytes" => self.host.memory_available_bytes = whole(value),
            _ => {
                let Some(id) = sample.label("id").and_then(|id| id.parse().ok()) else {
                    return;
                };
                let blank = || {
                    DeviceStatus::new(
                        Device::new(id, Kind::Gpu, id.vendor.as_str()),
                        accelinfo::Sample::default(),
                    )
                };
                add_to_device(
                    self.devices.entry(id).or_insert_with(blank),
                    name.trim_start_matches("partition_"),
                    sample,
                    value,
                );
            }
        }
    }

    fn into_snapshot(mut self) -> Snapshot {
        let parents: Vec<DeviceId> = self
            .devices
            .values()
            .filter_map(|status| status.device.parent)
            .collect();

        for status in self.devices.values_mut() {
            status.device.partitioned = parents.contains(&status.device.id);
            status.sample.take_if(|sample| {
                status.state != State::Active && *sample == accelinfo::Sample::default()
            });
        }
        let mut snapshot = Snapshot::new(self.devices.into_values().collect());
        (snapshot.host, snapshot.simulated, snapshot.timestamp) =
            (self.host, self.simulated, Some(SystemTime::now()));
        snapshot.notes = self.faults;
        snapshot
    }
}

fn add_to_device(status: &mut DeviceStatus, name: &str, series: &Sample, value: f64) {
    let label = |name| own_label(series, name);
    let text = |name| label(name).map(str::to_owned);
    let sample = status.sample.get_or_insert_default();
    match name {
        "device_info" => {
            let device = &status.device;
            let mut described = Device::new(
                device.id,
                label("kind").map_or(device.kind, Kind::from_name),
                label("name").unwrap_or(&device.name),
            );
            (described.uuid, described.driver_version) = (text("uuid"), text("driver_version"));
            described.arch = label("arch").map(Arch::from_label);
            described.pci_address = label("pci_address").and_then(|address| address.parse().ok());
            described.unified_memory = label("unified").and_then(|flag| flag.parse().ok());
            described.memory_total_bytes = device.memory_total_bytes;
            status.device = described;
        }
        "device_up" if value == 0.0 => status.state = State::Unavailable,
        "device_suspended" if value == 1.0 => status.state = State::Suspended,
        "device_held" => sample.held = Some(value == 1.0),
        "sample_age_seconds" => status.sample_age_seconds = Some(value),
        "memory_size_bytes" => status.device.memory_total_bytes = whole(value),
        "memory_used_bytes" => sample.memory_used_bytes = whole(value),
        "memory_available_bytes" => sample.memory_available_bytes = whole(value),
        // Rounding undoes the error of dividing by 100.
        "utilization_ratio" => sample.utilization_percent = Some((value * 1e8).round() / 1e6),
        "temperature_celsius" => sample.temperature_celsius = Some(value),
        "power_watts" => sample.power_watts = Some(value),
        "power_limit_watts" => sample.power_limit_watts = Some(value),
        "energy_joules_total" => sample.energy_joules = Some(value),
        "clock_hertz" if label("domain") == Some("core") => {
            sample.core_clock_mhz = Some(value / 1e6)
        }
        "clock_hertz" if label("domain") == Some("memory") => {
            sample.memory_clock_mhz = Some(value / 1e6)
        }
        "throttled" if value == 1.0 => sample
            .throttle_reasons
            .get_or_insert_default()
            .extend(label("reason").map(ThrottleReason::from_name)),
        "ecc_errors_total" if label("severity") == Some("corrected") => {
            sample.ecc_corrected_errors = whole(value)
        }
        "ecc_errors_total" if label("severity") == Some("uncorrected") => {
            sample.ecc_uncorrected_errors = whole(value)
        }
        "process_memory_bytes" => {
            let Some(mut process) = label("pid")
                .and_then(|pid| pid.parse().ok())
                .map(Process::new)
            else {
                return;
            };
            (process.user, process.command, process.memory_bytes) =
                (text("user"), text("command"), whole(value));
            // On Kubernetes the agent's own container, which has a name and not an id, fills an empty label.
            process.container =
                text("container").filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
            process.slurm_job = text("slurm_job");
            // Two jobs may scrape one agent.
            let processes = status.processes.get_or_insert_default();
            processes.retain(|known| known.pid != process.pid);
            processes.push(process);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::api::Vector;

    proptest! {
        #![proptest_config(testkit::seeded(500))]

        #[test]
        fn any_series_gives_a_snapshot_that_json_can_hold(
            name in "(device_info|device_up|utilization_ratio|memory_used_bytes|partition_memory_size_bytes|process_memory_bytes|clock_hertz|x)",
            id in "(nvidia|new|):(0|1|4294967296|)(\\.[01])?",
            value in "(NaN|-1|0|1|1e300|\\+Inf|x)",
        ) {
            let body = format!(
                r#"{{"status":"success","data":{{"resultType":"vector","result":[{{"metric":{{"__name__":"accelinfo_{name}","instance":"a","id":"{id}","pid":"1"}},"value":[0,"{value}"]}}]}}}}"#
            );
            let nodes = super::nodes(&Vector::parse(200, body.as_bytes()).unwrap().samples);
            let json = serde_json::to_string(nodes["a"].snapshot.as_deref().unwrap()).unwrap();
            prop_assert!(serde_json::from_str::<accelinfo::Snapshot>(&json).is_ok());
        }
    }
}
