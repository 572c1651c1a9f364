//! The lease folder on Windows.

use std::fs::{self, File};
use std::io;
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
