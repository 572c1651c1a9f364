//! The lease folder on Unix, which users who do not trust each other share.

use std::fs::{self, DirBuilder, File, Metadata, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use log::debug;
use rustix::fs::{Mode, OFlags};

const STICKY: u32 = 0o1000;
const WRITABLE_BY_ALL: u32 = 0o002;
const SHARED: u32 = STICKY | 0o777;

/// The same for every user, and so never from `TMPDIR`.
pub fn usual_dir() -> PathBuf {
    match fs::metadata("/run/lock").map(|dir| dir.permissions().mode() & 0o7777) {
        Ok(mode) if mode & SHARED == SHARED => return "/run/lock".into(),
        Ok(mode) => {
            debug!("using /tmp for leases, as /run/lock has mode {mode:o} and not {SHARED:o}")
        }
        Err(cause) => debug!("using /tmp for leases, as /run/lock cannot be used: {cause}"),
    }
    "/tmp".into()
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

/// Makes a file that nobody else can open, and so lock, until it is published.
pub fn create(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
}

pub fn publish(file: &File) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(0o444))
}

/// The lock shows that the record's job lives, until the last copy of `file` is closed.
pub fn publish_record(mut file: &File, json: &[u8]) -> io::Result<()> {
    file.try_lock()?;
    file.write_all(json)?;
    publish(file)
}

/// This takes a lock until `file` is closed, but none that another such question would see.
pub fn is_record_held(file: &File) -> bool {
    match file.try_lock_shared() {
        Ok(()) => false,
        Err(TryLockError::WouldBlock) => true,
        Err(TryLockError::Error(cause)) => {
            debug!("taking a lease to have ended, as its lock cannot be tested: {cause}");
            false
        }
    }
}

/// Who wrote a file. One that others could have written or linked here speaks for nobody.
pub fn author(file: &Metadata) -> Option<u32> {
    (file.mode() & 0o022 == 0 && file.nlink() == 1).then(|| file.uid())
}

pub fn own_user() -> Option<u32> {
    Some(rustix::process::geteuid().as_raw())
}

pub fn is_at(file: &File, path: &Path) -> bool {
    match (file.metadata(), fs::symlink_metadata(path)) {
        (Ok(ours), Ok(there)) => (ours.dev(), ours.ino()) == (there.dev(), there.ino()),
        _ => false,
    }
}

/// Scripts take the low numbers for their own, as in `exec 3>&1`.
pub fn duplicate(file: &File) -> io::Result<File> {
    const LOWEST_NUMBER: i32 = 100;
    match rustix::io::fcntl_dupfd_cloexec(file, LOWEST_NUMBER) {
        Ok(copy) => Ok(copy.into()),
        Err(cause) => {
            debug!(
                "using a low descriptor for a lease's file, as none from {LOWEST_NUMBER} is to be had: {cause}"
            );
            file.try_clone()
        }
    }
}
