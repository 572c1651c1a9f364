//! Choosing devices for a job, as a pure function of a snapshot.

mod answer;
mod request;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub use answer::{Placement, Refusal, Rejection};
pub use request::Request;

use crate::model::{Device, DeviceStatus, Kind, Snapshot, State, Vendor};
use crate::system::Env;
use crate::visibility;

pub(crate) fn place(
    snapshot: &Snapshot,
    request: &Request,
    env: &Env,
) -> Result<Placement, Refusal> {
    let mut devices: Vec<Device> = snapshot
        .devices
        .iter()
        .map(|status| status.device.clone())
        .collect();
    let mut notes = snapshot.notes.clone();
    notes.retain(|note| !note.kind.is_about_visibility());
    visibility::apply(&mut devices, env, &mut notes);

    let wanted = |device: &Device| request.vendor.is_none_or(|vendor| vendor == device.vendor);
    let discrete_only = request.kind.is_none()
        && devices.iter().any(|device| {
            wanted(device) && device.runtime_index.is_some() && is_discrete_gpu(device)
        });
    let (mut runtimes, mut rejections) = (
        BTreeMap::<(Vendor, Kind), Vec<Candidate>>::new(),
        Vec::new(),
    );
    let mut short_of_memory = Vec::new();
    for (device, status) in devices
        .iter()
        .zip(&snapshot.devices)
        .filter(|(device, _)| !device.partitioned)
    {
        let candidate = Candidate { device, status };
        let obstacle = match device.runtime_index {
            _ if !wanted(device) => request.vendor.map(|vendor| format!("not made by {vendor}")),
            _ if request.kind.is_some_and(|kind| kind != device.kind) => {
                Some("not of the kind asked for".to_owned())
            }
            None => {
                let of_vendor = || {
                    notes
                        .iter()
                        .find(|note| note.is_driver_fault() && note.vendor == Some(device.vendor))
                };
                let cause = notes
                    .iter()
                    .rfind(|note| note.device == Some(device.id))
                    .or_else(of_vendor);
                Some(cause.map_or_else(|| "not visible".to_owned(), |note| note.message.clone()))
            }
            Some(_) if discrete_only && !is_discrete_gpu(device) => Some(
                "passed over while a discrete GPU is visible, unless its kind is asked for"
                    .to_owned(),
            ),
            Some(_) => candidate.ill_health(request).or_else(|| {
                candidate
                    .lack_of_memory(request)
                    .inspect(|_| short_of_memory.push(candidate))
            }),
        };
        match obstacle {
            Some(reason) => rejections.push(Rejection {
                device: device.id,
                reason,
            }),
            None => runtimes
                .entry((device.vendor, device.kind))
                .or_default()
                .push(candidate),
        }
    }

    let mut choices: Vec<Choice> = runtimes
        .values()
        .flat_map(|candidates| choices(candidates, request.count))
        .collect();
    sort_by_preference(&mut choices);
    let placement = choices.iter().find_map(|choice| {
        let mut chosen: Vec<&Device> = choice.members.iter().map(|member| member.device).collect();
        chosen.sort_by_key(|device| device.runtime_index);
        let env = visibility::selection(&devices, &chosen, env)?;
        Some(Placement {
            devices: chosen.iter().map(|device| device.id).collect(),
            env,
        })
    });
    placement.ok_or_else(|| {
        for candidates in runtimes.values() {
            let reason = match candidates.len() {
                count if count < request.count => format!(
                    "fits, but only {count} of its vendor and kind {}",
                    if count == 1 { "does" } else { "do" }
                ),
                _ => "fits, but shares its memory with another, or no mask selects just these"
                    .to_owned(),
            };
            rejections.extend(candidates.iter().map(|candidate| Rejection {
                device: candidate.device.id,
                reason: reason.clone(),
            }));
        }
        rejections.sort_by_key(|rejection| rejection.device);
        let healthy: Vec<_> = runtimes
            .values()
            .flatten()
            .chain(&short_of_memory)
            .copied()
            .collect();
        Refusal {
            count: request.count,
            memory_bytes: request.memory_bytes,
            total_available_bytes: largest_total_available(&healthy),
            rejections,
            notes: notes
                .iter()
                .filter(|note| note.is_driver_fault())
                .cloned()
                .collect(),
        }
    })
}

fn is_discrete_gpu(device: &Device) -> bool {
    device.kind == Kind::Gpu && !device.is_unified()
}

#[derive(Clone, Copy)]
struct Candidate<'a> {
    device: &'a Device,
    status: &'a DeviceStatus,
}

