//! `ZE_AFFINITY_MASK`: a set of indices, where empty means all and a bad index is skipped.

use std::ops::RangeInclusive;

use crate::model::{Device, Note, NoteKind};
use crate::platforms::common::mask::{self, Base, Family, Mask, MaskRule, Variables};
use crate::system::Env;

pub(super) const RULE: MaskRule = MaskRule {
    variables: &[MASK, PCI_ORDER, HIERARCHY],
    resolve,
    select,
};

const MASK: &str = "ZE_AFFINITY_MASK";
const PCI_ORDER: &str = "ZE_ENABLE_PCI_ID_DEVICE_ORDER";
const HIERARCHY: &str = "ZE_FLAT_DEVICE_HIERARCHY";
const DATA_CENTER_MAX_IDS: RangeInclusive<u16> = 0x0bd0..=0x0bdb;

/// Discrete cards come first, unless plain PCI order is asked for.
fn in_runtime_order<'a>(family: &Family<'a>, env: &Env) -> Vec<&'a Device> {
    let pci_order = env.get(PCI_ORDER).as_deref() == Some("1");
    let mut pool = mask::usable(family);
    pool.sort_by_key(|device| (!pci_order && device.is_unified(), device.pci_address));
    pool
}

fn resolve<'a>(family: &Family<'a>, env: &Env, notes: &mut Vec<Note>) -> Vec<&'a Device> {
    let pool = in_runtime_order(family, env);
    let has_tiles = pool.iter().any(|device| {
        device
            .pci_device_id
            .is_some_and(|id| DATA_CENTER_MAX_IDS.contains(&id))
    });
    let counts_tiles = env
        .get(HIERARCHY)
        .map_or(has_tiles, |mode| mode == "FLAT" || mode == "COMBINED");
    if has_tiles && counts_tiles {
        let note = Note::new(
            NoteKind::OrderUncertain,
            "Level Zero counts the tiles of a Data Center Max card, and this list counts cards",
        );
        notes.push(note.with_fix("set ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE"));
    }
    let Some(mask) =
        Mask::read(env, MASK).filter(|mask| !matches!(mask.value.as_str(), "" | "default"))
    else {
        return pool;
    };
    let mut positions = Vec::new();
    let mut first_problem = None;
    for token in mask.value.split(',').filter(|token| !token.is_empty()) {
        let found = match mask::strtol(token, Base::ByPrefix) {
            Some((_, rest)) if counts_tiles && rest.contains('.') => {
                Err("names a tile in a flat hierarchy".to_owned())
            }
            Some((number, _)) => mask::position(number, pool.len()),
            None => Err("is not a number, which may also stop the runtime".to_owned()),
        };
        match found {
            Ok(position) => positions.push(position),
            Err(problem) if first_problem.is_none() => {
                first_problem = Some(mask.invalid(token, &problem, "it is skipped"))
            }
            Err(_) => {}
        }
    }
    notes.extend(first_problem);
    mask.keep_set(&pool, positions, notes)
}

fn select(family: &Family, chosen: &[&Device], env: &Env) -> Vec<Variables> {
    vec![mask::variables([(
        MASK,
        mask::position_list(&in_runtime_order(family, env), chosen),
    )])]
}
