//! Live readings from `nvidia-smi`. Each query runs once a snapshot, for all GPUs.

use std::sync::Arc;

use super::query::{self, Row, Smi};
use crate::model::{MigInstance, PciAddress, Sample};
use crate::platforms::common::sensor::{Holder, PidSpace, Reading, Sensor, Usage};
use crate::platforms::nvidia::facts;
use crate::system::Pass;
use crate::{Error, host, text};

const OTHER_FIELDS: &[&str] = &[
    "index",
    "pci.bus_id",
    "memory.used",
    "memory.free",
    "enforced.power.limit",
    "ecc.errors.corrected.volatile.total",
    "ecc.errors.uncorrected.volatile.total",
];

/// A dead GPU can still tell the others, but none of these.
const SENSOR_FIELDS: &[&str] = &[
    "utilization.gpu",
    "temperature.gpu",
    "power.draw",
    "clocks.sm",
    "clocks.mem",
    "fan.speed",
    "clocks_throttle_reasons.active",
];

struct LiveRows(Result<Vec<Row>, Error>);
struct ComputeApps(Option<String>);

pub(super) struct GpuSensor {
    pub smi: Arc<Smi>,
    pub index: Option<u32>,
    pub address: Option<PciAddress>,
    pub mig_enabled: bool,
    pub pid_space: PidSpace,
}

impl GpuSensor {
    fn sample(&self, pass: &Pass) -> Result<Sample, Error> {
        let fields = [OTHER_FIELDS, SENSOR_FIELDS].concat();
        let live = pass.once(|| LiveRows(self.smi.query_gpus(pass, &fields)));
        let is_ours = |row: &&Row| {
            if self.address.is_some() {
                row.address == self.address
            } else {
                row.index == self.index
            }
        };
        let row = live.0.as_ref().map_err(Clone::clone)?.iter().find(is_ours);
        let row = row.ok_or_else(|| Error::unavailable("nvidia-smi no longer lists it"))?;
        if let Some(fault) = &row.fault {
            return Err(facts::gpu_lost(fault));
        }
        row.tally(SENSOR_FIELDS).require_alive()?;
        Ok(Sample {
            memory_used_bytes: row.mebibytes("memory.used"),
            memory_available_bytes: row.mebibytes("memory.free"),
            utilization_percent: row.parsed("utilization.gpu"),
            temperature_celsius: row.parsed("temperature.gpu"),
            power_watts: row.parsed("power.draw"),
            power_limit_watts: row.parsed("enforced.power.limit"),
            core_clock_mhz: row.parsed("clocks.sm"),
            memory_clock_mhz: row.parsed("clocks.mem"),
            fan_percent: row.parsed("fan.speed"),
            throttle_reasons: row
                .get("clocks_throttle_reasons.active")
                .and_then(text::hex)
                .map(facts::throttle_reasons),
            ecc_corrected_errors: row.parsed("ecc.errors.corrected.volatile.total"),
            ecc_uncorrected_errors: row.parsed("ecc.errors.uncorrected.volatile.total"),
            ..Sample::default()
        })
    }

    fn holders(&self, pass: &Pass) -> Option<Vec<Holder>> {
        const QUERY: &str = "--query-compute-apps=gpu_bus_id,pid,used_memory,process_name";
        let address = self.address?;
        let apps =
            pass.once(|| ComputeApps(self.smi.tool.stdout(pass, &[QUERY, query::FORMAT]).ok()));
        let mut holders = Vec::new();
        for line in apps.0.as_ref()?.lines() {
            let cells: Vec<&str> = line.splitn(4, ',').map(str::trim).collect();
            let [gpu, pid, mebibytes, path] = cells[..] else {
                continue;
            };
            if gpu.parse() == Ok(address)
                && let Ok(pid) = pid.parse()
            {
                let bytes = mebibytes
                    .parse::<u64>()
                    .ok()
                    .and_then(|size| size.checked_mul(1 << 20));
                holders.push(holder(pass, pid, self.pid_space, bytes, Some(path)));
            }
        }
        Some(Holder::merge(holders))
    }
}

/// The tool looks a pid up in our `/proc`, so its name is wrong wherever ours would be.
fn holder(
    pass: &Pass,
    pid: u32,
    space: PidSpace,
    memory_bytes: Option<u64>,
    path: Option<&str>,
) -> Holder {
    let mut holder = Holder::new(pid, space, memory_bytes);
    if space == PidSpace::Ours || host::shares_host_pids(pass) {
        holder.process.command = path
            .and_then(query::known)
            .and_then(crate::text::program_name);
    }
    holder
}

impl Sensor for GpuSensor {
    fn memory(&self, pass: &Pass) -> Result<Usage, Error> {
        Ok(Reading::from(self.sample(pass)?).usage())
    }

    fn read(&self, pass: &Pass) -> Result<Reading, Error> {
        let mut reading = Reading::from(self.sample(pass)?);
        if pass.processes && !self.mig_enabled {
            reading.holders = self.holders(pass);
        }
        Ok(reading)
    }
}

pub(super) struct InstanceSensor {
    pub smi: Arc<Smi>,
    pub address: PciAddress,
    pub slot: u32,
    pub mig: Option<MigInstance>,
    pub pid_space: PidSpace,
}

impl Sensor for InstanceSensor {
    fn memory(&self, pass: &Pass) -> Result<Usage, Error> {
        let report = self.smi.report(pass);
        let block = report
            .instance(self.address, self.slot)
            .filter(|block| block.mig_instance() == self.mig);
        let block = block
            .ok_or_else(|| Error::unavailable("`nvidia-smi -q` does not show this MIG instance"))?;
        Ok(Usage {
            used: block.memory("Used"),
            available: block.memory("Free"),
        })
    }

    fn read(&self, pass: &Pass) -> Result<Reading, Error> {
        let reading = Reading::new(self.memory(pass)?);
        let report = self.smi.report(pass);
        let holders = report
            .processes(self.address)
            .filter(|block| block.mig_instance() == self.mig)
            .filter_map(|block| {
                let bytes = block.get("Used GPU Memory").and_then(text::bytes);
                Some(holder(
                    pass,
                    block.number("Process ID")?,
                    self.pid_space,
                    bytes,
                    block.get("Name"),
                ))
            });
        Ok(Reading {
            holders: Some(Holder::merge(holders)),
            ..reading
        })
    }
}
