//! CSV: a row a device, under the JSON's own keys. An unknown value is an empty cell.

use accelinfo::Report;
use serde::Serialize;
use serde_json::Value;

use super::text::printable;
use crate::failure::Failure;
use crate::sources::Node;

#[rustfmt::skip]
const STATIC: &[&str] = &[
    "id", "vendor", "kind", "index", "parent", "partitioned", "accessible", "runtime_index", "name", "uuid", "pci_address",
    "numa_node", "arch", "backend", "driver_version", "library_version", "memory_total_bytes", "max_allocation_bytes",
    "unified_memory", "simulated",
];

#[rustfmt::skip]
const LIVE: &[&str] = &[
    "state", "memory_used_bytes", "memory_available_bytes", "utilization_percent", "temperature_celsius", "power_watts",
    "power_limit_watts", "energy_joules", "core_clock_mhz", "memory_clock_mhz", "fan_percent", "fan_rpm", "throttle_reasons",
    "ecc_corrected_errors", "ecc_uncorrected_errors", "held",
];

const NODE: [&str; 3] = ["address", "node_state", "error"];

#[derive(Clone, Copy, PartialEq)]
pub enum Columns {
    Static,
    Live,
}

impl Columns {
    fn keys(self) -> impl Iterator<Item = &'static str> {
        STATIC
            .iter()
            .chain(if self == Self::Live { LIVE } else { &[] })
            .copied()
    }
}

/// The notes have no place in the table, and go to stderr.
pub fn print_report<D: Serialize>(report: &Report<D>, columns: Columns) -> Result<(), Failure> {
    report.notes.iter().for_each(super::warn);
    print(columns.keys(), device_rows(report, columns))
}

/// A node that is down, or has no devices, still has a row.
pub fn print_nodes(nodes: &[Node]) -> Result<(), Failure> {
    let rows = nodes.iter().flat_map(|node| {
        let start = [
            text_cell(&node.address),
            node.state().to_owned(),
            text_cell(node.error.as_deref().unwrap_or_default()),
        ];
        let mut rows = node
            .snapshot
            .as_ref()
            .map(|snapshot| device_rows(snapshot, Columns::Live))
            .unwrap_or_default();
        if rows.is_empty() {
            rows.push(Columns::Live.keys().map(|_| String::new()).collect());
        }
        rows.into_iter()
            .map(move |row| start.iter().cloned().chain(row).collect())
    });
    print(NODE.into_iter().chain(Columns::Live.keys()), rows)
}

fn device_rows<D: Serialize>(report: &Report<D>, columns: Columns) -> Vec<Vec<String>> {
    let row = |device: &D| {
        let device = serde_json::to_value(device).unwrap_or_default();
        let value = |key| {
            if key == "simulated" {
                report.simulated.to_string()
            } else {
                cell(device.get(key).unwrap_or(&device["sample"][key]))
            }
        };
        columns.keys().map(value).collect()
    };
    report.devices.iter().map(row).collect()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text_cell(text),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}

/// A spreadsheet would run text that starts like a formula.
fn text_cell(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}

fn print<'a>(
    header: impl Iterator<Item = &'a str>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> Result<(), Failure> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer
        .write_record(header)
        .and_then(|()| {
            rows.into_iter()
                .try_for_each(|row| writer.write_record(row))
        })
        .map_err(Failure::cannot("write CSV"))?;
    super::print(&writer.into_inner().map_err(Failure::cannot("write CSV"))?)
}
