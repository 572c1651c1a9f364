//! Judges a device's health, as a pure function of what its reader gave.
//!
//! Each rule looks at one subject and returns at most one finding. docs/health.md gives the reason
//! for each threshold.

mod clocks;
mod driver;
mod links;
mod memory;
mod notes;
mod xid;

use crate::model::{Finding, FindingKind, Health, HealthVerdict, Recovery, Sample, Signals};

/// From this load a device has surely left its power-saving states.
const BUSY_PERCENT: f64 = 80.0;

/// All that is known of one board.
pub(crate) struct Evidence<'a> {
    pub name: &'a str,
    /// What its driver said, if it has failed.
    pub failure: Option<&'a str>,
    pub sample: &'a Sample,
    pub signals: &'a Signals,
    /// The samples of the machine's boards of the same model, whose links should be alike.
    pub siblings: &'a [&'a Sample],
}

type Rule = fn(&Evidence) -> Option<Finding>;

/// Of two findings of one severity, the earlier one here is shown first.
const RULES: &[Rule] = &[
    driver::failure,
    memory::wear,
    memory::uncorrected_errors,
    memory::failing_blocks,
    driver::recovery,
    links::fabric,
    driver::prohibition,
    clocks::slowdown,
    driver::licence,
    memory::deferred_errors,
    memory::pending_repair,
    links::nvlinks,
    links::pcie_width,
    links::pcie_generation,
    links::pcie_errors,
    driver::self_report,
];

/// `None` where nothing was read that could have shown a fault.
pub(crate) fn judge(evidence: &Evidence) -> Option<Health> {
    if let Some(saved) = &evidence.signals.saved_health {
        return Some(saved.clone());
    }
    let mut findings = Vec::new();
    for rule in RULES {
        findings.extend(rule(evidence));
    }
    findings.extend(xid::findings(evidence));

    let health = Health::new(findings);
    let is_unchecked = evidence.signals.is_incomplete || !evidence.has_any_signal();
    if health.verdict == HealthVerdict::Ok && is_unchecked {
        return None;
    }
    Some(health)
}

impl Evidence<'_> {
    fn has_any_signal(&self) -> bool {
        let Self {
            sample, signals, ..
        } = self;
        sample.throttle_reasons.is_some()
            || sample.ecc_uncorrected_errors.is_some()
            || sample.row_remap_failed.is_some()
            || sample.retired_pages.is_some()
            || sample.pcie_max_width.is_some()
            || sample.pcie_fatal_errors.is_some()
            || signals.recovery.is_some()
            || signals.fabric.is_some()
            || signals.compute_mode.is_some()
            || signals.self_report.is_some()
    }

    /// Whether the driver itself says that the device needs no reset. That outweighs a past error.
    fn is_cleared_by_driver(&self) -> bool {
        self.signals.recovery == Some(Recovery::NotNeeded)
    }
}

fn faulty(kind: FindingKind, message: impl Into<String>, fix: &str) -> Option<Finding> {
    Some(Finding::new(kind, HealthVerdict::Faulty, message).with_fix(fix))
}

fn degraded(kind: FindingKind, message: impl Into<String>, fix: &str) -> Option<Finding> {
    Some(Finding::new(kind, HealthVerdict::Degraded, message).with_fix(fix))
}

/// `1 error` or `4 errors`.
fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
