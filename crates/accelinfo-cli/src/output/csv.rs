//! CSV: a row a device, under the JSON's own keys. An unknown value is an empty cell.

use accelinfo::{Measurement, Report};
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

const NODE: [&str; 3] = ["address", "node_state", "error"];

#[derive(Clone, Copy, PartialEq)]
pub enum Columns {
    Static,
    Live,
}

impl Columns {
    fn keys(self) -> Vec<&'static str> {
        let mut keys = STATIC.to_vec();
        if self == Self::Live {
            keys.push("state");
            keys.extend(Measurement::ALL.iter().map(|measurement| measurement.key));
            keys.extend(["health", "findings", "lease_holders"]);
        }
        keys
    }
}

/// The notes have no place in the table, and go to stderr.
pub fn print_report<D: Serialize>(report: &Report<D>, columns: Columns) -> Result<(), Failure> {
    for note in &report.notes {
        super::warn(note);
    }
    let keys = columns.keys();
    print(&keys, &device_rows(report, &keys))
}

/// A node that is down, or has no devices, still has a row.
pub fn print_nodes(nodes: &[Node]) -> Result<(), Failure> {
    let keys = Columns::Live.keys();
    let mut rows = Vec::new();
    for node in nodes {
        let error = node.error.as_deref().unwrap_or_default();
        let node_cells = [
            text_cell(&node.address),
            node.state().to_owned(),
            text_cell(error),
        ];
        let devices = match &node.snapshot {
            Some(snapshot) if !snapshot.devices.is_empty() => device_rows(snapshot, &keys),
            _ => vec![vec![String::new(); keys.len()]],
        };
        for device_cells in devices {
            rows.push([&node_cells[..], &device_cells].concat());
        }
    }
    print(&[&NODE[..], &keys].concat(), &rows)
}

fn device_rows<D: Serialize>(report: &Report<D>, keys: &[&str]) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for device in &report.devices {
        let mut device = serde_json::to_value(device).unwrap_or_default();
        device["simulated"] = report.simulated.into();
        device["findings"] = kinds(&device["health"]["findings"]).into();
        device["health"] = device["health"]["verdict"].clone();
        device["lease_holders"] = holders(&device["leases"]).into();
        let mut row = Vec::new();
        for &key in keys {
            row.push(cell(device.get(key).unwrap_or(&device["sample"][key])));
        }
        rows.push(row);
    }
    rows
}

/// Each kind once, the worst first.
fn kinds(findings: &Value) -> Vec<Value> {
    let mut kinds = Vec::new();
    for finding in findings.as_array().into_iter().flatten() {
        if !kinds.contains(&finding["kind"]) {
            kinds.push(finding["kind"].clone());
        }
    }
    kinds
}

/// `alice:4242` for each lease, with `?` for a part that is unknown.
fn holders(leases: &Value) -> Vec<String> {
    let mut holders = Vec::new();
    for lease in leases.as_array().into_iter().flatten() {
        let user = lease["user"].as_str().unwrap_or("?");
        holders.push(match lease["pid"].as_u64() {
            Some(pid) => format!("{user}:{pid}"),
            None => format!("{user}:?"),
        });
    }
    holders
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

fn print(header: &[&str], rows: &[Vec<String>]) -> Result<(), Failure> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer
        .write_record(header)
        .map_err(Failure::cannot("write CSV"))?;
    for row in rows {
        writer
            .write_record(row)
            .map_err(Failure::cannot("write CSV"))?;
    }
    super::print(&writer.into_inner().map_err(Failure::cannot("write CSV"))?)
}
