//! The slow-moving signals of health, through `nvidia-smi`.
//!
//! Its `-q` report has nearly all in one run, whatever the driver's age. The CSV query, which a
//! single unknown field fails, is asked only for the sections that the report lacks.

use std::collections::BTreeMap;
use std::sync::Arc;

use log::debug;

use super::query::{GpuRow, Smi, known, optional};
use super::report::{Block, FullReport};
use crate::model::{ComputeMode, Fabric, PciAddress, Recovery, Sample, Signals};
use crate::platforms::common::checkup::Checkup;
use crate::platforms::nvidia::facts::RETIRED_PAGE_LIMIT;
use crate::system::Pass;

/// Where one signal is to be had.
#[derive(Clone, Copy)]
struct Signal {
    /// Its headings in the report, and then its key.
    path: &'static [&'static str],
    field: Option<&'static str>,
}

const fn both(path: &'static [&'static str], field: &'static str) -> Signal {
    Signal {
        path,
        field: Some(field),
    }
}

const fn reported(path: &'static [&'static str]) -> Signal {
    Signal { path, field: None }
}

const RECOVERY: Signal = both(&["GPU Recovery Action"], "gpu_recovery_action");
const RESET_REQUIRED: Signal = reported(&["GPU Reset Status", "Reset Required"]);
const DRAIN_AND_RESET: Signal = reported(&["GPU Reset Status", "Drain and Reset Recommended"]);
const COMPUTE_MODE: Signal = both(&["Compute Mode"], "compute_mode");
const REMAPPED_CORRECTED: Signal = both(
    &["Remapped Rows", "Correctable Error"],
    "remapped_rows.correctable",
);
const REMAPPED_UNCORRECTED: Signal = both(
    &["Remapped Rows", "Uncorrectable Error"],
    "remapped_rows.uncorrectable",
);
const REMAP_PENDING: Signal = both(&["Remapped Rows", "Pending"], "remapped_rows.pending");
const REMAP_FAILED: Signal = both(
    &["Remapped Rows", "Remapping Failure Occurred"],
    "remapped_rows.failure",
);
const RETIRED_SINGLE_BIT: Signal = both(
    &["Retired Pages", "Single Bit ECC"],
    "retired_pages.single_bit_ecc.count",
);
const RETIRED_DOUBLE_BIT: Signal = both(
    &["Retired Pages", "Double Bit ECC"],
    "retired_pages.double_bit.count",
);
const RETIREMENT_PENDING: Signal = both(
    &["Retired Pages", "Pending Page Blacklist"],
    "retired_pages.pending",
);
const CHANNEL_REPAIR: Signal = reported(&["Channel Repair Pending"]);
const CORE_REPAIR: Signal = reported(&["TPC Repair Pending"]);
const WIDTH: Signal = both(&["Link Width", "Current"], "pcie.link.width.current");
const MAX_WIDTH: Signal = both(&["Link Width", "Max"], "pcie.link.width.max");
const GENERATION: Signal = both(&["PCIe Generation", "Current"], "pcie.link.gen.current");
const MAX_GENERATION: Signal = both(&["PCIe Generation", "Max"], "pcie.link.gen.max");
const LOAD: Signal = both(&["Utilization", "GPU"], "utilization.gpu");
const REPLAYS: Signal = reported(&["Replays Since Reset"]);
const FABRIC_STATE: Signal = both(&["Fabric", "State"], "fabric.state");
const FABRIC_STATUS: Signal = both(&["Fabric", "Status"], "fabric.status");
const FABRIC_SUMMARY: Signal = both(&["Fabric", "Summary"], "fabric.health.summary");
const FABRIC_BANDWIDTH: Signal = both(&["Fabric", "Bandwidth"], "fabric.health.bandwidth");
const FABRIC_BAD_ROUTE: Signal = both(
    &["Fabric", "Route Unhealthy"],
    "fabric.health.route_unhealthy",
);
const LICENCE: Signal = reported(&["License Status"]);

