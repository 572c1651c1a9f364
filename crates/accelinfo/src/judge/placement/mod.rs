//! Choosing devices for a job, as a pure function of a snapshot.

mod advice;
mod answer;
mod candidate;
mod choice;
mod links;
mod request;
mod sets;
mod unlinked;

use std::collections::BTreeSet;

pub(crate) use answer::size;
pub use answer::{Placement, Refusal, Rejection, RejectionKind};
pub(crate) use request::Claim;
pub use request::Request;

use crate::judge::visibility;
use crate::ledger::LEASE_VAR;
use crate::model::{Device, DriverCondition, Fix, Note, NoteKind, Snapshot, Unsaved};
use crate::system::Env;
use candidate::{Candidate, Reasons, ineligibility, mismatch};
use choice::Setting;

pub(crate) fn place(
    snapshot: &Snapshot,
    request: &Request,
    env: &Env,
) -> Result<Placement, Refusal> {
    // A mask counts all devices in the order of their ids, whatever a filter did to the snapshot.
    let mut devices: Vec<Device> = snapshot.installed().cloned().collect();
    devices.sort_by_key(|device| device.id);
    let mut mask_notes = Vec::new();
    visibility::apply(&mut devices, env, &mut mask_notes);
    let reasons = Reasons {
        snapshot,
        mask_notes,
    };

    let mut candidates = Vec::new();
    for status in snapshot.leaves() {
        if let Ok(place) = devices.binary_search_by_key(&status.device.id, |device| device.id) {
            let claim = request.claims.get(&status.device.id);
            let has_only_own_work = claim.is_some_and(|claim| claim.has_only_own_work);
            let is_agreed = match claim {
                Some(claim) => claim.is_granted || claim.has_only_shares,
                // The lease that the snapshot shows is then this job's own.
                None => env.get(LEASE_VAR).is_some_and(|id| !id.is_empty()),
            };
            candidates.push(Candidate {
                is_in_use: !is_agreed && (status.is_leased() || snapshot.has_unleased_work(status)),
                device: &devices[place],
                status,
                is_idle: if has_only_own_work {
                    Some(true)
                } else {
                    snapshot.is_idle(status)
                },
                claim,
                note: snapshot.note_on_device(&status.device),
            });
        }
    }
    let mut screening = Screening::default();
    let eligible = screening.keep_eligible(candidates, request, &reasons);
    for candidate in &eligible {
        screening.add(*candidate, request);
    }
    let setting = Setting {
        request,
        devices: &devices,
        topology: snapshot.topology.as_ref(),
        env,
    };
    if let Some(mut placement) = choice::best(&screening.fitting, &setting) {
        placement
            .notes
            .extend(note_on_vendor(&placement, &eligible));
        placement
            .notes
            .extend(note_on_no_mask(&placement, &devices));
        return Ok(placement);
    }

    screening
        .rejections
        .extend(reject_dropped(&devices, request, &reasons));
    screening
        .rejections
        .extend(reject_empty_boards(&devices, request));
    // A driver that is not answering may have any number of devices.
    let may_fit_later = snapshot.any_driver(DriverCondition::may_hide_devices)
        || choice::best(&screening.fitting_later, &setting).is_some();
    let suitable = screening.fitting_later.clone();
    let driver_notes = snapshot.notes_on_drivers(|condition| {
        condition.may_hide_devices() || condition == DriverCondition::Unsupported
    });
    let pools = advice::free_pools(&screening.free_to_use);
    let mut refusal = Refusal {
        count: request.count,
        memory_bytes: request.memory_bytes,
        total_available_bytes: advice::total_of(&pools),
        free_pools: Unsaved(pools),
        is_by_load: Unsaved(false),
        memory: Unsaved(eligible.iter().map(Candidate::memory).collect()),
        rejections: screening.into_rejections(request.count),
        notes: driver_notes,
        may_fit_later,
    };
    if refusal
        .rejections
        .iter()
        .any(|rejection| rejection.kind == RejectionKind::NoMask)
    {
        // A mask can need numbers that only a vendor's tool gives.
        refusal
            .notes
            .extend(snapshot.notes_on_drivers(|condition| condition == DriverCondition::NoTool));
    }
    if request.must_be_linked && (2..=suitable.len()).contains(&request.count) {
        unlinked::explain(&mut refusal, &suitable, setting.topology);
    }
    advice::add_to(&mut refusal, snapshot, request);
    Err(refusal)
}

/// Where a runtime has no mask, the job must keep to its devices by itself.
fn note_on_no_mask(placement: &Placement, devices: &[Device]) -> Option<Note> {
    let first = devices
        .iter()
        .find(|device| placement.devices.contains(&device.id))?;
    let is_seen =
        |device: &&Device| device.runtime_index.is_some() && device.shares_runtime_with(first);
    if !placement.env.is_empty()
        || devices.iter().filter(is_seen).count() <= placement.devices.len()
    {
        return None;
    }
    let message = "no variable selects it, so the job will see the other devices too";
    Some(Note::new(NoteKind::Info, message).with_device(first.id))
}

/// A job's build suits only one vendor, which a request that names none leaves to chance.
fn note_on_vendor(placement: &Placement, eligible: &[Candidate]) -> Option<Note> {
    let chosen = placement.devices.first()?.vendor;
    let mut others = BTreeSet::new();
    for candidate in eligible
        .iter()
        .filter(|candidate| candidate.device.vendor != chosen)
    {
        others.insert(candidate.device.vendor.as_str());
    }
    if others.is_empty() {
        return None;
    }
    let message = format!(
        "took {chosen} devices, and there are also {} ones",
        Vec::from_iter(others).join(" and ")
    );
    Some(Note::new(NoteKind::Info, message).with_setting(Fix::NameVendor))
}

