//! Plain data. Nothing here touches the machine.

#[macro_use]
mod names;

mod arch;
mod cause;
mod condition;
mod device;
mod fix;
mod grant;
mod health;
mod host;
mod id;
mod idle;
mod job;
mod lease;
mod link;
mod measurement;
mod measurements;
mod memory;
mod migration;
mod note;
mod number_format;
mod nvidia;
mod pci;
mod process;
mod rdma;
mod report;
pub(crate) mod rfc3339;
mod sample;
mod signals;
mod status;
mod topology;
mod unsaved;
mod vendor;
mod xid_history;

pub use arch::Arch;
pub use cause::Cause;
pub(crate) use condition::Problem;
pub use condition::{Condition, DriverCondition, DriverProblem};
pub(crate) use device::RuntimeKey;
pub use device::{Device, MigInstance};
pub(crate) use fix::Fix;
pub use grant::{Grant, GrantSource};
pub use health::{Finding, FindingKind, Health, HealthVerdict, XidCount};
pub use host::{Host, HostMemory};
pub use id::DeviceId;
pub(crate) use idle::IDLE_PERCENT;
pub(crate) use job::JobIdentity;
pub use job::{Job, JobState};
pub(crate) use lease::Admits;
pub use lease::{LeaseHolder, WaitingJob};
pub use measurement::{Caption, Measurement, Metric, Quantity, Unit};
pub use memory::Memory;
pub(crate) use migration::{add_conditions, add_driver_problems};
pub use names::UnknownName;
pub use note::{Note, NoteKind};
pub use number_format::NumberFormat;
pub use pci::PciAddress;
pub(crate) use process::Birth;
pub use process::{ParentProcess, Process};
pub use rdma::{PortState, RdmaPort};
pub use report::{Report, Snapshot, Survey};
pub use sample::{Sample, State, ThrottleReason};
pub(crate) use signals::{
    ComputeMode, Fabric, Recovery, SelfReport, Signals, Slowdown, Subject, Xid,
};
pub use status::{DeviceStatus, Trouble};
pub(crate) use unsaved::Unsaved;
pub use vendor::{Backend, Kind, Vendor};
pub(crate) use xid_history::{Occurrence, XidHistory, XidSource};

pub use link::{Link, LinkLabel};
pub use topology::{FabricClique, Locality, Topology};
