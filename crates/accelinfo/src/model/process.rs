//! A process on a device.

use serde::{Deserialize, Serialize};

/// A process that uses a device.
///
/// Names are as the process chose them: escape them before they reach a terminal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "process")
)]
#[non_exhaustive]
pub struct Process {
    /// The pid as the driver gives it. Inside a container it can be the host's, and is then left unnamed.
    pub pid: u32,
    /// The owner's name, or the numeric id if it has none.
    pub user: Option<String>,
    /// The program's name, without arguments.
    pub command: Option<String>,
    /// The device memory that it holds.
    pub memory_bytes: Option<u64>,
    /// Its share of the device's time, from 0 to 100.
    pub utilization_percent: Option<f64>,
    /// The id of the container that it runs in.
    pub container: Option<String>,
    /// The id of the Slurm job that it belongs to: its number, or since Slurm 26.05 its SLUID.
    pub slurm_job: Option<String>,
}

impl Process {
    /// Makes a process of which only the pid is known.
    pub fn new(pid: u32) -> Self {
        Self {
            pid,
            ..Self::default()
        }
    }
}
