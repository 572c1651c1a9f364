//! The lease folder on Windows.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub fn usual_dir() -> PathBuf {
    std::env::var_os("ProgramData")
        .map_or_else(std::env::temp_dir, PathBuf::from)
        .join("accelinfo")
}

pub fn prepare(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)
}

pub fn open(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub fn create(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

pub fn publish(_file: &File) -> io::Result<()> {
    Ok(())
}

/// Here an exclusive lock would keep others from reading, and a shared one keeps us from writing.
pub fn publish_record(mut file: &File, json: &[u8]) -> io::Result<()> {
    file.write_all(json)?;
    file.lock_shared()
}

pub fn is_record_held(file: &File) -> bool {
    let outcome = file.try_lock();
    if outcome.is_ok() {
        let _ = file.unlock();
    }
    matches!(outcome, Err(TryLockError::WouldBlock))
}

pub fn author(_file: &Metadata) -> Option<u32> {
    None
}

pub fn own_user() -> Option<u32> {
    None
}

pub fn is_at(_file: &File, path: &Path) -> bool {
    path.exists()
}
