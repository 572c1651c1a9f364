//! The masks of Tenstorrent, Rebellions and Furiosa. Each counts within the nodes that are present.

use super::mask::{self, Mask};
use super::{Family, Variables, usable};
use crate::model::{Device, Note, NoteKind};
use crate::system::Env;

pub(super) const TENSTORRENT_MASK: &str = "TT_VISIBLE_DEVICES";
/// The newer name, then the older.
pub(super) const REBELLIONS_MASKS: [&str; 2] = ["RBLN_VISIBLE_DEVICES", "RBLN_DEVICES"];
pub(super) const FURIOSA_MASK: &str = "FURIOSA_VISIBLE_CHIPS";

/// Empty means none, and any bad item makes the runtime fail.
pub(super) fn resolve_tenstorrent<'a>(
    family: &Family<'a>,
    env: &Env,
    notes: &mut Vec<Note>,
) -> Vec<&'a Device> {
    let pool = usable(family);
    let Some(mask) = Mask::read(env, TENSTORRENT_MASK) else {
        return pool;
    };
    let mut positions = Vec::new();
    for item in mask
        .value
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
    {
        match tenstorrent_item(item, &pool) {
            Ok(found) => positions.extend(found),
            Err(problem) => {
                notes.push(mask.invalid(item, &problem, "the runtime fails to start"));
                positions.clear();
                break;
            }
        }
    }
    mask.keep_set(&pool, positions, notes)
}

/// A position, or a piece of a PCI address.
fn tenstorrent_item(item: &str, pool: &[&Device]) -> Result<Vec<usize>, String> {
    if item.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(vec![mask::position(
            item.parse().unwrap_or(i64::MAX),
            pool.len(),
        )?]);
    }
    if !item.contains([':', '.'])
        || !item
            .chars()
            .all(|c| c.is_ascii_hexdigit() || c == ':' || c == '.')
    {
        return Err("is neither an index nor a PCI address".to_owned());
    }
    let holds_item = |&position: &usize| {
        pool[position]
            .pci_address
            .is_some_and(|address| address.to_string().contains(item))
    };
    let found: Vec<usize> = (0..pool.len()).filter(holds_item).collect();
    if found.is_empty() {
        Err("matches no PCI address".to_owned())
    } else {
        Ok(found)
    }
}

pub(super) fn resolve_rebellions<'a>(
    family: &Family<'a>,
    env: &Env,
    notes: &mut Vec<Note>,
) -> Vec<&'a Device> {
    let [newer, older] = REBELLIONS_MASKS.map(|name| unless_empty(env, name));
    if let Some((newer, older)) = newer
        .as_ref()
        .zip(older.as_ref())
        .filter(|(newer, older)| newer.value != older.value)
    {
        let message = format!(
            "{} and {} differ, and which one the runtime follows is not documented; the first is assumed",
            newer.name, older.name
        );
        notes.push(Note::new(NoteKind::OrderUncertain, message).with_fix("set only one of them"));
    }
    numbered(usable(family), newer.or(older), notes)
}

pub(super) fn resolve_furiosa<'a>(
    family: &Family<'a>,
    env: &Env,
    notes: &mut Vec<Note>,
) -> Vec<&'a Device> {
    let (pool, mask) = (usable(family), unless_empty(env, FURIOSA_MASK));
    if mask.is_some()
        && pool
            .iter()
            .zip(0..)
            .any(|(device, position)| device.node_number.is_some_and(|number| number != position))
    {
        let message = "the chips' node numbers have a gap, which the runtime is assumed to close";
        notes.push(
            Note::new(NoteKind::OrderUncertain, message)
                .with_fix("give the job only its own nodes in /dev"),
        );
    }
    numbered(pool, mask, notes)
}

/// Unlike for CUDA, empty means all.
fn unless_empty(env: &Env, name: &'static str) -> Option<Mask> {
    Mask::read(env, name).filter(|mask| !mask.value.trim().is_empty())
}

/// Each item is a position. One past the end is tried as the number of a node.
fn numbered<'a>(
    pool: Vec<&'a Device>,
    mask: Option<Mask>,
    notes: &mut Vec<Note>,
) -> Vec<&'a Device> {
    let Some(mask) = mask else { return pool };
    let mut positions = Vec::new();
    let mut first_bad_item = None;
    for item in mask.value.split([',', ' ']).filter(|item| !item.is_empty()) {
        let found = item.parse::<u32>().ok().and_then(|number| {
            let by_node = || {
                pool.iter()
                    .position(|device| device.node_number == Some(number))
            };
            mask::position(number.into(), pool.len())
                .ok()
                .or_else(by_node)
        });
        match found {
            Some(position) if !positions.contains(&position) => positions.push(position),
            Some(_) => {}
            None => first_bad_item = first_bad_item.or(Some(item)),
        }
    }
    notes.extend(
        first_bad_item
            .map(|item| mask.invalid(item, "names no device", "it is assumed to be skipped")),
    );
    mask.keep(&pool, &positions, notes)
}

fn select_by_position(names: &[&str], family: &Family, chosen: &[&Device]) -> Vec<Variables> {
    vec![mask::variables(names.iter().map(|&name| {
        (name, mask::position_list(&usable(family), chosen))
    }))]
}

pub(super) fn select_tenstorrent(
    family: &Family,
    chosen: &[&Device],
    _env: &Env,
) -> Vec<Variables> {
    select_by_position(&[TENSTORRENT_MASK], family, chosen)
}

pub(super) fn select_rebellions(family: &Family, chosen: &[&Device], _env: &Env) -> Vec<Variables> {
    select_by_position(&REBELLIONS_MASKS, family, chosen)
}

pub(super) fn select_furiosa(family: &Family, chosen: &[&Device], _env: &Env) -> Vec<Variables> {
    select_by_position(&[FURIOSA_MASK], family, chosen)
}
