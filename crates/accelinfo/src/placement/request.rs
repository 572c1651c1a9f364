//! What a job needs.

use crate::model::{DeviceId, Kind, Vendor};

/// What a job needs. See [`Probe::place`](crate::Probe::place).
///
/// ```
/// use accelinfo::{Probe, Request};
///
/// let probe = Probe::builder().simulate("dgx-h100").env([("HOME", "/")]).build()?;
/// let request = Request::new(2).memory(70 << 30);
/// let placement = probe.place(&probe.monitor().snapshot(), &request)?;
/// assert_eq!(placement.devices.len(), 2);
/// std::process::Command::new("train").envs(&placement.env);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Request {
    pub(super) count: usize,
    pub(super) memory_bytes: Option<u64>,
    pub(super) vendor: Option<Vendor>,
    pub(super) kind: Option<Kind>,
    pub(super) taken: Vec<DeviceId>,
}

impl Request {
    /// Asks for `count` devices of one vendor. A request for none is refused.
    pub fn new(count: usize) -> Self {
        Self {
            count,
            memory_bytes: None,
            vendor: None,
            kind: None,
            taken: Vec::new(),
        }
    }

    /// Needs this many bytes free on each. A device whose free memory is unknown is then passed over.
    pub fn memory(self, bytes: impl Into<Option<u64>>) -> Self {
        Self {
            memory_bytes: bytes.into(),
            ..self
        }
    }

    /// Takes only this vendor's devices.
    pub fn vendor(self, vendor: impl Into<Option<Vendor>>) -> Self {
        Self {
            vendor: vendor.into(),
            ..self
        }
    }

    /// Takes only this kind. Without it, integrated GPUs and NPUs count only if no discrete GPU is visible.
    pub fn kind(self, kind: impl Into<Option<Kind>>) -> Self {
        Self {
            kind: kind.into(),
            ..self
        }
    }

    /// Passes over devices that are leased to other jobs, although those may not have allocated yet.
    pub fn excluding(mut self, devices: impl IntoIterator<Item = DeviceId>) -> Self {
        self.taken.extend(devices);
        self
    }
}
