//! Live readings from NVML.

use std::sync::Arc;

use super::ffi::{Handle, MemoryInfo};
use super::processes::{ProcessFormat, Processes};
use super::status::Status;
use super::supported::{Call, Supported, or_older};
use crate::Error;
use crate::model::Sample;
use crate::platforms::common::sensor::{Reading, Sensor, Usage};
use crate::platforms::nvidia::facts::{self, Tally};
use crate::system::Pass;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Whole,
    /// It has the sensors, and its instances have the processes.
    MigBoard,
    MigInstance,
}

/// What earlier calls taught us about one GPU. It outlasts a handle.
pub(super) struct Knowledge {
    role: Role,
    supported: Supported,
    processes: Processes,
}

pub(super) struct Gpu {
    pub handle: Handle,
    pub knowledge: Arc<Knowledge>,
}

impl Gpu {
    pub fn new(handle: Handle, role: Role, process_format: ProcessFormat) -> Self {
        let knowledge = Knowledge {
            role,
            supported: Supported::default(),
            processes: Processes::new(process_format),
        };
        Self {
            handle,
            knowledge: Arc::new(knowledge),
        }
    }

    pub fn total_bytes(&self) -> Option<u64> {
        self.memory_info().ok().map(|info| info.total_bytes)
    }

    fn ask<T>(&self, call: Call, ask: fn(&Handle) -> Result<T, Status>) -> Result<T, Status> {
        self.knowledge.supported.ask(call, || ask(&self.handle))
    }

    fn memory_info(&self) -> Result<MemoryInfo, Status> {
        or_older(self.ask(Call::MemoryV2, Handle::memory_v2), || {
            self.ask(Call::MemoryV1, Handle::memory_v1)
        })
    }

    fn temperature(&self) -> Result<f64, Status> {
        let newer = self.ask(Call::TemperatureVersioned, Handle::temperature_versioned);
        or_older(newer, || self.ask(Call::Temperature, Handle::temperature))
    }

    fn throttle_mask(&self) -> Result<u64, Status> {
        let newer = self.ask(Call::ClockEvents, Handle::clock_events);
        or_older(newer, || {
            self.ask(Call::ThrottleReasons, Handle::throttle_reasons)
        })
    }

    fn read_sensors(&self, sample: &mut Sample) -> Result<(), Error> {
        let mut answers = Answers::default();
        let mut gauge = |call, ask: fn(&Handle) -> Result<u32, Status>, divisor: f64| {
            let value = answers.value(self.ask(call, ask))?;
            Ok::<_, Error>(value.map(|value| f64::from(value) / divisor))
        };
        sample.utilization_percent = gauge(Call::Utilization, Handle::utilization_percent, 1.0)?;
        sample.power_watts = gauge(Call::Power, Handle::power_milliwatts, 1e3)?;
        sample.power_limit_watts = gauge(Call::PowerLimit, Handle::power_limit_milliwatts, 1e3)?;
        sample.core_clock_mhz = gauge(Call::CoreClock, Handle::core_clock_mhz, 1.0)?;
        sample.memory_clock_mhz = gauge(Call::MemoryClock, Handle::memory_clock_mhz, 1.0)?;
        sample.fan_percent = gauge(Call::Fan, Handle::fan_percent, 1.0)?;
        sample.temperature_celsius = answers.value(self.temperature())?;
        let millijoules = answers.value(self.ask(Call::Energy, Handle::energy_millijoules))?;
        sample.energy_joules = millijoules.map(|millijoules| millijoules as f64 / 1e3);
        sample.throttle_reasons = answers
            .value(self.throttle_mask())?
            .map(facts::throttle_reasons);
        sample.ecc_corrected_errors =
            answers.value(self.ask(Call::EccCorrected, Handle::ecc_corrected))?;
        sample.ecc_uncorrected_errors =
            answers.value(self.ask(Call::EccUncorrected, Handle::ecc_uncorrected))?;
        match answers.last_failure {
            Some(status) if answers.tally.is_dead() => {
                Err(facts::readings_fail(&status.to_string()))
            }
            _ => Ok(()),
        }
    }
}

/// How the calls of one reading went.
#[derive(Default)]
struct Answers {
    tally: Tally,
    last_failure: Option<Status>,
}

impl Answers {
    /// A failed call costs its value, unless it says that the GPU is gone.
    fn value<T>(&mut self, answer: Result<T, Status>) -> Result<Option<T>, Error> {
        match answer {
            Ok(value) => {
                self.tally.answered += 1;
                Ok(Some(value))
            }
            Err(status) if status.is_unsupported() || status == Status::NO_PERMISSION => Ok(None),
            Err(status) => {
                self.tally.failed += 1;
                self.last_failure = Some(status);
                status.fault().map_or(Ok(None), Err)
            }
        }
    }
}

impl Sensor for Gpu {
    fn memory(&self, _pass: &Pass) -> Result<Usage, Error> {
        let mut answers = Answers::default();
        let info = answers.value(self.memory_info())?;
        match answers.last_failure {
            Some(status) if self.knowledge.role == Role::MigInstance => {
                Err(instance_failure(status))
            }
            _ => Ok(info.map(|info| info.usage).unwrap_or_default()),
        }
    }

    fn read(&self, pass: &Pass) -> Result<Reading, Error> {
        let Knowledge {
            role,
            supported,
            processes,
        } = &*self.knowledge;
        let mut reading = Reading::new(self.memory(pass)?);
        if *role != Role::MigInstance {
            self.read_sensors(&mut reading.sample)?;
        }
        if pass.processes && *role != Role::MigBoard {
            reading.holders = processes.list(&self.handle, supported);
        }
        if let Some(holders) = &mut reading.holders
            && !holders.is_empty()
            && *role == Role::Whole
        {
            processes.add_loads(&self.handle, supported, holders, pass.now());
        }
        Ok(reading)
    }
}

/// Memory is a MIG instance's only reading, so without it nothing shows that the instance works.
fn instance_failure(status: Status) -> Error {
    match status {
        Status::INVALID_ARGUMENT | Status::NOT_FOUND => {
            Error::unavailable("this MIG instance no longer exists")
        }
        _ => facts::readings_fail(&status.to_string()),
    }
}
