//! How two devices are joined.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{DeviceId, UnknownName};
use crate::Error;
use crate::text::excerpt;

/// The best way between two boards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[non_exhaustive]
pub struct Link {
    /// The one whose id comes first.
    pub a: DeviceId,
    /// The other.
    pub b: DeviceId,
    /// What joins them, as `nvidia-smi topo -m` would print it; `None` if that is unknown.
    pub label: Option<LinkLabel>,
    /// How many NVLinks or xGMI links work as one. Through switches, a GPU's peers all share them.
    pub count: Option<u32>,
    /// Whether those NVLinks go through switches.
    pub switched: Option<bool>,
    /// For xGMI, 1 between neighbours, and more by way of other GPUs.
    pub hops: Option<u32>,
}

/// The kind of a [`Link`]. It is written as `NV12`, `XGMI`, `PIX` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LinkLabel {
    /// So many NVLinks.
    NvLink(u32),
    /// AMD's xGMI.
    Xgmi,
    /// PCIe, through at most one switch.
    Pix,
    /// PCIe, through several switches and no CPU.
    Pxb,
    /// PCIe, through one host bridge of a CPU.
    Phb,
    /// PCIe, through two host bridges of one NUMA node.
    Node,
    /// PCIe, and the link between NUMA nodes.
    Sys,
    /// A value from a newer release.
    Other(UnknownName),
}

const NAMES: [(LinkLabel, &str); 6] = [
    (LinkLabel::Xgmi, "XGMI"),
    (LinkLabel::Pix, "PIX"),
    (LinkLabel::Pxb, "PXB"),
    (LinkLabel::Phb, "PHB"),
    (LinkLabel::Node, "NODE"),
    (LinkLabel::Sys, "SYS"),
];

impl Link {
    /// The two may come in either order.
    pub(crate) fn new(one: DeviceId, other: DeviceId, label: Option<LinkLabel>) -> Self {
        let count = match label {
            Some(LinkLabel::NvLink(count)) => Some(count),
            _ => None,
        };
        Self {
            a: one.min(other),
            b: one.max(other),
            label,
            count,
            switched: None,
            hops: None,
        }
    }

    /// Returns whether it is NVLink or xGMI.
    pub fn is_linked(&self) -> bool {
        self.label.is_some_and(LinkLabel::is_linked)
    }

    /// Returns the board at the other end, if `device` is at one.
    pub fn peer_of(&self, device: DeviceId) -> Option<DeviceId> {
        if device == self.a {
            Some(self.b)
        } else if device == self.b {
            Some(self.a)
        } else {
            None
        }
    }
}

impl LinkLabel {
    /// Returns whether it is NVLink or xGMI.
    pub fn is_linked(self) -> bool {
        matches!(self, Self::NvLink(_) | Self::Xgmi)
    }

    /// The nearer is the greater, and 0 tells nothing.
    pub(crate) fn nearness(self) -> u8 {
        match self {
            Self::Other(_) => 0,
            Self::Sys => 1,
            Self::Node => 2,
            Self::Phb => 3,
            Self::Pxb => 4,
            Self::Pix => 5,
            Self::Xgmi | Self::NvLink(_) => 6,
        }
    }
}

impl fmt::Display for LinkLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NvLink(count) => f.pad(&format!("NV{count}")),
            Self::Other(name) => f.pad(name.as_str()),
            _ => {
                let named = NAMES.iter().find(|(label, _)| label == self);
                f.pad(named.map_or("", |(_, name)| name))
            }
        }
    }
}

impl FromStr for LinkLabel {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let word = text.trim().to_ascii_uppercase();
        if let Some(digits) = word.strip_prefix("NV")
            && let Ok(count @ 1..) = digits.parse()
        {
            return Ok(Self::NvLink(count));
        }
        match NAMES.iter().find(|(_, name)| *name == word) {
            Some((label, _)) => Ok(*label),
            None => Err(Error::invalid(format!(
                "{:?} is not a link such as NV12, XGMI, PIX, PXB, PHB, NODE or SYS",
                excerpt(text)
            ))),
        }
    }
}

serde_as_text!(LinkLabel, |text| Ok(text
    .parse()
    .unwrap_or(LinkLabel::Other(UnknownName::new(text)))));
schema_as_text!(LinkLabel, "examples": ["NV12", "XGMI", "PIX", "PXB", "PHB", "NODE", "SYS"]);
