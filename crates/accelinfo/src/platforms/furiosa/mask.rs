//! `FURIOSA_VISIBLE_CHIPS`, which counts within the nodes that are present.

use crate::model::{Device, Note, NoteKind};
use crate::platforms::common::mask::{self, Family, Mask, MaskRule};
use crate::system::Env;

const MASK: &str = "FURIOSA_VISIBLE_CHIPS";

pub(super) const RULE: MaskRule = MaskRule {
    variables: &[MASK],
    resolve,
    select: |family, chosen, _env| mask::select_by_position(&[MASK], family, chosen),
};

fn resolve<'a>(family: &Family<'a>, env: &Env, notes: &mut Vec<Note>) -> Vec<&'a Device> {
    let pool = mask::usable(family);
    let Some(mask) = Mask::read_unless_empty(env, MASK) else {
        return pool;
    };
    let has_gap = pool
        .iter()
        .zip(0..)
        .any(|(device, position)| device.node_number.is_some_and(|number| number != position));
    if has_gap {
        let message = "the chips' node numbers have a gap, which the runtime is assumed to close";
        let note = Note::new(NoteKind::OrderUncertain, message);
        notes.push(note.with_fix("give the job only its own nodes in /dev"));
    }
    mask.keep_numbered(&pool, notes)
}
