//! `RBLN_VISIBLE_DEVICES` and its older name. They count within the nodes that are present.

use crate::model::{Device, Note, NoteKind};
use crate::platforms::common::mask::{self, Family, Mask, MaskRule};
use crate::system::Env;

const NEWER: &str = "RBLN_VISIBLE_DEVICES";
const OLDER: &str = "RBLN_DEVICES";

pub(super) const RULE: MaskRule = MaskRule {
    variables: &[NEWER, OLDER],
    resolve,
    select: |family, chosen, _env| mask::select_by_position(&[NEWER, OLDER], family, chosen),
};

fn resolve<'a>(family: &Family<'a>, env: &Env, notes: &mut Vec<Note>) -> Vec<&'a Device> {
    let newer = Mask::read_unless_empty(env, NEWER);
    let older = Mask::read_unless_empty(env, OLDER);
    if let (Some(newer), Some(older)) = (&newer, &older)
        && newer.value != older.value
    {
        let message = format!(
            "{NEWER} and {OLDER} differ, and which one the runtime follows is not documented; \
             the first is assumed"
        );
        notes.push(Note::new(NoteKind::OrderUncertain, message).with_fix("set only one of them"));
    }
    let pool = mask::usable(family);
    match newer.or(older) {
        Some(mask) => mask.keep_numbered(&pool, notes),
        None => pool,
    }
}
