//! The JSON of `rbln-smi` and `rbln-stat`. SDK versions differ in what they write as a string.

use std::fmt::Display;

use log::debug;
use serde_json::Value;

use crate::Error;
use crate::model::PciAddress;
use crate::platforms::common::found::MAX_DEVICES;
use crate::platforms::common::sensor::{Holder, PidSpace};
use crate::text;

pub(super) struct Report {
    pub driver_version: Option<String>,
    pub rows: Vec<NpuRow>,
    pub contexts: Option<Vec<Context>>,
}

pub(super) struct NpuRow {
    /// The `N` of `rblnN`, which is the only key.
    pub number: u32,
    /// The tool's own number, which restarts in each group.
    npu: Option<u32>,
    pub name: Option<String>,
    pub uuid: Option<String>,
    pub serial: Option<String>,
    pub firmware: Option<String>,
    pub status: Option<String>,
    pub address: Option<PciAddress>,
    pub numa_node: Option<u32>,
    pub total_bytes: Option<u64>,
    pub used_bytes: Option<u64>,
    pub utilization_percent: Option<f64>,
    pub temperature_celsius: Option<f64>,
    pub card_watts: Option<f64>,
}

pub(super) struct Context {
    npu: u32,
    holder: Holder,
}

fn string(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => match text.trim() {
            "" | "N/A" => None,
            text => Some(text.to_owned()),
        },
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn parsed<T: std::str::FromStr>(value: &Value) -> Option<T> {
    let text = string(value)?;
    text.parse().inspect_err(|_| log_garbled(&text)).ok()
}

fn bytes(value: &Value) -> Option<u64> {
    let text = string(value)?;
    let bytes = text::bytes(&text);
    if bytes.is_none() {
        log_garbled(&text);
    }
    bytes
}

fn log_garbled(value: &str) {
    debug!(
        "cannot parse the Rebellions tool's value {:?}",
        text::excerpt(value)
    );
}

/// A number with one of `units`, each given with what it is divided by.
fn measure(value: &Value, units: &[(&str, f64)]) -> Option<f64> {
    let text = string(value)?;
    let (number, unit) = text::number_and_unit(&text);
    let number: f64 = number.parse().inspect_err(|_| log_garbled(&text)).ok()?;
    let Some((_, divisor)) = units.iter().find(|(name, _)| *name == unit) else {
        log_garbled(&text);
        return None;
    };
    Some(number / divisor)
}

fn malformed(cause: impl Display) -> Error {
    Error::unavailable(format!(
        "the Rebellions tool printed no usable JSON: {cause}"
    ))
}

impl Report {
    pub fn parse(json: &str) -> Result<Self, Error> {
        let root: Value = serde_json::from_str(json).map_err(malformed)?;
        let Some(devices) = root["devices"].as_array() else {
            return Err(malformed("it has no device list"));
        };
        // One more than is kept, so that the limit is noted.
        let rows = devices
            .iter()
            .filter_map(NpuRow::parse)
            .take(MAX_DEVICES + 1);
        let mut contexts = None;
        if let Some(listed) = root["contexts"].as_array() {
            contexts = Some(listed.iter().filter_map(Context::parse).collect());
        }
        Ok(Self {
            driver_version: string(&root["KMD_version"]),
            rows: rows.collect(),
            contexts,
        })
    }

    pub fn row(&self, number: u32) -> Option<&NpuRow> {
        self.rows.iter().find(|row| row.number == number)
    }

    /// Each device of a card repeats the card's power, so it is kept on the card's lowest number.
    pub fn power_owner(&self, number: u32) -> Option<u32> {
        let serial = &self.row(number)?.serial;
        let mut lowest = number;
        for row in &self.rows {
            if serial.is_some() && row.serial == *serial {
                lowest = lowest.min(row.number);
            }
        }
        Some(lowest)
    }

    /// `None` if a context could be on this device or on another with the same `npu` number.
    pub fn holders(&self, row: &NpuRow) -> Option<Vec<Holder>> {
        let npu = row.npu?;
        let mut holders = Vec::new();
        for context in self.contexts.as_ref()? {
            if context.npu == npu {
                holders.push(context.holder.clone());
            }
        }
        let namesakes = self.rows.iter().filter(|other| other.npu == row.npu);
        if namesakes.count() != 1 && !holders.is_empty() {
            return None;
        }
        Some(Holder::merge(holders))
    }
}

impl NpuRow {
    fn parse(device: &Value) -> Option<Self> {
        let node_name = device["device"].as_str()?;
        Some(Self {
            number: node_name.strip_prefix("rbln")?.parse().ok()?,
            npu: parsed(&device["npu"]),
            name: string(&device["name"]),
            uuid: string(&device["uuid"]),
            serial: string(&device["sid"]),
            firmware: string(&device["fw_ver"]),
            status: string(&device["status"]),
            address: parsed(&device["pci"]["bus_id"]),
            numa_node: parsed(&device["pci"]["numa_node"]),
            total_bytes: bytes(&device["memory"]["total"]),
            used_bytes: bytes(&device["memory"]["used"]),
            utilization_percent: measure(&device["util"], &[("", 1.0), ("%", 1.0)]),
            temperature_celsius: measure(&device["temperature"], &[("", 1.0), ("C", 1.0)]),
            card_watts: measure(
                &device["card_power"],
                &[("uW", 1e6), ("mW", 1e3), ("W", 1.0)],
            ),
        })
    }
}

impl Context {
    fn parse(context: &Value) -> Option<Self> {
        let pid = parsed(&context["pid"])?;
        if pid == 0 {
            return None;
        }
        let mut holder = Holder::new(pid, PidSpace::Host, bytes(&context["memalloc"]));
        holder.process.command = string(&context["process"]);
        Some(Self {
            npu: parsed(&context["npu"])?,
            holder,
        })
    }
}