const QUERIED: &[Signal] = &[
    RECOVERY,
    COMPUTE_MODE,
    REMAPPED_CORRECTED,
    REMAPPED_UNCORRECTED,
    REMAP_PENDING,
    REMAP_FAILED,
    RETIRED_SINGLE_BIT,
    RETIRED_DOUBLE_BIT,
    RETIREMENT_PENDING,
    WIDTH,
    MAX_WIDTH,
    GENERATION,
    MAX_GENERATION,
    LOAD,
    FABRIC_STATE,
    FABRIC_STATUS,
    FABRIC_SUMMARY,
    FABRIC_BANDWIDTH,
    FABRIC_BAD_ROUTE,
];

/// What the tool said of all GPUs.
pub(super) struct Answers {
    report: Arc<FullReport>,
    rows: Vec<GpuRow>,
    /// By the GPU's index.
    nvlinks_up: BTreeMap<u32, u32>,
}

impl Answers {
    /// NVLinks are judged against a sibling's, so a lone GPU is spared that run.
    pub fn ask(pass: &Pass, smi: &Smi, has_siblings: bool) -> Self {
        let report = smi.report(pass);
        let mut fields = Vec::new();
        for signal in QUERIED {
            if !report.has_section(signal.path[0]) {
                fields.extend(signal.field);
            }
        }
        let mut rows = Vec::new();
        if !fields.is_empty() {
            fields.insert(0, "pci.bus_id");
            rows = optional(pass, smi.query_gpus(pass, &fields)).unwrap_or_default();
        }
        let mut links = String::new();
        if has_siblings {
            links = optional(pass, smi.tool.stdout(pass, &["nvlink", "-s"])).unwrap_or_default();
        }
        Self {
            report,
            rows,
            nvlinks_up: nvlinks_up(&links),
        }
    }

    pub fn checkup_of(&self, address: PciAddress) -> Checkup {
        let gpu = Gpu {
            block: self.report.gpu_block(address),
            row: self.rows.iter().find(|row| row.address == Some(address)),
        };
        gpu.checkup()
    }

    pub fn nvlinks_up(&self, index: u32) -> Option<u32> {
        self.nvlinks_up.get(&index).copied()
    }
}

struct Gpu<'a> {
    block: Option<Block<'a>>,
    row: Option<&'a GpuRow>,
}

