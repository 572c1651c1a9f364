//! `TPU_VISIBLE_CHIPS`. A job on part of a host must also be told the shape of that part.

use crate::model::{Device, Note};
use crate::platforms::common::mask::{self, Family, Mask, MaskRule, Variables};
use crate::system::Env;

const MASK: &str = "TPU_VISIBLE_CHIPS";
const CHIP_BOUNDS: &str = "TPU_CHIPS_PER_HOST_BOUNDS";
const HOST_BOUNDS: &str = "TPU_HOST_BOUNDS";

pub(super) const RULE: MaskRule = MaskRule {
    variables: &[MASK],
    resolve,
    select,
};

fn resolve<'a>(family: &Family<'a>, env: &Env, notes: &mut Vec<Note>) -> Vec<&'a Device> {
    let pool = mask::usable(family);
    match Mask::read_unless_empty(env, MASK) {
        Some(mask) => mask.keep_numbered(&pool, notes),
        None => pool,
    }
}

/// Besides all the chips, only the shapes that Ray uses are known to work: one chip, or a pair.
fn select(family: &Family, chosen: &[&Device], _env: &Env) -> Vec<Variables> {
    let list = mask::position_list(&mask::usable(family), chosen);
    let positions: Vec<u32> = list.split(',').flat_map(str::parse).collect();
    let shape = match positions[..] {
        [_] => "1,1,1",
        [first, second] if first.is_multiple_of(2) && second == first + 1 => "1,2,1",
        _ => return vec![mask::as_inherited()],
    };
    vec![mask::variables([
        (MASK, list),
        (CHIP_BOUNDS, shape.to_owned()),
        (HOST_BOUNDS, "1,1,1".to_owned()),
    ])]
}
