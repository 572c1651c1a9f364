//! All that is known of one device.

use accelinfo::DeviceStatus;

use crate::output::machine;
use crate::output::text::{Line, Tone};
use crate::output::units::{self, joined};

const LABEL_WIDTH: usize = 10;

/// Short facts share a line where there is room.
pub fn lines(status: &DeviceStatus, width: usize) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    let half = if width >= 72 { width / 2 } else { 0 };
    for (label, value) in facts(status) {
        let fact =
            Line::toned(format_args!("{label:LABEL_WIDTH$} "), Tone::Dim).and(value, Tone::Plain);
        let beside = lines.pop_if(|line| line.width() < half && fact.width() <= half);
        lines.push(
            beside
                .map_or_else(Line::default, |line| {
                    line.clone()
                        .and(" ".repeat(half - line.width()), Tone::Plain)
                })
                .then(fact),
        );
    }
    lines
}

fn facts(status: &DeviceStatus) -> impl Iterator<Item = (&str, String)> {
    let (device, sample) = (&status.device, status.sample.clone().unwrap_or_default());
    let with_unit =
        |value: Option<f64>, unit: &str| value.map(|value| format!("{value:.0} {unit}"));
    let throttle = sample.throttle_reasons.map(|reasons| {
        joined(reasons.iter().map(|reason| Some(reason.to_string())))
            .unwrap_or_else(|| "none".to_owned())
    });
    let seen_as = device
        .backend
        .zip(device.runtime_index)
        .map(|(backend, ordinal)| format!("seen as {backend} {ordinal}"));
    let known = [
        ("uuid", device.uuid.clone()),
        ("state", joined([Some(status.state.to_string()), seen_as])),
        ("arch", device.arch_label()),
        (
            "pci",
            joined([
                device.pci_address.map(|address| address.to_string()),
                device.numa_node.map(|node| format!("NUMA {node}")),
            ]),
        ),
        (
            "driver",
            joined([device.driver_version.clone(), machine::library(device)]),
        ),
        (
            "free",
            sample
                .memory_available_bytes
                .map(|bytes| units::size(Some(bytes))),
        ),
        (
            "clocks",
            joined([
                with_unit(sample.core_clock_mhz, "MHz"),
                with_unit(sample.memory_clock_mhz, "MHz memory"),
            ]),
        ),
        ("throttle", throttle),
        (
            "fan",
            joined([
                with_unit(sample.fan_percent, "%"),
                with_unit(sample.fan_rpm, "rpm"),
            ]),
        ),
        (
            "energy",
            sample
                .energy_joules
                .map(|joules| format!("{:.2} kWh", joules / 3.6e6)),
        ),
        (
            "ecc",
            joined([
                sample
                    .ecc_corrected_errors
                    .map(|count| format!("{count} corrected")),
                sample
                    .ecc_uncorrected_errors
                    .map(|count| format!("{count} not")),
            ]),
        ),
        (
            "held",
            sample
                .held_cores
                .map(|cores| units::count(cores as usize, "core")),
        ),
        (
            "allocated",
            sample
                .driver_allocated_bytes
                .map(|bytes| units::size(Some(bytes))),
        ),
    ];
    let extra = device
        .detail
        .iter()
        .map(|(key, value)| (key.as_str(), value.clone()));
    known
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?)))
        .chain(extra)
}
