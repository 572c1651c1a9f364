//! Saves what the loader finds for each runtime, so that a diagnosis replays.
//!
//! The machine's own cache lists all that is installed, and `LD_LIBRARY_PATH` is not set at replay.
//! So each library becomes an empty file in a neutral place, and a new cache lists only those.

use std::path::PathBuf;

use super::tree::Tree;
use crate::host::loader::{CACHE_FILE, Cache, CacheEntry, Library, Loader, Search};
use crate::platforms::PLATFORMS;
use crate::system::{JournalEntry, System};

/// The names of folders that tell what kind of library is in them.
const TELLING_FOLDERS: [&str; 2] = ["stubs", "compat"];

pub(super) fn add(tree: &mut Tree, system: &System) {
    let loader = Loader::new(system);
    let mut entries = Vec::new();
    for runtime in PLATFORMS.iter().flat_map(|platform| platform.runtimes) {
        for &name in runtime.libraries {
            if let Search::Found(library) = loader.find(name) {
                let path = neutral_path(name, &library);
                tree.0
                    .insert(PathBuf::from(&path), JournalEntry::File(Vec::new()));
                entries.push(CacheEntry {
                    name: name.to_owned(),
                    path: format!("/{path}"),
                });
            }
        }
    }
    // An empty cache would turn "unknown" into "missing".
    if loader.has_cache() || !entries.is_empty() {
        let path = CACHE_FILE.trim_start_matches('/');
        tree.0
            .insert(path.into(), JournalEntry::File(Cache::file_of(&entries)));
    }
}

/// Keeps the version in the file's name, and nothing that could name a person or a project.
fn neutral_path(name: &str, library: &Library) -> String {
    let mut path = "libraries/".to_owned();
    for folder in TELLING_FOLDERS {
        if library.is_in(folder) {
            path += &format!("{folder}/");
        }
    }
    let real_name = library
        .file
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let stem = name.trim_end_matches(is_part_of_a_version);
    if real_name.trim_end_matches(is_part_of_a_version) == stem {
        path + &real_name
    } else {
        path + name
    }
}

fn is_part_of_a_version(c: char) -> bool {
    c == '.' || c.is_ascii_digit()
}
