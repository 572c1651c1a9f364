//! Which of the devices that suit a job it gets.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::answer::Placement;
use super::candidate::{Candidate, Room};
use super::request::Request;
use crate::model::{Device, Note, RuntimeKey};
use crate::system::Env;
use crate::visibility;

/// Places a job on the best candidates that a mask can select among all the `devices`.
pub(super) fn best(
    candidates: &[Candidate],
    request: &Request,
    devices: &[Device],
    env: &Env,
) -> Option<Placement> {
    let mut choices = choices(candidates, request.count);
    sort_by_preference(&mut choices);
    for choice in choices {
        let mut chosen: Vec<&Device> = choice.members.iter().map(|member| member.device).collect();
        chosen.sort_by_key(|device| device.runtime_index);
        if let Some(env) = visibility::selection(devices, &chosen, env, request.by_index) {
            let devices = chosen.iter().map(|device| device.id).collect();
            return Some(Placement {
                devices,
                env,
                notes: choice.warnings(),
            });
        }
    }
    None
}

#[derive(Default)]
struct Choice<'a> {
    members: Vec<Candidate<'a>>,
}

/// The weightiest comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Flaws {
    degraded: usize,
    busy: usize,
    mixes_models: bool,
}

impl Choice<'_> {
    /// What counts before memory does. Less is better.
    fn flaws(&self) -> Flaws {
        let members = || self.members.iter();
        Flaws {
            degraded: members().filter(|member| member.is_degraded()).count(),
            busy: members().filter(|member| member.is_busy()).count(),
            mixes_models: self.mixes_models(),
        }
    }

    fn warnings(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for member in &self.members {
            if let Some(finding) = member.ailment() {
                let mut note = finding.to_note(member.device.id);
                note.message = format!(
                    "it is degraded, but no better device fits: {}",
                    note.message
                );
                notes.push(note);
            }
        }
        notes.sort_by_key(|note| note.device);
        notes
    }

    fn mixes_models(&self) -> bool {
        self.members
            .windows(2)
            .any(|pair| pair[0].device.name != pair[1].device.name)
    }

    fn mixes_numa_nodes(&self) -> bool {
        self.members
            .windows(2)
            .any(|pair| pair[0].device.numa_node != pair[1].device.numa_node)
    }

    /// A job is held back by its tightest device.
    fn room(&self) -> Room {
        self.members
            .iter()
            .map(Candidate::room)
            .min()
            .unwrap_or_default()
    }

    /// Two MIG instances of one GPU instance have one memory between them.
    fn has_the_memory_of(&self, device: &Device) -> bool {
        self.members
            .iter()
            .any(|member| member.device.mig.is_some() && member.device.shares_memory_with(device))
    }
}

/// Among equally flawed sets, a set on one NUMA node then wins if it has at least 80% of the best set's room.
fn sort_by_preference(choices: &mut [Choice]) {
    choices.sort_by_key(|choice| (choice.flaws(), Reverse(choice.room())));
    let Some(roomiest) = choices.first() else {
        return;
    };
    let enough = roomiest.room().bytes / 5 * 4;
    choices.sort_by_key(|choice| {
        let is_tight = choice.room().bytes < enough;
        (choice.flaws(), is_tight, choice.mixes_numa_nodes())
    });
}

/// The devices that a choice is made among.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group<'a> {
    runtime: RuntimeKey,
    /// `None` for all models.
    model: Option<&'a str>,
    /// `None` for all nodes. The inner value is the device's own, which may be unknown.
    numa_node: Option<Option<u32>>,
}

/// The best `count` of each runtime, of each model, of each NUMA node, and of each model on each node.
fn choices<'a>(candidates: &[Candidate<'a>], count: usize) -> Vec<Choice<'a>> {
    let mut by_room = candidates.to_vec();
    by_room.sort_by_key(|candidate| {
        (
            candidate.is_degraded(),
            candidate.is_busy(),
            Reverse(candidate.room()),
            candidate.device.runtime_index,
        )
    });
    let mut groups: BTreeMap<Group, Choice> = BTreeMap::new();
    for candidate in by_room {
        let device = candidate.device;
        for model in [None, Some(device.name.as_str())] {
            for numa_node in [None, Some(device.numa_node)] {
                let choice = groups
                    .entry(Group {
                        runtime: device.runtime(),
                        model,
                        numa_node,
                    })
                    .or_default();
                if choice.members.len() < count && !choice.has_the_memory_of(device) {
                    choice.members.push(candidate);
                }
            }
        }
    }
    groups
        .into_values()
        .filter(|choice| choice.members.len() == count)
        .collect()
}
