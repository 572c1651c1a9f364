//! The lease folder on Unix, which users who do not trust each other share.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

const STICKY: u32 = 0o1000;
const WRITABLE_BY_ALL: u32 = 0o002;
const SHARED: u32 = STICKY | 0o777;

/// The same for every user, and so never from `TMPDIR`.
pub fn usual_dir() -> PathBuf {
    let is_shared =
        fs::metadata("/run/lock").is_ok_and(|dir| dir.permissions().mode() & SHARED == SHARED);
    PathBuf::from(if is_shared { "/run/lock" } else { "/tmp" })
}

pub fn prepare(dir: &Path) -> io::Result<()> {
    if !dir.exists() {
        if let Some(parent) = dir.parent() {
            fs::create_dir_all(parent)?;
        }
        // With the sticky bit from the start, no other launch can see the folder unsafe.
        match DirBuilder::new().mode(SHARED).create(dir) {
            Ok(()) => fs::set_permissions(dir, Permissions::from_mode(SHARED))?,
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
    let found = fs::metadata(dir)?;
    if !found.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    let mode = found.permissions().mode();
    if mode & WRITABLE_BY_ALL != 0 && mode & STICKY == 0 {
        return Err(io::Error::other(
            "anyone may delete its files (`chmod +t` stops that)",
        ));
    }
    Ok(())
}

/// Another user may have planted a link or a FIFO. Nothing is followed, waited for or written.
pub fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    Ok(file)
}

pub fn create(path: &Path) -> io::Result<File> {
    let file = File::create_new(path)?;
    file.set_permissions(Permissions::from_mode(0o444))?;
    open(path)
}
