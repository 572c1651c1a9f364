//! The links of a rig in the short form, and what is near its devices.

use serde::Deserialize;
use serde_json::Value;

use super::Rig;
use super::short_form::read_object;
use crate::model::{DeviceId, Link, LinkLabel};
use crate::text::cpu_list::{self, MOST_CPUS};

/// One entry can name thousands.
const MOST_PAIRS: usize = 100_000;

/// It has `a` and `b`, or `among`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LinkEntry {
    a: Option<DeviceId>,
    b: Option<DeviceId>,
    among: Option<Vec<DeviceId>>,
    label: Option<KnownLabel>,
    count: Option<u32>,
    switched: Option<bool>,
    hops: Option<u32>,
}

/// A plain label would keep a misspelt name, as one from a newer release.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct KnownLabel(LinkLabel);

impl TryFrom<String> for KnownLabel {
    type Error = crate::Error;

    fn try_from(name: String) -> Result<Self, crate::Error> {
        name.parse().map(Self)
    }
}

/// Written as Linux does, or as a list of numbers.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Cpus(pub Vec<u32>);

impl TryFrom<Value> for Cpus {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let list = match value {
            Value::String(list) => list,
            other => other.to_string().replace(['[', ']'], ""),
        };
        let expected = || format!("expected CPUs below {MOST_CPUS}, such as \"0-15,32-47\"");
        cpu_list::parse(&list).map(Self).ok_or_else(expected)
    }
}

/// The rig's devices must be there already.
pub(super) fn add_to(rig: &mut Rig, entries: Vec<Value>) -> Result<(), String> {
    for (position, value) in entries.into_iter().enumerate() {
        let place = format!("links[{position}]");
        let entry: LinkEntry = read_object(&place, value)?;
        let ends = match (entry.a, entry.b, entry.among) {
            (Some(a), Some(b), None) => vec![a, b],
            (None, None, Some(among)) if among.len() > 1 => among,
            _ => {
                return Err(format!(
                    "{place} must have \"a\" and \"b\", or \"among\" with two ids or more"
                ));
            }
        };
        for (count, end) in ends.iter().enumerate() {
            if !rig
                .members
                .iter()
                .any(|member| member.status.device.id == *end)
            {
                return Err(format!("{place}: the rig has no device {end}"));
            }
            for earlier in &ends[..count] {
                if earlier == end {
                    return Err(format!("{place}: {end} is named twice"));
                }
                let link = Link::new(*earlier, *end, entry.label.as_ref().map(|label| label.0));
                if link.is_linked() && earlier.vendor != end.vendor {
                    return Err(format!("{place}: only PCIe can join {earlier} and {end}"));
                }
                rig.topology.links.push(Link {
                    count: link.count.or(entry.count),
                    switched: entry.switched,
                    hops: entry.hops,
                    ..link
                });
            }
            if rig.topology.links.len() > MOST_PAIRS {
                return Err(format!(
                    "its links are past the limit of {MOST_PAIRS} pairs"
                ));
            }
        }
    }
    Ok(())
}
