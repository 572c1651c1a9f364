//! Which of NVML's calls a GPU and its driver support, so that the others are made only once.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::status::Status;
use crate::system::lock;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Call {
    MemoryV2,
    MemoryV1,
    Utilization,
    TemperatureVersioned,
    Temperature,
    Power,
    PowerLimit,
    Energy,
    CoreClock,
    MemoryClock,
    Fan,
    ClockEvents,
    ThrottleReasons,
    EccCorrected,
    EccUncorrected,
    ComputeV3,
    ComputeV2,
    ComputeV1,
    GraphicsV3,
    GraphicsV2,
    GraphicsV1,
    ProcessLoads,
    Fields,
    ComputeMode,
    PcieWidth,
    PcieMaxWidth,
    PcieGeneration,
    PcieMaxGeneration,
    Repair,
    FabricV3,
    FabricV2,
    FabricV1,
    Licence,
}

#[derive(Default)]
pub(super) struct Supported {
    refused: Mutex<BTreeSet<Call>>,
}

impl Supported {
    pub fn ask<T>(&self, call: Call, ask: impl FnOnce() -> Result<T, Status>) -> Result<T, Status> {
        if lock(&self.refused).contains(&call) {
            return Err(Status::NOT_SUPPORTED);
        }
        let answer = ask();
        if let Err(status) = answer
            && status.is_unsupported()
        {
            lock(&self.refused).insert(call);
        }
        answer
    }
}

/// Tries the `older` form of a call that the driver does not have.
pub(super) fn or_older<T>(
    newer: Result<T, Status>,
    older: impl FnOnce() -> Result<T, Status>,
) -> Result<T, Status> {
    match newer {
        Err(status) if status.is_unsupported() => older(),
        answer => answer,
    }
}
