//! PCI addresses.

use std::fmt;
use std::str::FromStr;

use crate::Error;
use crate::text::{excerpt, hex};

/// The address of a PCI function, written as Linux does: `0000:3b:00.0`.
///
/// Parsing also takes NVML's `00000000:3B:00.0` and `lspci`'s `3b:00.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PciAddress {
    /// The domain, which can exceed 16 bits in virtual machines.
    pub domain: u32,
    /// The bus.
    pub bus: u8,
    /// The device on that bus, 0 to 31.
    pub device: u8,
    /// The function of that device, 0 to 7.
    pub function: u8,
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            domain,
            bus,
            device,
            function,
        } = self;
        f.pad(&format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"))
    }
}

impl FromStr for PciAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse(text).ok_or_else(|| {
            Error::invalid(format!(
                "{:?} is not a PCI address such as 0000:3b:00.0",
                excerpt(text)
            ))
        })
    }
}

fn parse(text: &str) -> Option<PciAddress> {
    let (slot, function) = text.rsplit_once('.')?;
    let (rest, device) = slot.rsplit_once(':')?;
    let (domain, bus) = rest.rsplit_once(':').unwrap_or(("0", rest));
    let address = PciAddress {
        domain: hex(domain)?.try_into().ok()?,
        bus: hex(bus)?.try_into().ok()?,
        device: hex(device)?.try_into().ok()?,
        function: hex(function)?.try_into().ok()?,
    };
    if address.device >= 32 || address.function >= 8 {
        return None;
    }
    Some(address)
}

serde_as_text!(PciAddress, str::parse);
schema_as_text!(PciAddress);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_one_address() {
        for text in ["0000:3b:00.0", "00000000:3B:00.0", "3b:00.0"] {
            assert_eq!(
                text.parse::<PciAddress>().unwrap().to_string(),
                "0000:3b:00.0"
            );
        }
        assert_eq!(
            "10008:06:00.0".parse::<PciAddress>().unwrap().domain,
            0x10008
        );
        for bad in [
            "",
            "3b:00",
            "0:100:00.0",
            "3b:20.0",
            "3b:00.8",
            "0:0:3b:00.0",
        ] {
            assert!(bad.parse::<PciAddress>().is_err(), "{bad}");
        }
    }
}
