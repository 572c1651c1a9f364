//! Live readings from NVML.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::ffi::{Handle, LONGEST_RECORD_WORDS, MemoryInfo, ProcessList};
use super::status::Status;
use crate::Error;
use crate::model::Sample;
use crate::platforms::common::sensor::{Holder, PidSpace, Reading, Sensor, Usage};
use crate::platforms::nvidia::facts;
use crate::system::{Pass, lock};
use crate::text::version_numbers;

const USUAL_PROCESSES: usize = 64;
const MOST_PROCESSES: usize = 16384;

/// The driver's ring of load samples holds 100, and it refuses a smaller buffer.
const LOAD_SAMPLES: usize = 256;

/// The highest pid of Linux. Those of Windows are not bounded.
const HIGHEST_PID: u32 = if cfg!(windows) { u32::MAX - 1 } else { 1 << 22 };

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Whole,
    /// It has the sensors, and its instances have the processes.
    MigBoard,
    MigInstance,
}

/// How this driver writes its process lists.
#[derive(Clone, Copy)]
pub(super) struct ProcessFormat {
    pid_space: PidSpace,
    v3_record_words: usize,
}

impl ProcessFormat {
    pub fn of(pid_space: PidSpace, driver_version: Option<&str>) -> Self {
        // Drivers 535.43 to 535.86 added a field without a new symbol.
        let long_records = matches!(
            version_numbers(driver_version.unwrap_or_default())[..],
            [535, 43..=86, ..]
        );
        Self {
            pid_space,
            v3_record_words: if long_records { 4 } else { 3 },
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Call {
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
}

/// What earlier calls taught us about one GPU. It outlasts a handle.
pub(super) struct Knowledge {
    role: Role,
    process_format: ProcessFormat,
    /// The calls that are not supported, and so are not made again.
    unsupported: Mutex<BTreeSet<Call>>,
    process_capacity: AtomicUsize,
    newest_load_sample: AtomicU64,
}

pub(super) struct Gpu {
    pub handle: Handle,
    pub knowledge: Arc<Knowledge>,
}

impl Gpu {
    pub fn new(handle: Handle, role: Role, process_format: ProcessFormat) -> Self {
        let knowledge = Knowledge {
            role,
            process_format,
            unsupported: Mutex::default(),
            process_capacity: USUAL_PROCESSES.into(),
            newest_load_sample: 0.into(),
        };
        Self {
            handle,
            knowledge: Arc::new(knowledge),
        }
    }

    pub fn total_bytes(&self) -> Option<u64> {
        self.memory_info().ok().map(|info| info.total_bytes)
    }

    fn ask<T>(
        &self,
        call: Call,
        ask: impl FnOnce(&Handle) -> Result<T, Status>,
    ) -> Result<T, Status> {
        if lock(&self.knowledge.unsupported).contains(&call) {
            return Err(Status::NOT_SUPPORTED);
        }
        let answer = ask(&self.handle);
        if let Err(status) = answer
            && status.is_unsupported()
        {
            lock(&self.knowledge.unsupported).insert(call);
        }
        answer
    }

    fn memory_info(&self) -> Result<MemoryInfo, Status> {
        or_older(self.ask(Call::MemoryV2, Handle::memory_v2), || {
            self.ask(Call::MemoryV1, Handle::memory_v1)
        })
    }

    fn read_sensors(&self, sample: &mut Sample) -> Result<(), Error> {
        let gauge = |call, ask: fn(&Handle) -> Result<u32, Status>| {
            Ok::<_, Error>(value(self.ask(call, ask))?.map(f64::from))
        };
        let temperature = or_older(
            self.ask(Call::TemperatureVersioned, Handle::temperature_versioned),
            || self.ask(Call::Temperature, Handle::temperature),
        );
        sample.temperature_celsius = value(temperature)?;
        sample.utilization_percent = gauge(Call::Utilization, Handle::utilization_percent)?;
        sample.power_watts = gauge(Call::Power, Handle::power_milliwatts)?.map(|milli| milli / 1e3);
        sample.power_limit_watts =
            gauge(Call::PowerLimit, Handle::power_limit_milliwatts)?.map(|milli| milli / 1e3);
        sample.energy_joules = value(self.ask(Call::Energy, Handle::energy_millijoules))?
            .map(|milli| milli as f64 / 1e3);
        sample.core_clock_mhz = gauge(Call::CoreClock, Handle::core_clock_mhz)?;
        sample.memory_clock_mhz = gauge(Call::MemoryClock, Handle::memory_clock_mhz)?;
        sample.fan_percent = gauge(Call::Fan, Handle::fan_percent)?;
        let reasons = or_older(self.ask(Call::ClockEvents, Handle::clock_events), || {
            self.ask(Call::ThrottleReasons, Handle::throttle_reasons)
        });
        sample.throttle_reasons = value(reasons)?.map(facts::throttle_reasons);
        sample.ecc_corrected_errors = value(self.ask(Call::EccCorrected, Handle::ecc_corrected))?;
        sample.ecc_uncorrected_errors =
            value(self.ask(Call::EccUncorrected, Handle::ecc_uncorrected))?;
        Ok(())
    }

    fn holders(&self) -> Option<Vec<Holder>> {
        let mut words =
            vec![0; self.knowledge.process_capacity.load(Relaxed) * LONGEST_RECORD_WORDS];
        let mut list = |list, [v3, v2, v1]: [Call; 3]| {
            let mut ask =
                |call, version| self.ask(call, |_| self.process_list(list, version, &mut words));
            or_older(or_older(ask(v3, 3), || ask(v2, 2)), || ask(v1, 1))
        };
        let compute = list(
            ProcessList::Compute,
            [Call::ComputeV3, Call::ComputeV2, Call::ComputeV1],
        );
        let graphics = list(
            ProcessList::Graphics,
            [Call::GraphicsV3, Call::GraphicsV2, Call::GraphicsV1],
        );
        let mut holders = compute.ok()?;
        holders.extend(graphics.unwrap_or_default());
        // A process in both lists has the same memory in both.
        holders.sort_by_key(|holder| holder.process.pid);
        holders.dedup_by_key(|holder| holder.process.pid);
        if !holders.is_empty() && self.knowledge.role == Role::Whole {
            self.add_loads(&mut holders);
        }
        if cfg!(windows) {
            for process in holders.iter_mut().map(|holder| &mut holder.process) {
                process.command = self
                    .handle
                    .process_path(process.pid)
                    .ok()
                    .as_deref()
                    .and_then(crate::text::program_name);
            }
        }
        Some(holders)
    }

    fn process_list(
        &self,
        list: ProcessList,
        version: u8,
        words: &mut Vec<u64>,
    ) -> Result<Vec<Holder>, Status> {
        let mut count = 0;
        let mut outcome = self.handle.processes(list, version, words, &mut count);
        if outcome == Err(Status::INSUFFICIENT_SIZE) {
            // Processes may start between the two calls.
            let capacity = (count as usize)
                .saturating_mul(2)
                .clamp(USUAL_PROCESSES, MOST_PROCESSES);
            self.knowledge.process_capacity.fetch_max(capacity, Relaxed);
            words.resize(capacity * LONGEST_RECORD_WORDS, 0);
            outcome = self.handle.processes(list, version, words, &mut count);
        }
        outcome?;
        let process_format = self.knowledge.process_format;
        let record_words = match version {
            3 => process_format.v3_record_words,
            2 => 3,
            _ => 2,
        };
        let records = words.chunks_exact(record_words).take(count as usize);
        // The pid is the low half of the first word on every little-endian machine, and NVML runs on no other.
        let holders = records.map(|record| {
            Holder::new(
                record[0] as u32,
                process_format.pid_space,
                Some(record[1]).filter(|&bytes| bytes != u64::MAX),
            )
        });
        Ok(holders
            .filter(|holder| (1..=HIGHEST_PID).contains(&holder.process.pid))
            .collect())
    }

    /// The driver has samples only of processes that did some work, so the others are at zero.
    fn add_loads(&self, holders: &mut [Holder]) {
        let newest = &self.knowledge.newest_load_sample;
        let capacity = LOAD_SAMPLES.max(holders.len() * 2);
        let Ok(samples) = self.ask(Call::ProcessLoads, |handle| {
            handle.process_loads(newest.load(Relaxed), capacity)
        }) else {
            return;
        };
        newest.fetch_max(
            samples
                .iter()
                .map(|sample| sample.timeStamp)
                .max()
                .unwrap_or(0),
            Relaxed,
        );
        for process in holders.iter_mut().map(|holder| &mut holder.process) {
            let latest = samples
                .iter()
                .filter(|sample| sample.pid == process.pid)
                .max_by_key(|sample| sample.timeStamp);
            process.utilization_percent = Some(latest.map_or(0.0, |sample| sample.smUtil.into()))
                .filter(|&percent| percent <= 100.0);
        }
    }
}

fn or_older<T>(
    newer: Result<T, Status>,
    older: impl FnOnce() -> Result<T, Status>,
) -> Result<T, Status> {
    newer.or_else(|status| {
        if status.is_unsupported() {
            older()
        } else {
            Err(status)
        }
    })
}

/// A failed call costs its value, unless it says that the GPU is gone.
fn value<T>(answer: Result<T, Status>) -> Result<Option<T>, Error> {
    answer
        .map(Some)
        .or_else(|status| status.fault().map_or(Ok(None), Err))
}

impl Sensor for Gpu {
    fn memory(&self, _pass: &Pass) -> Result<Usage, Error> {
        match self.memory_info() {
            Err(Status::INVALID_ARGUMENT | Status::NOT_FOUND)
                if self.knowledge.role == Role::MigInstance =>
            {
                Err(Error::unavailable("this MIG instance no longer exists"))
            }
            answer => Ok(value(answer)?.map_or_else(Usage::default, |info| info.usage)),
        }
    }

    fn read(&self, pass: &Pass) -> Result<Reading, Error> {
        let role = self.knowledge.role;
        let mut reading = Reading::new(self.memory(pass)?);
        if role != Role::MigInstance {
            self.read_sensors(&mut reading.sample)?;
        }
        reading.holders = (pass.processes && role != Role::MigBoard)
            .then(|| self.holders())
            .flatten();
        Ok(reading)
    }
}