/// A board in MIG mode with no instances is nobody's candidate, and is still installed.
fn reject_empty_boards(devices: &[Device], request: &Request) -> Vec<Rejection> {
    let mut rejections = Vec::new();
    for board in devices.iter().filter(|device| device.partitioned) {
        if devices.iter().any(|device| device.parent == Some(board.id)) {
            continue;
        }
        rejections.push(mismatch(board, request).unwrap_or_else(|| {
            let reason = "it is in MIG mode, with no instance that this process may use";
            Rejection::new(board.id, RejectionKind::NoPartitions, reason)
        }));
    }
    rejections
}

/// The reason against each device that a filter dropped from the snapshot, and that can run work.
fn reject_dropped(devices: &[Device], request: &Request, reasons: &Reasons) -> Vec<Rejection> {
    let hidden = &reasons.snapshot.hidden_devices;
    let mut rejections = Vec::new();
    for device in devices {
        let Some(as_dropped) = hidden
            .iter()
            .find(|hidden| hidden.id == device.id && !device.partitioned)
        else {
            continue;
        };
        let (kind, reason) = match as_dropped.runtime_index {
            Some(_) => (
                RejectionKind::OtherVendor,
                "the snapshot is of another vendor's devices",
            ),
            None => (
                RejectionKind::NotVisible,
                "it was hidden when the snapshot was taken",
            ),
        };
        rejections.push(
            ineligibility(device, request, reasons)
                .unwrap_or(Rejection::new(device.id, kind, reason)),
        );
    }
    rejections
}

/// The devices, by how they fare against a request.
#[derive(Default)]
struct Screening<'a> {
    fitting: Vec<Candidate<'a>>,
    /// Those that fit, and those that only something temporary holds back.
    fitting_later: Vec<Candidate<'a>>,
    /// Those that fit, and those that lack only memory.
    free_to_use: Vec<Candidate<'a>>,
    rejections: Vec<Rejection>,
}

impl<'a> Screening<'a> {
    /// Rejects the candidates that the job cannot ask for, and returns the rest.
    fn keep_eligible(
        &mut self,
        candidates: Vec<Candidate<'a>>,
        request: &Request,
        reasons: &Reasons,
    ) -> Vec<Candidate<'a>> {
        let mut eligible = Vec::new();
        for candidate in candidates {
            if let Some(rejection) = ineligibility(candidate.device, request, reasons) {
                self.rejections.push(rejection);
            } else if let Some(barrier) = candidate.barrier()
                && !barrier.kind.is_temporary()
            {
                self.rejections.push(barrier.clone());
            } else {
                eligible.push(candidate);
            }
        }
        if request.kind.is_none() && eligible.iter().any(Candidate::is_discrete_gpu) {
            for candidate in eligible.extract_if(.., |candidate| !candidate.is_discrete_gpu()) {
                let reason =
                    "passed over while a discrete GPU is visible, unless its kind is asked for";
                self.rejections
                    .push(candidate.rejected(RejectionKind::PassedOver, reason));
            }
        }
        eligible
    }

    fn add(&mut self, candidate: Candidate<'a>, request: &Request) {
        let rejection_for_state = candidate.rejection_for_state(request);
        let rejection_for_use = candidate.rejection_for_use(request);
        if rejection_for_state.is_none() && rejection_for_use.is_none() {
            self.free_to_use.push(candidate);
        }
        let rejection = match candidate.lack_of_memory(request) {
            // What waiting cannot mend is the better reason.
            Some(lack) if !lack.kind.is_temporary() => Some(lack),
            lack => rejection_for_state.or(lack).or(rejection_for_use),
        };
        if rejection
            .as_ref()
            .is_none_or(|rejection| rejection.kind.is_temporary())
        {
            self.fitting_later.push(candidate);
        }
        match rejection {
            Some(rejection) => self.rejections.push(rejection),
            None => self.fitting.push(candidate),
        }
    }

    /// The reason against each device, once no `count` of those that fit could be chosen.
    fn into_rejections(mut self, count: usize) -> Vec<Rejection> {
        for candidate in &self.fitting {
            let alike = self
                .fitting
                .iter()
                .filter(|other| other.device.shares_runtime_with(candidate.device))
                .count();
            let rejection = if alike < count {
                let device = candidate.device;
                let (brand, kind) = (device.vendor.brand(), device.kind.as_str().to_uppercase());
                let enough = match alike {
                    1 => format!("only 1 {brand} {kind} would do"),
                    _ => format!("only {alike} {brand} {kind}s would do"),
                };
                let reason = format!("{enough}, and the job needs {count}");
                candidate.rejected(RejectionKind::TooFew, reason)
            } else {
                let reason = match candidate.device.mig {
                    Some(_) => {
                        "it has room, but no set with it can be selected: MIG instances need memory of their own, and a mask that names just them"
                    }
                    None => {
                        "it has room, but no mask selects a set with it and hides the other devices"
                    }
                };
                candidate.rejected(RejectionKind::NoMask, reason)
            };
            self.rejections.push(rejection);
        }
        self.rejections.sort_by_key(|rejection| rejection.device);
        self.rejections
    }
}
