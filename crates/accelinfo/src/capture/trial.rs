//! Finds the names that readers need, as on a host called `amdgpu` or `edge`.
//!
//! No list of such words would stay complete, so each name is tried: the files are replayed with
//! it and with its pseudonym. Most captures have no name left in their files, and need no trial.

use std::fs;
use std::io;
use std::path::Path;

use super::names::Names;
use super::scrub::rewrite_notes_and_details;
use super::tree::Tree;
use crate::discovery::Machine;
use crate::model::Snapshot;
use crate::monitor::Monitor;
use crate::platforms::Pseudonyms;
use crate::system::{Env, Files, System};

/// Further names are replaced untried.
const MOST_TRIALS: usize = 32;

/// Returns the `names` whose replacement leaves `tree` replaying as it does now.
///
/// `scratch` is a folder that does not exist, before or after.
pub(super) fn harmless_names(
    names: &Names,
    tree: &Tree,
    system: &System,
    scratch: &Path,
) -> io::Result<Names> {
    let mut harmless = names.clone();
    let spellings = names.spellings_in(&tree.text());
    if spellings.is_empty() {
        return Ok(harmless);
    }
    let original = replay(tree, system, scratch)?;
    for spelling in spellings.iter().take(MOST_TRIALS) {
        let name = names.only(spelling);
        let mut pseudonyms = Pseudonyms::default();
        let mut replace = |text: &str| name.replace(text, &mut pseudonyms);
        let mut expected = original.clone();
        rewrite_notes_and_details(&mut expected, &mut replace);
        if replay(&tree.rewritten(replace), system, scratch)? != expected {
            harmless.forget(spelling);
        }
    }
    Ok(harmless)
}

/// What the files alone show, without what differs from one reading to the next.
fn replay(tree: &Tree, system: &System, scratch: &Path) -> io::Result<Snapshot> {
    if let Err(cause) = tree.write(scratch) {
        let _ = fs::remove_dir_all(scratch);
        return Err(cause);
    }
    let files_alone = System {
        files: Files::under(scratch.to_owned()).expecting_missing(),
        env: Env::Given([].into()),
        clock: system.clock.clone(),
        live: false,
        wake: system.wake,
        ..System::default()
    };
    let wait = files_alone.timeout * 2;
    let mut snapshot = Monitor::of(Machine::new(files_alone, None)).snapshot_with_rates(wait);
    fs::remove_dir_all(scratch)?;
    snapshot.timestamp = None;
    for status in &mut snapshot.devices {
        status.sample_age_seconds = None;
    }
    Ok(snapshot)
}
