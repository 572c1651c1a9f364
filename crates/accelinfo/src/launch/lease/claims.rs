//! What the other jobs in the ledger leave to a new one.

use std::time::{Duration, SystemTime};

use crate::judge::placement::{Claim, Rejection, RejectionKind, Request, size};
use crate::ledger::{Ledger, LedgerEntry, RecordId};
use crate::model::{DeviceId, DeviceStatus, LeaseHolder, Snapshot};

/// A refusal names this many holders of a device, and counts the rest.
const MOST_NAMED: usize = 3;

/// The jobs that compete with a new one: those inside the same lease as it is, or inside none.
pub(super) struct Rivals<'a> {
    pub ledger: &'a Ledger,
    pub parent: Option<&'a LedgerEntry>,
    /// The waiters that came before it, the first in line first.
    pub ahead: &'a [LedgerEntry],
    /// The devices that other launches are taking, and that the ledger may not show as leased yet.
    pub contested: &'a [DeviceId],
    /// The only devices to consider, when a choice has been made.
    pub chosen: Option<&'a [DeviceId]>,
}

impl Rivals<'_> {
    /// Returns `snapshot` with these jobs' leases as they are now, and `request` with their claims.
    pub fn apply(&self, snapshot: &Snapshot, request: &Request) -> (Snapshot, Request) {
        let mut current = snapshot.clone();
        current.waiting = None;
        for status in &mut current.devices {
            let user_of = |entry: &LedgerEntry| user_of(entry, snapshot);
            status.leases = Some(
                self.ledger
                    .leases_of(status.device.id, self.scope(), user_of),
            );
        }
        let keepers = self.ledger.keepers(self.ahead, &current);
        let mut claimed = request.clone();
        for status in current.leaves() {
            let mut claim = self.memory_claim(status, &current);
            claim.barrier = self.barrier(status, request).or_else(|| {
                let keeper = keepers.get(&status.device.id)?;
                Some(kept_for(keeper, status.device.id, snapshot))
            });
            claim.has_only_shares = status.is_leased()
                && (self.parent.is_some() || !self.ledger.has_a_stranger(status));
            if let Some(parent) = self.parent {
                claim.is_granted = true;
                claim.has_only_own_work = has_only_work_of(parent, status);
                if parent.record.shared {
                    claim.limit_bytes = parent.record.memory_bytes;
                }
            }
            claimed.claims.insert(status.device.id, claim);
        }
        (current, claimed)
    }

    fn scope(&self) -> Option<RecordId> {
        self.parent.map(|parent| parent.id)
    }

    fn barrier(&self, status: &DeviceStatus, request: &Request) -> Option<Rejection> {
        let id = status.device.id;
        let rejected = |kind, reason: String| Some(Rejection::new(id, kind, reason));
        if self
            .parent
            .is_some_and(|parent| !parent.devices.contains(&id))
        {
            let reason = "it is not among the devices of the job that this one runs inside";
            return rejected(RejectionKind::NotVisible, reason.to_owned());
        }
        if self.ledger.unusable.contains_key(&id) {
            return rejected(RejectionKind::Leased, "its lease cannot be read".to_owned());
        }
        let leases = status.leases.as_deref().unwrap_or_default();
        // A device that tells whether it is held admits only one process.
        let admits_many = status
            .sample
            .as_ref()
            .is_none_or(|sample| sample.held.is_none());
        let may_join =
            request.is_shared() && admits_many && leases.iter().all(|lease| lease.shared);
        if !leases.is_empty() && !may_join {
            return rejected(
                RejectionKind::Leased,
                format!("leased to {}", holders(leases)),
            );
        }
        let is_left_out = self.chosen.is_some_and(|chosen| !chosen.contains(&id));
        if self.contested.contains(&id) || is_left_out {
            return rejected(RejectionKind::Leased, "leased to another job".to_owned());
        }
        None
    }

    /// Adds up the leases on the device, and on all that draw on the same memory.
    fn memory_claim(&self, status: &DeviceStatus, snapshot: &Snapshot) -> Claim {
        let mut claim = Claim::default();
        for other in snapshot.leaves() {
            if other.device.id != status.device.id
                && !other.device.shares_memory_with(&status.device)
            {
                continue;
            }
            for holder in self.ledger.holders_of(other.device.id, self.scope()) {
                let reserved = holder.record.memory_bytes.unwrap_or(0);
                claim.reserved_bytes = claim.reserved_bytes.saturating_add(reserved);
                let unallocated = reserved.saturating_sub(holder.allocated_bytes(other));
                claim.unallocated_bytes = claim.unallocated_bytes.saturating_add(unallocated);
            }
        }
        claim
    }
}

fn kept_for(waiter: &LedgerEntry, device: DeviceId, snapshot: &Snapshot) -> Rejection {
    let job = waiter.as_waiting_job(user_of(waiter, snapshot));
    let name = job_name(job.user.as_deref(), job.pid);
    let reason = format!("{name} is ahead in the queue for it");
    Rejection::new(device, RejectionKind::Queued, reason)
}

fn has_only_work_of(job: &LedgerEntry, status: &DeviceStatus) -> bool {
    let processes = status.processes.as_deref().unwrap_or_default();
    let is_unleased = status.leases.as_ref().is_some_and(Vec::is_empty);
    is_unleased
        && !processes.is_empty()
        && processes.iter().all(|process| job.has_process(process.pid))
}

/// The name service can hang, so only the monitor asks it. A job that is newer than its snapshot has no name.
fn user_of(entry: &LedgerEntry, snapshot: &Snapshot) -> Option<String> {
    snapshot.lease_users.0.get(&entry.uid?).cloned()
}

fn holders(leases: &[LeaseHolder]) -> String {
    let mut names = Vec::new();
    for lease in leases.iter().take(MOST_NAMED) {
        let mut name = job_name(lease.user.as_deref(), lease.pid);
        if let Some(age) = lease.since.and_then(age_in_minutes) {
            name += &format!(" for the last {age}");
        }
        if let (true, Some(bytes)) = (lease.shared, lease.memory_bytes) {
            name += &format!(" as a share of {}", size(bytes));
        }
        names.push(name);
    }
    if leases.len() > MOST_NAMED {
        names.push(format!("{} more", leases.len() - MOST_NAMED));
    }
    names.join(" and ")
}

/// `None` in the first minute.
fn age_in_minutes(since: SystemTime) -> Option<humantime::FormattedDuration> {
    let minutes = since.elapsed().ok()?.as_secs() / 60;
    (minutes > 0).then(|| humantime::format_duration(Duration::from_secs(minutes * 60)))
}

fn job_name(user: Option<&str>, pid: Option<u32>) -> String {
    match (user, pid) {
        (Some(user), Some(pid)) => format!("{user}'s job (pid {pid})"),
        (Some(user), None) => format!("{user}'s job"),
        (None, Some(pid)) => format!("another job (pid {pid})"),
        (None, None) => "another job".to_owned(),
    }
}
