//! Walks a path under a sysroot as if that were `/`. The tree may come from a stranger.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::{Journal, JournalEntry};

/// The kernel's own limit, which also ends loops.
const MAX_LINKS: usize = 40;

/// What the last part of a path must be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Want {
    /// A regular file, so never a FIFO or a device.
    File,
    Directory,
    /// The link itself, not its target.
    Link,
    Anything,
}

/// Returns where `path` really is. No link and no `..` leads out of `root`.
pub(super) fn resolve(
    root: &Path,
    path: &Path,
    want: Want,
    journal: Option<&Journal>,
) -> io::Result<PathBuf> {
    let mut inside = PathBuf::new();
    // The names still to walk, with the next one last.
    let mut ahead = Vec::new();
    let mut links = 0;
    push_reversed(&mut ahead, path);
    while let Some(name) = ahead.pop() {
        if name == ".." {
            inside.pop();
            continue;
        }
        inside.push(name);
        let real = root.join(&inside);
        let need = if ahead.is_empty() {
            want
        } else {
            Want::Directory
        };
        if need == Want::Link {
            break;
        }
        let kind = fs::symlink_metadata(&real)?.file_type();
        let target = if kind.is_symlink() {
            fs::read_link(&real)?
        } else if need == Want::Directory && !kind.is_dir() {
            flattened_link(&real).ok_or(io::ErrorKind::NotADirectory)?
        } else if need == Want::File && !kind.is_file() {
            return Err(io::ErrorKind::InvalidInput.into());
        } else {
            if let Some(journal) = journal {
                journal.saw(&inside, kind.is_dir());
            }
            continue;
        };

        // The link's target takes its place in the path.
        links += 1;
        if links > MAX_LINKS {
            return Err(io::Error::other("too many links"));
        }
        if let Some(journal) = journal {
            journal.set(&inside, JournalEntry::Link(target.clone()));
        }
        inside.pop();
        if target.has_root() {
            inside.clear();
        }
        push_reversed(&mut ahead, &target);
    }
    Ok(root.join(inside))
}

fn push_reversed(ahead: &mut Vec<OsString>, path: &Path) {
    for part in path.components().rev() {
        if matches!(part, Component::Normal(_) | Component::ParentDir) {
            ahead.push(part.as_os_str().to_owned());
        }
    }
}

/// The target of a link that was stored as a plain file, as git and zip do where links are off.
pub(super) fn flattened_link(real: &Path) -> Option<PathBuf> {
    const PATH_MAX: u64 = 4096;
    let metadata = fs::symlink_metadata(real).ok()?;
    if !metadata.is_file() || !(1..PATH_MAX).contains(&metadata.len()) {
        return None;
    }
    let target = fs::read_to_string(real).ok()?;
    if target.contains(char::is_control) {
        return None;
    }
    Some(target.into())
}
