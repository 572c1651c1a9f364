//! Finds a machine's GPUs and NPUs without starting a compute runtime.
//!
//! | question | with notes | GPUs only |
//! |---|---|---|
//! | What is installed? | [`survey`] | [`detect_gpus_physical`] |
//! | What will this process see? | [`survey_visible`] | [`detect_gpus`] |
//! | What can a build for one vendor use? | [`survey_visible_for`] | [`detect_gpus_for`] |
//!
//! These read files and run vendor tools under a deadline. They leave no thread, library or
//! descriptor behind, so they are safe before `fork` and before a runtime starts. For live values,
//! use a [`Monitor`]. To read a captured or simulated machine, build a [`Probe`].
//!
//! ```
//! let rig = r#"[{"vendor": "nvidia", "arch": "sm_90", "vram_mb": 81559, "count": 4}]"#;
//! let probe = accelinfo::Probe::builder()
//!     .simulate(rig)
//!     .env([("CUDA_VISIBLE_DEVICES", "3,1")])
//!     .build()?;
//!
//! let gpus = probe.survey_visible().into_gpus();
//! assert_eq!(gpus.iter().map(|gpu| gpu.index).collect::<Vec<_>>(), [3, 1]);
//! assert_eq!(probe.monitor().memory(gpus[0].id)?.has_available(40 << 30), Some(true));
//! # Ok::<(), accelinfo::Error>(())
//! ```
//!
//! What a platform does not report is `None`, never zero. Whatever is dropped, hidden or broken
//! leaves a [`Note`]. The library prints nothing.

#![warn(missing_docs)]
// What judges programs is then left with nothing that reads them.
#![cfg_attr(
    not(feature = "programs"),
    allow(dead_code, unused_imports, unused_variables)
)]

// First, as the others use its macros.
#[macro_use]
mod model;

mod capture;
mod discovery;
mod error;
mod host;
mod judge;
mod launch;
mod ledger;
mod monitor;
mod platforms;
mod probe;
#[cfg(feature = "programs")]
mod programs;
mod simulate;
mod survey;
mod system;
mod text;
#[cfg(feature = "models")]
mod weights;

pub use error::{Error, ErrorKind};
pub use judge::builds::torch::{
    InstalledTorch, TorchAdvice, TorchBuild, TorchPlatform, TorchRequest, TorchVersion,
};
pub use judge::builds::{
    Build, Compatibility, CudaVersion, LibraryTargets, Targets, Verdict, best_build,
};
pub use judge::diagnosis::{
    Checks, DeviceDiagnosis, Diagnosis, RuntimeAnswer, RuntimeDevice, RuntimeOutcome,
};
#[cfg(feature = "models")]
pub use judge::fit::{Fit, FitPart, FitRequest, FitVerdict};
pub use judge::holdings::{Holding, Owner};
pub use judge::node::{NodeCheck, NodeProblem, NodeVerdict};
pub use judge::odd::{Comparison, FactValue, NodeFacts, NodeGroup, OddFact, Split};
pub use judge::packages::{Package, Program, PythonEnvironment};
pub use judge::placement::{Placement, Refusal, Rejection, RejectionKind, Request};
pub use judge::summary::{MemoryTotals, ModelCount, Summary, UserTotals};
#[cfg(unix)]
pub use launch::lease::Keeper;
pub use launch::lease::{Binding, Delay, Lease, LeaseError, Leases};
pub use launch::usage::{DeviceUsage, Tracker, Usage, UsageScope};
pub use model::{
    Arch, Backend, Caption, Cause, Condition, Device, DeviceId, DeviceStatus, DriverCondition,
    DriverProblem, FabricClique, Finding, FindingKind, Grant, GrantSource, Health, HealthVerdict,
    Host, HostMemory, Job, JobState, Kind, LeaseHolder, Link, LinkLabel, Locality, Measurement,
    Memory, Metric, MigInstance, Note, NoteKind, NumberFormat, ParentProcess, PciAddress,
    PortState, Process, Quantity, RdmaPort, Report, Sample, Snapshot, State, Survey,
    ThrottleReason, Topology, Trouble, Unit, UnknownName, Vendor, WaitingJob, XidCount,
};
pub use monitor::{Monitor, Signal, Waiting};
pub use platforms::RuntimeApi;
pub use probe::{Probe, ProbeBuilder};
pub use simulate::{PRESETS, SIMULATE_VAR};
pub use survey::{
    cpu_package_count, detect_gpus, detect_gpus_for, detect_gpus_physical, mem_info,
    started_runtime, survey, survey_visible, survey_visible_for,
};
pub use system::native::exit::guard_exit;
pub use text::duration::parse_duration;
pub use text::size::parse_size;
pub use text::time::parse_time;
pub use text::user_file::read_user_file;

#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
