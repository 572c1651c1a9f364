//! The files and links that go into a capture's `root/`.

use std::collections::BTreeMap;
use std::fs;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::system::JournalEntry;

/// By path from the root.
#[derive(Default)]
pub(super) struct Tree(pub BTreeMap<PathBuf, JournalEntry>);

impl Tree {
    /// Passes every path, link target and text file through `rewrite`. Binary files stay as they are.
    pub fn rewritten(&self, mut rewrite: impl FnMut(&str) -> String) -> Self {
        let mut tree = Self::default();
        for (path, entry) in &self.0 {
            let entry = match entry {
                JournalEntry::Link(target) => {
                    JournalEntry::Link(rewrite(&target.to_string_lossy()).into())
                }
                JournalEntry::File(bytes) if is_text(bytes) => {
                    JournalEntry::File(rewrite_text(bytes, &mut rewrite))
                }
                _ => entry.clone(),
            };
            tree.0
                .insert(rewrite(&path.to_string_lossy()).into(), entry);
        }
        tree
    }

    /// All that `rewritten` would pass on.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for (path, entry) in &self.0 {
            let content = match entry {
                JournalEntry::Link(target) => target.to_string_lossy(),
                JournalEntry::File(bytes) if is_text(bytes) => String::from_utf8_lossy(bytes),
                _ => "".into(),
            };
            text += &format!("{}\n{content}\n", path.display());
        }
        text
    }

    pub fn write(&self, root: &Path) -> io::Result<()> {
        fs::create_dir_all(root)?;
        for (path, entry) in &self.0 {
            // A machine can change under us. Nothing is written below what was last seen as a link or a file.
            let mut folders = path.ancestors().skip(1);
            if !folders
                .all(|folder| matches!(self.0.get(folder), None | Some(JournalEntry::Directory)))
            {
                continue;
            }
            let destination = root.join(path);
            if let Some(folder) = destination.parent() {
                fs::create_dir_all(folder)?;
            }
            match entry {
                JournalEntry::Directory => fs::create_dir_all(destination)?,
                JournalEntry::File(bytes) => fs::write(destination, bytes)?,
                JournalEntry::Link(target) => write_link(&destination, path, target)?,
            }
        }
        Ok(())
    }
}

/// The device tree ends its text with a NUL.
fn is_text(bytes: &[u8]) -> bool {
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let bytes = bytes.strip_suffix(b"\0").unwrap_or(bytes);
    !bytes.iter().any(is_binary)
}

/// Bytes that are not UTF-8 are kept.
fn rewrite_text(bytes: &[u8], rewrite: &mut impl FnMut(&str) -> String) -> Vec<u8> {
    let mut rewritten = Vec::new();
    for chunk in bytes.utf8_chunks() {
        rewritten.extend(rewrite(chunk.valid()).into_bytes());
        rewritten.extend(chunk.invalid());
    }
    rewritten
}

/// An absolute link would lead other programs out of the capture, so none is written.
fn write_link(destination: &Path, path: &Path, target: &Path) -> io::Result<()> {
    let to_root: PathBuf = path.iter().skip(1).map(|_| "..").collect();
    match target.strip_prefix("/") {
        // A descriptor's link is only ever read, and a sysroot reads a plain file alike.
        Ok(_) if path.starts_with("proc") => {
            fs::write(destination, target.to_string_lossy().as_bytes())
        }
        Ok(from_root) => symlink(to_root.join(from_root), destination),
        Err(_) => symlink(target, destination),
    }
}

#[cfg(not(unix))]
fn symlink(target: impl AsRef<Path>, destination: &Path) -> io::Result<()> {
    fs::write(destination, target.as_ref().to_string_lossy().as_bytes())
}
