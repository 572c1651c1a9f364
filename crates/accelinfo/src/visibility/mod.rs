//! Which devices each runtime will see, and in what order. Pure functions of devices and environment.

mod cuda;
mod level_zero;
mod mask;
mod npu;
mod rocm;

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Device, DeviceId, Kind, Note, NoteKind, Vendor};
use crate::system::Env;

/// Every variable that the rules read.
#[cfg(any(test, fuzzing))]
pub(crate) const VARIABLES: &[&str] = &[
    cuda::MASK,
    cuda::ORDER,
    rocm::ROCR_MASK,
    rocm::HIP_MASK,
    level_zero::MASK,
    npu::TENSTORRENT_MASK,
    npu::REBELLIONS_MASKS[0],
    npu::FURIOSA_MASK,
];

pub(crate) type Variables = BTreeMap<String, String>;

/// The devices that one runtime could drive, by id.
type Family<'a> = [&'a Device];

struct Rule {
    /// Returns what the runtime sees, in its order, with a note for each accessible device left out.
    resolve: for<'a> fn(&Family<'a>, &Env, &mut Vec<Note>) -> Vec<&'a Device>,
    /// Returns environments meant to select just the chosen devices, the most robust first.
    select: fn(&Family, &[&Device], &Env) -> Vec<Variables>,
}

fn rule(vendor: Vendor, kind: Kind) -> Option<Rule> {
    Some(match (vendor, kind) {
        (Vendor::Nvidia, Kind::Gpu) => Rule {
            resolve: cuda::resolve,
            select: cuda::select,
        },
        (Vendor::Amd, Kind::Gpu) => Rule {
            resolve: rocm::resolve,
            select: rocm::select,
        },
        (Vendor::Intel, Kind::Gpu) => Rule {
            resolve: level_zero::resolve,
            select: level_zero::select,
        },
        (Vendor::Tenstorrent, _) => Rule {
            resolve: npu::resolve_tenstorrent,
            select: npu::select_tenstorrent,
        },
        (Vendor::Rebellions, _) => Rule {
            resolve: npu::resolve_rebellions,
            select: npu::select_rebellions,
        },
        (Vendor::Furiosa, _) => Rule {
            resolve: npu::resolve_furiosa,
            select: npu::select_furiosa,
        },
        _ => return None,
    })
}

/// What a runtime can open. Containers and cgroups take devices away before any numbering.
fn usable<'a>(family: &Family<'a>) -> Vec<&'a Device> {
    family
        .iter()
        .copied()
        .filter(|device| device.accessible && !device.partitioned)
        .collect()
}

fn family_of(devices: &[Device], vendor: Vendor, kind: Kind) -> Vec<&Device> {
    devices
        .iter()
        .filter(|device| (device.vendor, device.kind) == (vendor, kind))
        .collect()
}

/// Sets every `runtime_index`, and leaves a note for each device that gets none.
pub(crate) fn apply(devices: &mut [Device], env: &Env, notes: &mut Vec<Note>) {
    let mut ordinals: BTreeMap<DeviceId, u32> = BTreeMap::new();
    let runtimes: BTreeSet<_> = devices
        .iter()
        .map(|device| (device.vendor, device.kind))
        .collect();
    for (vendor, kind) in runtimes {
        let family = family_of(devices, vendor, kind);
        let mut new_notes = Vec::new();
        let visible = rule(vendor, kind).map_or_else(
            || usable(&family),
            |rule| (rule.resolve)(&family, env, &mut new_notes),
        );
        ordinals.extend(visible.iter().map(|device| device.id).zip(0..));
        notes.extend(new_notes.into_iter().map(|note| note.with_vendor(vendor)));
    }
    for device in devices {
        device.runtime_index = ordinals.get(&device.id).copied();
        let explains = |note: &Note| {
            note.device == Some(device.id)
                || (note.device.is_none()
                    && note.vendor == Some(device.vendor)
                    && !note.kind.is_about_visibility())
        };
        if !device.accessible && !device.partitioned && !notes.iter().any(explains) {
            notes.push(
                Note::new(NoteKind::DeviceWithheld, "this process has no access to it")
                    .with_device(device.id),
            );
        }
    }
}

/// Returns the variables that, set on top of `env`, leave the runtime exactly the `chosen` devices.
///
/// They are empty where the runtime has no mask. `None` means that no mask can say it.
pub(crate) fn selection(devices: &[Device], chosen: &[&Device], env: &Env) -> Option<Variables> {
    let first = chosen.first()?;
    let Some(rule) = rule(first.vendor, first.kind) else {
        return Some(Variables::new());
    };
    let family = family_of(devices, first.vendor, first.kind);
    (rule.select)(&family, chosen, env)
        .into_iter()
        .find(|variables| {
            let seen = (rule.resolve)(&family, &env.with(variables), &mut Vec::new());
            seen.iter()
                .map(|device| device.id)
                .eq(chosen.iter().map(|device| device.id))
        })
}
