//! `HABANA_VISIBLE_MODULES`: the cards' places on the baseboard, which are not their indices.

use crate::model::{Device, Note};
use crate::platforms::common::mask::{self, Family, Mask, MaskRule, Variables};
use crate::system::Env;

pub(super) const MODULE_DETAIL: &str = "module_id";
const MASK: &str = "HABANA_VISIBLE_MODULES";

pub(super) const RULE: MaskRule = MaskRule {
    variables: &[MASK],
    resolve,
    select,
};

/// `None` unless each is known.
fn modules_of(devices: &[&Device]) -> Option<Vec<u32>> {
    devices
        .iter()
        .map(|device| mask::detail_number(device, MODULE_DETAIL))
        .collect()
}

fn resolve<'a>(family: &Family<'a>, env: &Env, notes: &mut Vec<Note>) -> Vec<&'a Device> {
    let pool = mask::usable(family);
    let Some(mask) = Mask::read_unless_empty(env, MASK) else {
        return pool;
    };
    let Some(modules) = modules_of(&pool) else {
        return mask.keep_all_in_doubt(pool, "a card's module id", notes);
    };
    let mut positions = Vec::new();
    let mut first_bad_item = None;
    for item in mask.value.split(',') {
        match modules
            .iter()
            .position(|module| item.trim().parse() == Ok(*module))
        {
            Some(position) if !positions.contains(&position) => positions.push(position),
            Some(_) => {}
            None => first_bad_item = first_bad_item.or(Some(item)),
        }
    }
    if let Some(item) = first_bad_item {
        let note = mask.invalid(
            item,
            "is no card's module id",
            "it is assumed to be skipped",
        );
        let known = mask::comma_list(&modules);
        notes.push(note.with_fix(format!("name only the module ids that are here: {known}")));
    }
    mask.keep(&pool, &positions, notes)
}

fn select(_family: &Family, chosen: &[&Device], env: &Env) -> Vec<Variables> {
    match modules_of(chosen) {
        Some(modules) => vec![mask::variables([(MASK, mask::comma_list(modules))])],
        None => mask::as_inherited_unless_set(env, MASK),
    }
}
