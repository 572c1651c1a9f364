//! Why a job that insists on links is refused.

use super::answer::{Refusal, RejectionKind};
use super::candidate::Candidate;
use super::links::Links;
use crate::model::{NoteKind, Topology};

/// Rewrites the reasons against the `eligible` devices, where links are the better reason.
pub(super) fn explain(refusal: &mut Refusal, eligible: &[Candidate], topology: Option<&Topology>) {
    let links = Links::among(eligible, topology);
    let needed = refusal.count - 1;
    for rejection in &mut refusal.rejections {
        let Some(one) = eligible
            .iter()
            .position(|candidate| candidate.device.id == rejection.device)
        else {
            continue;
        };
        let peers = (0..eligible.len())
            .filter(|&other| links.between(one, other).is_linked())
            .count();
        // What waiting cannot mend comes first, so that a waiter does not keep a device that it cannot use.
        if peers < needed {
            rejection.kind = RejectionKind::NotLinked;
            rejection.reason = match peers {
                0 => "no NVLink or xGMI is known to join it to another that the job could have"
                    .to_owned(),
                _ => format!(
                    "it is linked to only {} that the job could have",
                    others(peers)
                ),
            };
        } else if rejection.kind == RejectionKind::NoMask {
            rejection.kind = RejectionKind::TooFew;
            rejection.reason = format!(
                "fits, but not with {} so that every pair is linked",
                others(needed)
            );
        }
    }
    for note in topology.iter().flat_map(|topology| &topology.notes) {
        refusal.may_fit_later |= note.kind == NoteKind::Timeout;
        if note.device.is_none() {
            refusal.notes.push(note.clone());
        }
    }
}

fn others(count: usize) -> String {
    match count {
        1 => "1 other".to_owned(),
        _ => format!("{count} others"),
    }
}
