//! The slow-moving signals of a GPU's health. A call that fails costs only its own.

use std::cell::Cell;
use std::sync::OnceLock;

use super::ffi::{FabricRecord, Field, Handle};
use super::status::Status;
use super::supported::{Call, Supported, or_older};
use crate::model::{ComputeMode, Fabric, Recovery, Sample, Signals};
use crate::platforms::common::checkup::Checkup;
use crate::platforms::nvidia::facts::RETIRED_PAGE_LIMIT;

/// The ids of nvml.h. Those from 251 on differ between its versions.
pub(super) mod field {
    pub const RETIRED_SINGLE_BIT: u32 = 29;
    pub const RETIRED_DOUBLE_BIT: u32 = 30;
    pub const RETIREMENT_PENDING: u32 = 31;
    pub const NVLINKS: u32 = 91;
    pub const PCIE_REPLAYS: u32 = 94;
    pub const REMAPPED_CORRECTED: u32 = 142;
    pub const REMAPPED_UNCORRECTED: u32 = 143;
    pub const REMAP_PENDING: u32 = 144;
    pub const REMAP_FAILED: u32 = 145;
    pub const NVLINKS_TO_SWITCHES: u32 = 147;
    pub const NVLINK_STATE: u32 = 165;
    pub const RESET_REQUIRED: u32 = 226;
    pub const DRAIN_AND_RESET: u32 = 227;
    pub const RECOVERY_ACTION: u32 = 230;

    pub const OF_THE_GPU: [u32; 12] = [
        RETIRED_SINGLE_BIT,
        RETIRED_DOUBLE_BIT,
        RETIREMENT_PENDING,
        NVLINKS,
        PCIE_REPLAYS,
        REMAPPED_CORRECTED,
        REMAPPED_UNCORRECTED,
        REMAP_PENDING,
        REMAP_FAILED,
        RESET_REQUIRED,
        DRAIN_AND_RESET,
        RECOVERY_ACTION,
    ];
}

/// More than any GPU has, in case a driver answers nonsense.
const MOST_NVLINKS: u64 = 128;

/// What the link could do at best, which is asked once.
#[derive(Default)]
pub(super) struct PcieMaxima {
    width: OnceLock<u32>,
    generation: OnceLock<u32>,
}

pub(super) struct Examiner<'a> {
    pub handle: &'a Handle,
    pub supported: &'a Supported,
    pub maxima: &'a PcieMaxima,
    pub mig_enabled: bool,
    /// The code of a call that said that the whole GPU is gone.
    pub fault: Cell<Option<Status>>,
}

/// The answers to [`field::OF_THE_GPU`].
struct Fields(Vec<Option<u64>>);

impl Fields {
    fn number(&self, id: u32) -> Option<u64> {
        let position = field::OF_THE_GPU.iter().position(|asked| *asked == id)?;
        *self.0.get(position)?
    }

    fn flag(&self, id: u32) -> Option<bool> {
        Some(self.number(id)? != 0)
    }

    fn retired_pages(&self) -> Option<u64> {
        self.number(field::RETIRED_SINGLE_BIT)?
            .checked_add(self.number(field::RETIRED_DOUBLE_BIT)?)
    }

    fn recovery(&self) -> Option<Recovery> {
        Some(match self.number(field::RECOVERY_ACTION) {
            Some(0) => Recovery::NotNeeded,
            Some(1) => Recovery::Reset,
            Some(2 | 7) => Recovery::Reboot,
            Some(3) => Recovery::DrainPeers,
            Some(4) => Recovery::DrainAndReset,
            Some(5) => Recovery::Other("its IMEX domain to be recovered".to_owned()),
            Some(6) => Recovery::Other("a reset of its PCIe bus".to_owned()),
            Some(action) => Recovery::Other(format!("recovery action {action}")),
            // An older driver's flags cover only memory errors, so their absence clears nothing.
            None if self.flag(field::RESET_REQUIRED) == Some(true) => Recovery::Reset,
            None if self.flag(field::DRAIN_AND_RESET) == Some(true) => Recovery::DrainAndReset,
            None => return None,
        })
    }
}

