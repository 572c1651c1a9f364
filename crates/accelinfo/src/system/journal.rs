//! A record of all that the readers touched, from which a capture is made.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::lock;

#[derive(Clone)]
pub(crate) enum JournalEntry {
    Directory,
    File(Vec<u8>),
    Link(PathBuf),
}

#[derive(Clone)]
pub(crate) struct ToolRun {
    pub tool: String,
    pub arguments: Vec<String>,
    pub output: String,
}

#[derive(Default)]
pub(crate) struct Journal {
    /// By path from the root, with no link on the way.
    entries: Mutex<BTreeMap<PathBuf, JournalEntry>>,
    runs: Mutex<Vec<ToolRun>>,
}

impl Journal {
    /// Records that something exists. A file stays empty unless it is also read.
    pub(super) fn saw(&self, path: &Path, is_directory: bool) {
        let entry = if is_directory {
            JournalEntry::Directory
        } else {
            JournalEntry::File(Vec::new())
        };
        lock(&self.entries).entry(path.to_owned()).or_insert(entry);
    }

    pub(super) fn set(&self, path: &Path, entry: JournalEntry) {
        lock(&self.entries).insert(path.to_owned(), entry);
    }

    pub(super) fn forget(&self, path: &Path) {
        lock(&self.entries).remove(path);
    }

    pub(super) fn ran(&self, run: ToolRun) {
        lock(&self.runs).push(run);
    }

    pub fn entries(&self) -> BTreeMap<PathBuf, JournalEntry> {
        lock(&self.entries).clone()
    }

    pub fn runs(&self) -> Vec<ToolRun> {
        lock(&self.runs).clone()
    }
}
