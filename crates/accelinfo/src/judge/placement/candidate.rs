//! One device, and what speaks against giving it to a job.

use std::cmp::Reverse;

use super::answer::{DeviceMemory, Rejection, RejectionKind, size};
use super::request::{Claim, Request};
use crate::model::{
    Condition, Device, DeviceStatus, Finding, Kind, Note, Snapshot, State, Trouble,
};

#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    /// With its visibility worked out for the job's environment.
    pub device: &'a Device,
    pub status: &'a DeviceStatus,
    pub is_idle: Option<bool>,
    /// Whether it is known to have work that the job did not agree to run beside.
    pub is_in_use: bool,
    pub claim: Option<&'a Claim>,
    /// The words for its condition.
    pub note: Option<&'a Note>,
}

/// Where the words are for why a device is not visible.
pub(super) struct Reasons<'a> {
    pub snapshot: &'a Snapshot,
    /// For the job's environment.
    pub mask_notes: Vec<Note>,
}

/// How well a device suits any job. More is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Room {
    /// Free memory, discounted by up to a half for load. It is 0 for a device that does not tell.
    pub bytes: u64,
    load_percent: Reverse<u64>,
}

impl Candidate<'_> {
    /// What is free, and not promised to another job.
    pub fn available_bytes(&self) -> Option<u64> {
        let free = self.status.memory().available_bytes?;
        let Some(claim) = self.claim else {
            return Some(free);
        };
        let unreserved = match claim.limit_bytes.or(self.device.memory_total_bytes) {
            Some(total) => total.saturating_sub(claim.reserved_bytes),
            None => u64::MAX,
        };
        Some(free.saturating_sub(claim.unallocated_bytes).min(unreserved))
    }

    /// The driver keeps some of a card's memory for itself, and counts that as neither used nor free.
    fn most_ever_free(&self) -> Option<u64> {
        if let Some(limit) = self.claim.and_then(|claim| claim.limit_bytes) {
            return Some(limit);
        }
        let memory = self.status.memory();
        let total = memory.total_bytes?;
        match (memory.used_bytes, memory.available_bytes) {
            (Some(used), Some(free)) if !self.device.is_unified() => {
                Some(total.min(used.saturating_add(free)))
            }
            _ => Some(total),
        }
    }

    pub fn memory(&self) -> DeviceMemory {
        DeviceMemory {
            device: self.device.id,
            available_bytes: self.available_bytes(),
            most_ever_free: self.most_ever_free(),
        }
    }

    pub fn barrier(&self) -> Option<&Rejection> {
        self.claim?.barrier.as_ref()
    }

    pub fn is_busy(&self) -> bool {
        self.is_idle == Some(false) && !self.has_only_shares()
    }

    /// A share goes to such a device first, so that whole devices stay free.
    pub fn has_only_shares(&self) -> bool {
        self.claim.is_some_and(|claim| claim.has_only_shares)
    }

    /// Whether a later job would gladly take it.
    pub fn is_free(&self) -> bool {
        self.is_idle != Some(false) && !self.is_doubtful()
    }

    pub fn is_discrete_gpu(&self) -> bool {
        self.device.kind == Kind::Gpu && !self.device.is_unified()
    }

    /// What is wrong with it, if its health is not ok.
    pub fn health_problem(&self) -> Option<&Finding> {
        self.status.health.as_ref()?.cause()
    }

    /// For a device that cannot work.
    fn rejection_for_fault(&self) -> Rejection {
        let health = self.status.health.as_ref();
        if let Some(finding) = health.and_then(|health| health.prohibition()) {
            return self.rejected(RejectionKind::Prohibited, &finding.message);
        }
        let (kind, what, cause) = match self.status.trouble() {
            Some(Trouble::Faulty) => (
                RejectionKind::Failed,
                "it is faulty",
                self.health_problem().map(|finding| &finding.message),
            ),
            _ if self.device.condition == Condition::Starting => {
                (RejectionKind::Unreadable, "it is still starting", None)
            }
            _ => (
                RejectionKind::Unreadable,
                "it cannot be read",
                self.note.map(|note| &note.message),
            ),
        };
        match cause {
            Some(cause) => self.rejected(kind, format!("{what}: {cause}")),
            None => self.rejected(kind, what),
        }
    }

    /// Whether it is degraded, or may be worse for all that we know. Such a device is taken last.
    pub fn is_doubtful(&self) -> bool {
        self.status.trouble().is_some()
    }

    pub fn room(&self) -> Room {
        let sample = self.status.sample.as_ref();
        let load = sample
            .and_then(|sample| sample.utilization_percent)
            .unwrap_or(0.0);
        let load = load.clamp(0.0, 100.0);
        let free = self.available_bytes().unwrap_or(0) as f64;
        Room {
            bytes: (free * (1.0 - load / 200.0)) as u64,
            load_percent: Reverse(load as u64),
        }
    }

    pub fn rejected(&self, kind: RejectionKind, reason: impl Into<String>) -> Rejection {
        Rejection::new(self.device.id, kind, reason)
    }

    /// Why no job can have this device just now.
    pub fn rejection_for_state(&self, request: &Request) -> Option<Rejection> {
        if !self.status.can_work() {
            return Some(self.rejection_for_fault());
        }
        if let Some(barrier) = self.barrier() {
            return Some(barrier.clone());
        }
        if self
            .status
            .sample
            .as_ref()
            .is_some_and(|sample| sample.held == Some(true))
        {
            let reason = match self.device.kind {
                Kind::Gpu => "held by another process, in exclusive compute mode",
                _ => "held by another process",
            };
            return Some(self.rejected(RejectionKind::Held, reason));
        }
        match self.is_idle {
            Some(false) if request.admits.idle => {
                Some(self.rejected(RejectionKind::Busy, "it is not idle"))
            }
            None if request.admits.idle => Some(self.rejected(
                RejectionKind::UseUnknown,
                "it does not tell whether it is idle",
            )),
            _ => None,
        }
    }

    pub fn rejection_for_use(&self, request: &Request) -> Option<Rejection> {
        let reason = if self.status.has_work() || !self.status.is_leased() {
            "other work is running on it"
        } else {
            "it is leased"
        };
        (self.is_in_use && !request.admits.busy).then(|| self.rejected(RejectionKind::Busy, reason))
    }

    pub fn lack_of_memory(&self, request: &Request) -> Option<Rejection> {
        let needed = request.memory_bytes?;
        let available = self.available_bytes();
        let total = self.most_ever_free();
        if available.is_some_and(|available| available >= needed) {
            return None;
        }
        let kind = match (total, available) {
            (Some(total), _) if total < needed => RejectionKind::TooSmall,
            // It answers and still tells no size, so nothing says that waiting would free enough.
            (None, _) if self.status.state == State::Active => RejectionKind::SizeUnknown,
            (_, Some(_)) => RejectionKind::ShortOfMemory,
            (_, None) => RejectionKind::FreeMemoryUnknown,
        };
        let reserved = self.claim.map_or(0, |claim| claim.reserved_bytes);
        let only = |bytes, what| only(bytes, what, needed);
        let reason = match (available, total) {
            (Some(available), _) if reserved > 0 => format!(
                "{}, beside the {} that other jobs have leased",
                only(available, "free"),
                size(reserved)
            ),
            (Some(available), _) => only(available, "free"),
            (None, Some(total)) if total < needed => only(total, "in all"),
            (None, _) => "its free memory is unknown".to_owned(),
        };
        Some(self.rejected(kind, reason))
    }
}

