//! A process's command line, and those of its parents. They can hold secrets, so no capture records them.

use std::collections::HashMap;

use super::process::stat_of;
use crate::model::ParentProcess;
use crate::system::Pass;

const MOST_ARGUMENT_BYTES: usize = 16 << 10;
const MOST_PARENTS: usize = 32;

#[derive(Clone)]
pub(crate) struct Lineage {
    /// Tells the process from a later one with its pid.
    pub start_time: u64,
    pub arguments: Option<Vec<String>>,
    pub parents: Vec<ParentProcess>,
}

/// Reads lineages, and a parent that they share only once.
#[derive(Default)]
pub(crate) struct FamilyTree {
    parents: HashMap<u32, ParentProcess>,
}

impl FamilyTree {
    pub fn lineage_of(&mut self, pass: &Pass, pid: u32) -> Option<Lineage> {
        let stat = stat_of(pass, pid)?;
        let mut parents = Vec::new();
        let mut next = stat.parent;
        while parents.len() < MOST_PARENTS
            && let Some(parent_stat) = stat_of(pass, next)
        {
            let parent = self.parents.entry(next).or_insert_with(|| ParentProcess {
                pid: next,
                command: pass.files.unrecorded().line(format!("/proc/{next}/comm")),
                arguments: arguments_of(pass, next),
            });
            parents.push(parent.clone());
            next = parent_stat.parent;
        }
        Some(Lineage {
            start_time: stat.start_time,
            arguments: arguments_of(pass, pid),
            parents,
        })
    }
}

fn arguments_of(pass: &Pass, pid: u32) -> Option<Vec<String>> {
    let path = format!("/proc/{pid}/cmdline");
    let bytes = pass.files.first_bytes(path, MOST_ARGUMENT_BYTES).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    // A process that has renamed itself pads its title.
    let text = text.trim_end_matches(['\0', ' ']);
    if text.is_empty() {
        return None;
    }
    Some(text.split('\0').map(str::to_owned).collect())
}
