//! The CSV query of `hl-smi`. Its values keep their units.

use log::debug;

use crate::Error;
use crate::model::{PciAddress, Sample};
use crate::platforms::common::rows;
use crate::text;

pub(super) const ARGUMENTS: &[&str] = &[
    "-Q",
    "index,bus_id,module_id,uuid,name,driver_version,memory.total,memory.used,memory.free,\
     utilization.aip,temperature.aip,power.draw,power.max",
    "--format",
    "csv,noheader",
];

#[derive(Clone, Debug)]
pub(super) struct CardRow {
    index: u32,
    pub address: Option<PciAddress>,
    pub module: Option<u32>,
    pub uuid: Option<String>,
    pub model: Option<String>,
    pub driver_version: Option<String>,
    pub total_bytes: Option<u64>,
    pub sample: Sample,
}

pub(super) fn parse(output: &str) -> Result<Vec<CardRow>, Error> {
    let (rows, first_unparsed) = rows::parse(output, CardRow::parse);
    if rows.is_empty() && !output.trim().is_empty() {
        let said = text::excerpt(output.trim());
        return Err(Error::unavailable(format!(
            "hl-smi listed no card, and said: {said}"
        )));
    }
    if let Some(line) = first_unparsed {
        debug!(
            "hl-smi printed a line that is not a card's: {:?}",
            text::excerpt(line)
        );
    }
    Ok(rows)
}

impl CardRow {
    fn parse(line: &str) -> Option<Self> {
        let cells: Vec<&str> = line.split(',').map(str::trim).collect();
        let [
            index,
            address,
            module,
            uuid,
            model,
            driver,
            total,
            used,
            free,
            load,
            heat,
            power,
            limit,
        ] = cells[..]
        else {
            return None;
        };
        Some(Self {
            index: index.parse().ok()?,
            address: address.parse().ok(),
            module: module.parse().ok(),
            uuid: known(uuid),
            model: known(model),
            driver_version: known(driver),
            total_bytes: size(total),
            sample: Sample {
                memory_used_bytes: size(used),
                memory_available_bytes: size(free),
                utilization_percent: number(load, "%"),
                temperature_celsius: number(heat, "C"),
                power_watts: number(power, "W"),
                power_limit_watts: number(limit, "W"),
                ..Sample::default()
            },
        })
    }

    /// An index shifts when a card is lost, so it counts only where there is nothing better.
    pub fn is_the_card_of(&self, other: &Self) -> bool {
        match (other.address, &other.uuid) {
            (Some(_), _) => self.address == other.address,
            (None, Some(_)) => self.uuid == other.uuid,
            (None, None) => self.index == other.index,
        }
    }
}

fn known(cell: &str) -> Option<String> {
    (!cell.is_empty() && !cell.contains("N/A")).then(|| cell.to_owned())
}

/// A bare number would be read as bytes.
fn size(cell: &str) -> Option<u64> {
    cell.ends_with("iB").then(|| text::bytes(cell))?
}

fn number(cell: &str, unit: &str) -> Option<f64> {
    cell.strip_suffix(unit)?.trim().parse().ok()
}
