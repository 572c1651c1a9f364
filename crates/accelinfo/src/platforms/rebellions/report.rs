//! The JSON of `rbln-smi` and `rbln-stat`. SDK versions differ in what they write as a string.

use serde_json::Value;

use crate::Error;
use crate::model::PciAddress;
use crate::platforms::common::found::MAX_DEVICES;
use crate::platforms::common::sensor::{Holder, PidSpace};
use crate::text;

pub(super) struct Report {
    pub driver_version: Option<String>,
    pub rows: Vec<Row>,
    pub contexts: Option<Vec<Context>>,
}

pub(super) struct Row {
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
        Value::String(text) => {
            Some(text.trim().to_owned()).filter(|text| !text.is_empty() && text != "N/A")
        }
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn parsed<T: std::str::FromStr>(value: &Value) -> Option<T> {
    string(value)?.parse().ok()
}

fn bytes(value: &Value) -> Option<u64> {
    text::bytes(&string(value)?)
}

/// A number with one of `units`, each given with what it is divided by.
fn measure(value: &Value, units: &[(&str, f64)]) -> Option<f64> {
    let text = string(value)?;
    let (number, unit) = text::number_and_unit(&text);
    Some(number.parse::<f64>().ok()? / units.iter().find(|(name, _)| *name == unit)?.1)
}

impl Report {
    pub fn parse(json: &str) -> Result<Self, Error> {
        let malformed = |cause: &dyn std::fmt::Display| {
            Error::unavailable(format!(
                "the Rebellions tool printed no usable JSON: {cause}"
            ))
        };
        let root: Value = serde_json::from_str(json).map_err(|cause| malformed(&cause))?;
        let devices = root["devices"]
            .as_array()
            .ok_or_else(|| malformed(&"it has no device list"))?;
        Ok(Self {
            driver_version: string(&root["KMD_version"]),
            rows: devices
                .iter()
                .filter_map(Row::parse)
                .take(MAX_DEVICES + 1)
                .collect(),
            contexts: root["contexts"]
                .as_array()
                .map(|contexts| contexts.iter().filter_map(Context::parse).collect()),
        })
    }

    pub fn row(&self, number: u32) -> Option<&Row> {
        self.rows.iter().find(|row| row.number == number)
    }

    /// Each device of a card repeats the card's power, so it is kept on the card's lowest number.
    pub fn power_owner(&self, number: u32) -> Option<u32> {
        let serial = &self.row(number)?.serial;
        let card = self
            .rows
            .iter()
            .filter(|row| row.number == number || (serial.is_some() && row.serial == *serial));
        card.map(|row| row.number).min()
    }

    /// `None` if a context could be on this device or on another with the same `npu` number.
    pub fn holders(&self, row: &Row) -> Option<Vec<Holder>> {
        let npu = row.npu?;
        let contexts = self
            .contexts
            .as_ref()?
            .iter()
            .filter(|context| context.npu == npu);
        let holders = Holder::merge(contexts.map(|context| context.holder.clone()));
        let unique = self
            .rows
            .iter()
            .filter(|other| other.npu == row.npu)
            .count()
            == 1;
        (unique || holders.is_empty()).then_some(holders)
    }
}

impl Row {
    fn parse(device: &Value) -> Option<Self> {
        Some(Self {
            number: device["device"]
                .as_str()?
                .strip_prefix("rbln")?
                .parse()
                .ok()?,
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
        let mut holder = Holder::new(
            parsed(&context["pid"]).filter(|&pid| pid > 0)?,
            PidSpace::Host,
            bytes(&context["memalloc"]),
        );
        holder.process.command = string(&context["process"]);
        Some(Self {
            npu: parsed(&context["npu"])?,
            holder,
        })
    }
}
