//! The name of a device on one machine.

use std::fmt;
use std::str::FromStr;

use super::Vendor;
use crate::Error;
use crate::text::excerpt;

/// A device's name on its machine: `nvidia:0`, or `nvidia:0.1` for a MIG instance or partition.
///
/// Masks do not change it. Adding or removing hardware can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct DeviceId {
    /// The maker.
    pub vendor: Vendor,
    /// The board's place in the vendor's own order, GPUs before NPUs.
    pub index: u32,
    /// The place within the board, for a MIG instance or partition.
    pub partition: Option<u32>,
}

impl DeviceId {
    /// Names a whole board.
    pub const fn new(vendor: Vendor, index: u32) -> Self {
        Self {
            vendor,
            index,
            partition: None,
        }
    }

    /// Names one partition of this board.
    pub(crate) const fn with_partition(self, partition: u32) -> Self {
        Self {
            partition: Some(partition),
            ..self
        }
    }

    pub(crate) fn board(self) -> Self {
        Self {
            partition: None,
            ..self
        }
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.partition {
            Some(partition) => f.pad(&format!("{}:{}.{partition}", self.vendor, self.index)),
            None => f.pad(&format!("{}:{}", self.vendor, self.index)),
        }
    }
}

impl FromStr for DeviceId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse(text).ok_or_else(|| {
            Error::invalid(format!(
                "{:?} is not a device id such as nvidia:0",
                excerpt(text)
            ))
        })
    }
}

fn parse(text: &str) -> Option<DeviceId> {
    let (vendor, place) = text.rsplit_once(':')?;
    let (index, partition) = match place.split_once('.') {
        Some((index, partition)) => (index, Some(partition.parse().ok()?)),
        None => (place, None),
    };
    Some(DeviceId {
        vendor: Vendor::from_name(vendor),
        index: index.parse().ok()?,
        partition,
    })
}

serde_as_text!(DeviceId, str::parse);

#[cfg(feature = "schema")]
impl schemars::JsonSchema for DeviceId {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "id".into()
    }

    fn json_schema(_generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "type": "string",
            "pattern": r"^[!-~]*:[0-9]+(\.[0-9]+)?$",
            "examples": ["nvidia:0", "amd:0.1"],
        })
    }
}