impl Candidate<'_> {
    fn available_bytes(&self) -> Option<u64> {
        self.status.memory().available_bytes
    }

    fn ill_health(&self, request: &Request) -> Option<String> {
        let reason = match self.status.state {
            State::Failed => "it has failed",
            State::Active | State::Suspended if request.taken.contains(&self.device.id) => {
                "leased to another job"
            }
            State::Active | State::Suspended
                if self
                    .status
                    .sample
                    .as_ref()
                    .is_some_and(|sample| sample.held == Some(true)) =>
            {
                "held by another process"
            }
            State::Active | State::Suspended => return None,
            _ => "it cannot be read",
        };
        Some(reason.to_owned())
    }

    fn lack_of_memory(&self, request: &Request) -> Option<String> {
        let needed = request.memory_bytes?;
        match self.available_bytes() {
            Some(available) => {
                (available < needed).then(|| format!("only {} free", answer::size(available)))
            }
            None => Some("its free memory is unknown".to_owned()),
        }
    }

    /// Free memory, discounted by up to a half for load. A device that tells neither comes last.
    fn room(&self) -> (u64, Reverse<u64>) {
        let load = self
            .status
            .sample
            .as_ref()
            .and_then(|sample| sample.utilization_percent)
            .unwrap_or(0.0)
            .clamp(0.0, 100.0);
        let discounted = self
            .available_bytes()
            .map_or(0.0, |bytes| bytes as f64 * (1.0 - load / 200.0));
        (discounted as u64, Reverse(load as u64))
    }
}

struct Choice<'a> {
    members: Vec<Candidate<'a>>,
}

impl Choice<'_> {
    fn mixes<T: PartialEq>(&self, key: impl Fn(&Device) -> T) -> bool {
        self.members
            .windows(2)
            .any(|pair| key(pair[0].device) != key(pair[1].device))
    }

    fn mixes_models(&self) -> bool {
        self.mixes(|device| device.name.clone())
    }

    /// A job is held back by its tightest device.
    fn room(&self) -> (u64, Reverse<u64>) {
        self.members
            .iter()
            .map(Candidate::room)
            .min()
            .unwrap_or_default()
    }
}

/// One model comes first. One NUMA node is then worth up to a fifth of the best room, and no more.
fn sort_by_preference(choices: &mut [Choice]) {
    choices.sort_by_key(|choice| (choice.mixes_models(), Reverse(choice.room())));
    let enough = choices.first().map_or(0, |best| best.room().0 / 5 * 4);
    choices.sort_by_key(|choice| {
        (
            choice.mixes_models(),
            choice.room().0 < enough,
            choice.mixes(|device| device.numa_node),
        )
    });
}

/// The roomiest `count` of all candidates, of each model, of each NUMA node, and of each model on each node.
fn choices<'a>(candidates: &[Candidate<'a>], count: usize) -> Vec<Choice<'a>> {
    let mut by_room = candidates.to_vec();
    by_room.sort_by_key(|candidate| (Reverse(candidate.room()), candidate.device.runtime_index));
    let mut groups = BTreeMap::<_, Vec<Candidate>>::new();
    for candidate in by_room {
        let (model, node) = (
            Some(&candidate.device.name),
            Some(candidate.device.numa_node),
        );
        for key in [(None, None), (model, None), (None, node), (model, node)] {
            let group = groups.entry(key).or_default();
            let same_slice = |other: &Candidate| {
                other.device.mig.is_some() && other.device.shares_memory_with(candidate.device)
            };
            if group.len() < count && !group.iter().any(same_slice) {
                group.push(candidate);
            }
        }
    }
    groups
        .into_values()
        .filter(|members| members.len() == count)
        .map(|members| Choice { members })
        .collect()
}

/// The most memory that one vendor's devices have free between them, with a shared pool counted once.
fn largest_total_available(candidates: &[Candidate]) -> Option<u64> {
    let mut totals = BTreeMap::<Vendor, u64>::new();
    for (position, candidate) in candidates.iter().enumerate() {
        let counted = |other: &Candidate| {
            other.device.vendor == candidate.device.vendor
                && other.device.shares_memory_with(candidate.device)
        };
        if let Some(bytes) = candidate
            .available_bytes()
            .filter(|_| !candidates[..position].iter().any(counted))
        {
            let total = totals.entry(candidate.device.vendor).or_default();
            *total = total.saturating_add(bytes);
        }
    }
    totals.into_values().max()
}