impl Gpu<'_> {
    fn text(&self, signal: Signal) -> Option<&str> {
        if let Some(value) = self.block.and_then(|block| block.at(signal.path)) {
            return known(value);
        }
        let field = signal.field?;
        let cell = self.row?.get(field)?;
        // Driver 535 starts a cell of the fabric with its own name, as in `state  Completed`.
        let name = field.rsplit('.').next()?;
        known(cell.strip_prefix(name).unwrap_or(cell))
    }

    /// The report writes a unit, as in `16x`.
    fn number<T: std::str::FromStr>(&self, signal: Signal) -> Option<T> {
        let value = self.text(signal)?;
        let (number, _unit) = crate::text::number_and_unit(value);
        number
            .parse()
            .inspect_err(|_| {
                debug!(
                    "nvidia-smi gave {:?} for {:?}",
                    crate::text::excerpt(value),
                    signal.path
                )
            })
            .ok()
    }

    fn flag(&self, signal: Signal) -> Option<bool> {
        match self.text(signal)? {
            "Yes" | "True" | "1" => Some(true),
            "No" | "False" | "0" => Some(false),
            _ => None,
        }
    }

    fn is_set(&self, signal: Signal) -> bool {
        self.flag(signal) == Some(true)
    }

    fn checkup(&self) -> Checkup {
        let sample = Sample {
            remapped_rows_corrected: self.number(REMAPPED_CORRECTED),
            remapped_rows_uncorrected: self.number(REMAPPED_UNCORRECTED),
            row_remap_pending: self.flag(REMAP_PENDING),
            row_remap_failed: self.flag(REMAP_FAILED),
            retired_pages: self.retired_pages(),
            pcie_width: self.number(WIDTH),
            pcie_max_width: self.number(MAX_WIDTH),
            pcie_generation: self.number(GENERATION),
            pcie_max_generation: self.number(MAX_GENERATION),
            pcie_replays: self.number(REPLAYS),
            licensed: self.is_licensed(),
            ..Sample::default()
        };
        let mut signals = Signals {
            recovery: self.recovery(),
            repair_pending: self.is_set(RETIREMENT_PENDING)
                || self.is_set(CHANNEL_REPAIR)
                || self.is_set(CORE_REPAIR),
            retired_page_limit: Some(RETIRED_PAGE_LIMIT),
            fabric: self.fabric(),
            compute_mode: self.compute_mode(),
            ..Signals::default()
        };
        signals.pcie.load_percent = self.number(LOAD);
        Checkup { sample, signals }
    }

    fn retired_pages(&self) -> Option<u64> {
        self.number::<u64>(RETIRED_SINGLE_BIT)?
            .checked_add(self.number(RETIRED_DOUBLE_BIT)?)
    }

    /// It can be `Licensed (Expiry: ...)` or `Unlicensed (Restricted)`.
    fn is_licensed(&self) -> Option<bool> {
        match self.text(LICENCE)?.split(' ').next()? {
            "Licensed" => Some(true),
            "Unlicensed" => Some(false),
            _ => None,
        }
    }

    fn recovery(&self) -> Option<Recovery> {
        Some(match self.text(RECOVERY) {
            Some("None") => Recovery::NotNeeded,
            Some("Reset") => Recovery::Reset,
            Some("Reboot") => Recovery::Reboot,
            Some("Drain P2P") => Recovery::DrainPeers,
            Some("Drain and Reset") => Recovery::DrainAndReset,
            Some(action) => Recovery::Other(format!("{:?}", crate::text::excerpt(action))),
            None if self.is_set(RESET_REQUIRED) => Recovery::Reset,
            None if self.is_set(DRAIN_AND_RESET) => Recovery::DrainAndReset,
            None => return None,
        })
    }

    fn compute_mode(&self) -> Option<ComputeMode> {
        match self.text(COMPUTE_MODE)? {
            "Default" => Some(ComputeMode::Shared),
            "Exclusive_Process" | "Exclusive_Thread" => Some(ComputeMode::Exclusive),
            "Prohibited" => Some(ComputeMode::Prohibited),
            _ => None,
        }
    }

    fn fabric(&self) -> Option<Fabric> {
        match self.text(FABRIC_STATE)? {
            "Not Started" | "In Progress" => return Some(Fabric::Joining),
            "Completed" => {}
            _ => return None,
        }
        if let Some(status) = self.text(FABRIC_STATUS)
            && status != "Success"
        {
            return Some(Fabric::Refused(crate::text::excerpt(status)));
        }
        let summary = self.text(FABRIC_SUMMARY);
        Some(
            if summary == Some("Unhealthy") || self.is_set(FABRIC_BAD_ROUTE) {
                Fabric::Unhealthy
            } else if summary == Some("Limited Capacity")
                || self.text(FABRIC_BANDWIDTH) == Some("Degraded")
            {
                Fabric::Limited
            } else {
                Fabric::Healthy
            },
        )
    }
}

/// Reads the lines `Link 0: 26.562 GB/s` and `Link 1: <inactive>` under each `GPU 0: ...`.
pub(super) fn nvlinks_up(status: &str) -> BTreeMap<u32, u32> {
    let mut counts = BTreeMap::new();
    let mut gpu = None;
    for (key, value) in crate::text::pairs(status, ':') {
        if let Some(index) = key.strip_prefix("GPU ") {
            gpu = index.parse().ok();
        } else if let Some(gpu) = gpu {
            if key.starts_with("Link ") {
                *counts.entry(gpu).or_default() += u32::from(!value.contains("inactive"));
            } else if value.contains("all links are inActive") {
                counts.insert(gpu, 0);
            }
        }
    }
    counts
}

#[cfg(any(test, fuzzing))]
pub(super) fn parse_as_everything(text: &str) {
    nvlinks_up(text);
    Gpu {
        block: Some(Block(text)),
        row: None,
    }
    .checkup();
}
