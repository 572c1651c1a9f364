//! A process on a device.

use serde::{Deserialize, Serialize};

/// A process that has done nothing for this long is shown as inactive.
const IDLE_SECONDS: u64 = 5 * 60;

/// A compositor or a terminal holds less, and keeps no job out.
const NOTABLE_BYTES: u64 = 256 << 20;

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
    /// The name of the Kubernetes pod that it runs in.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub pod: Option<String>,
    /// That pod's namespace.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub namespace: Option<String>,
    /// How long it has run.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub run_seconds: Option<u64>,
    /// Its CPU time since the previous snapshot, where one whole core is 100. It takes two snapshots.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub cpu_percent: Option<f64>,
    /// The RAM that it has resident.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub host_memory_bytes: Option<u64>,
    /// How long it has been watched with no load on this device and little on the CPU. A first snapshot has 0.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub idle_seconds: Option<u64>,
    /// Its command line, the program first. It can hold secrets, so only a snapshot that was asked for it has this key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Vec<String>>,
    /// Its parent, then that one's, and so on. They come with the `arguments`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parents: Option<Vec<ParentProcess>>,
    #[serde(skip)]
    pub(crate) birth: Birth,
}

/// A process that another descends from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "parent_process")
)]
#[non_exhaustive]
pub struct ParentProcess {
    /// Its pid.
    pub pid: u32,
    /// The program's name, without arguments.
    pub command: Option<String>,
    /// Its command line, the program first.
    pub arguments: Option<Vec<String>>,
}

/// When a process started, in clock ticks since boot. Only one of this very machine has it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Birth(pub Option<u64>);

/// A process equals its own JSON read back.
impl PartialEq for Birth {
    fn eq(&self, _other: &Self) -> bool {
        true
    }
}

impl Process {
    /// Makes a process of which only the pid is known.
    pub fn new(pid: u32) -> Self {
        Self {
            pid,
            ..Self::default()
        }
    }

    /// Returns whether it holds at least 256 MiB of the device, and has been watched doing nothing for five minutes.
    ///
    /// These figures may be refined in a later release.
    pub fn is_idle_holder(&self) -> bool {
        self.memory_bytes >= Some(NOTABLE_BYTES) && self.idle_seconds >= Some(IDLE_SECONDS)
    }
}
