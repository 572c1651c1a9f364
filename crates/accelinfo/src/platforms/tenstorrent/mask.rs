//! `TT_VISIBLE_DEVICES`: a set, where empty means none and any bad item makes the runtime fail.

use crate::model::{Device, Note};
use crate::platforms::common::mask::{self, Family, Mask, MaskRule};
use crate::system::Env;

const MASK: &str = "TT_VISIBLE_DEVICES";

pub(super) const RULE: MaskRule = MaskRule {
    variables: &[MASK],
    resolve,
    select: |family, chosen, _env| mask::select_by_position(&[MASK], family, chosen),
};

fn resolve<'a>(family: &Family<'a>, env: &Env, notes: &mut Vec<Note>) -> Vec<&'a Device> {
    let pool = mask::usable(family);
    let Some(mask) = Mask::read(env, MASK) else {
        return pool;
    };
    let mut positions = Vec::new();
    for item in mask
        .value
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
    {
        match positions_of(item, &pool) {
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

/// An item is a position, or a piece of a PCI address.
fn positions_of(item: &str, pool: &[&Device]) -> Result<Vec<usize>, String> {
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
    let mut found = Vec::new();
    for (position, device) in pool.iter().enumerate() {
        if device
            .pci_address
            .is_some_and(|address| address.to_string().contains(item))
        {
            found.push(position);
        }
    }
    if found.is_empty() {
        return Err("matches no PCI address".to_owned());
    }
    Ok(found)
}