impl Examiner<'_> {
    /// `load_percent` is the GPU's just now. What cannot be read this time stays as it was `before`.
    pub fn examine(&self, load_percent: Option<f64>, before: Option<Checkup>) -> Checkup {
        let answer = self.fields(&field::OF_THE_GPU.map(|id| Field { id, scope: 0 }));
        let is_incomplete = answer.as_ref().is_err_and(|status| status.is_failure());
        let fields = Fields(answer.unwrap_or_default());
        let mut sample = Sample {
            remapped_rows_corrected: fields.number(field::REMAPPED_CORRECTED),
            remapped_rows_uncorrected: fields.number(field::REMAPPED_UNCORRECTED),
            row_remap_pending: fields.flag(field::REMAP_PENDING),
            row_remap_failed: fields.flag(field::REMAP_FAILED),
            retired_pages: fields.retired_pages(),
            pcie_width: self.ask(Call::PcieWidth, Handle::pcie_width).ok(),
            pcie_generation: self.ask(Call::PcieGeneration, Handle::pcie_generation).ok(),
            pcie_max_width: self.ask_once(
                &self.maxima.width,
                Call::PcieMaxWidth,
                Handle::pcie_max_width,
            ),
            pcie_max_generation: self.ask_once(
                &self.maxima.generation,
                Call::PcieMaxGeneration,
                Handle::pcie_max_generation,
            ),
            pcie_replays: fields.number(field::PCIE_REPLAYS),
            nvlinks_up: self.nvlinks_up(fields.number(field::NVLINKS)),
            licensed: self.ask(Call::Licence, Handle::is_licensed).ok(),
            ..Sample::default()
        };
        let mut signals = Signals {
            is_incomplete,
            recovery: fields.recovery(),
            repair_pending: fields.flag(field::RETIREMENT_PENDING) == Some(true)
                || self.ask(Call::Repair, Handle::is_repair_pending) == Ok(true),
            retired_page_limit: Some(RETIRED_PAGE_LIMIT),
            fabric: self.fabric(),
            compute_mode: self.compute_mode(),
            ..Signals::default()
        };
        signals.pcie.load_percent = load_percent;
        if is_incomplete && let Some(before) = before {
            sample.fill_from(&before.sample);
            signals.recovery = before.signals.recovery;
        }
        Checkup { sample, signals }
    }

    fn ask<T>(
        &self,
        call: Call,
        ask: impl FnOnce(&Handle) -> Result<T, Status>,
    ) -> Result<T, Status> {
        let answer = self.supported.ask(call, || ask(self.handle));
        if let Err(status) = answer
            && status.fault().is_some()
        {
            self.fault.set(Some(status));
        }
        answer
    }

    fn ask_once(
        &self,
        known: &OnceLock<u32>,
        call: Call,
        ask: fn(&Handle) -> Result<u32, Status>,
    ) -> Option<u32> {
        if known.get().is_none() {
            let _ = known.set(self.ask(call, ask).ok()?);
        }
        known.get().copied()
    }

    fn fields(&self, fields: &[Field]) -> Result<Vec<Option<u64>>, Status> {
        self.ask(Call::Fields, |handle| handle.fields(fields))
    }

    fn nvlinks_up(&self, links: Option<u64>) -> Option<u32> {
        const DOWN: u64 = 0;
        let links = links?.min(MOST_NVLINKS) as u32;
        // MIG mode turns the links off.
        if links == 0 || self.mig_enabled {
            return None;
        }
        let fields: Vec<Field> = (0..links)
            .map(|scope| Field {
                id: field::NVLINK_STATE,
                scope,
            })
            .collect();
        let states: Vec<u64> = self.fields(&fields).ok()?.into_iter().flatten().collect();
        if states.is_empty() {
            return None;
        }
        Some(states.iter().filter(|&&state| state != DOWN).count() as u32)
    }

    fn compute_mode(&self) -> Option<ComputeMode> {
        match self.ask(Call::ComputeMode, Handle::compute_mode).ok()? {
            0 => Some(ComputeMode::Shared),
            1 | 3 => Some(ComputeMode::Exclusive),
            2 => Some(ComputeMode::Prohibited),
            _ => None,
        }
    }

    fn fabric(&self) -> Option<Fabric> {
        let mut record = self.ask(Call::FabricV3, Handle::fabric_v3);
        record = or_older(record, || self.ask(Call::FabricV2, Handle::fabric_v2));
        record = or_older(record, || self.ask(Call::FabricV1, Handle::fabric_v1));
        fabric_of(&record.ok()?)
    }
}

fn fabric_of(record: &FabricRecord) -> Option<Fabric> {
    // Each condition has two bits, in which 1 is true and 2 is false.
    let has_lost_bandwidth = record.health_bits & 3 == 1;
    let has_bad_route = (record.health_bits >> 4) & 3 == 1;
    Some(match record.state {
        1 | 2 => Fabric::Joining,
        3 if record.status != 0 => Fabric::Refused(Status(record.status).to_string()),
        3 if record.summary == 2 || has_bad_route => Fabric::Unhealthy,
        3 if record.summary == 3 || has_lost_bandwidth => Fabric::Limited,
        3 => Fabric::Healthy,
        _ => return None,
    })
}
