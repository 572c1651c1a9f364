//! The machine that holds the devices.

use serde::{Deserialize, Serialize};

/// The machine around the devices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "host")
)]
#[non_exhaustive]
pub struct Host {
    /// The host name.
    pub name: Option<String>,
    /// The number of CPU sockets in use.
    pub cpu_packages: Option<u32>,
    /// The machine's RAM, whatever limit applies.
    pub memory_total_bytes: Option<u64>,
    /// What this process could still take, within its cgroup's limit.
    pub memory_available_bytes: Option<u64>,
    /// The cgroup's limit, if it is below the machine's RAM.
    pub memory_limit_bytes: Option<u64>,
    /// How busy its CPUs were since the previous snapshot, from 0 to 100. It takes two snapshots.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub cpu_percent: Option<f64>,
}

/// The host's RAM, as this process may use it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostMemory {
    /// The machine's RAM, whatever limit applies.
    pub total_bytes: u64,
    /// What the whole machine uses and cannot reclaim.
    pub used_bytes: Option<u64>,
    /// What this process could still take, within its cgroup's limit.
    pub available_bytes: Option<u64>,
    /// The cgroup's limit, if it is below the machine's RAM.
    pub limit_bytes: Option<u64>,
}

impl HostMemory {
    pub(crate) fn unlimited(total_bytes: u64, available_bytes: Option<u64>) -> Self {
        let available_bytes = available_bytes.filter(|&available| available <= total_bytes);
        let used_bytes = available_bytes.map(|available| total_bytes - available);
        Self {
            total_bytes,
            used_bytes,
            available_bytes,
            limit_bytes: None,
        }
    }
}