/// `only 9.2 GiB free`, or in MiB where that would read the same as what is `needed`.
fn only(bytes: u64, what: &str, needed: u64) -> String {
    if size(bytes) != size(needed) {
        return format!("only {} {what}", size(bytes));
    }
    let (has, needs) = (bytes >> 20, needed.div_ceil(1 << 20));
    format!("only {has} MiB {what} of the {needs} MiB needed")
}

/// Whether the job asks for another vendor or kind.
pub(super) fn mismatch(device: &Device, request: &Request) -> Option<Rejection> {
    if let Some(vendor) = request.vendor
        && vendor != device.vendor
    {
        return Some(Rejection::new(
            device.id,
            RejectionKind::OtherVendor,
            format!("not made by {vendor}"),
        ));
    }
    if request.kind.is_some_and(|kind| kind != device.kind) {
        return Some(Rejection::new(
            device.id,
            RejectionKind::OtherKind,
            "not of the kind asked for",
        ));
    }
    None
}

/// Why the job cannot ask for this device at all.
pub(super) fn ineligibility(
    device: &Device,
    request: &Request,
    reasons: &Reasons,
) -> Option<Rejection> {
    if let Some(rejection) = mismatch(device, request) {
        return Some(rejection);
    }
    if device.runtime_index.is_some() {
        return None;
    }
    let by_a_mask = reasons
        .mask_notes
        .iter()
        .rfind(|note| note.device == Some(device.id));
    let note = by_a_mask.or_else(|| reasons.snapshot.note_on_device(device));
    let reason = note.map_or("not visible", |note| &note.message);
    Some(Rejection::new(device.id, RejectionKind::NotVisible, reason))
}
