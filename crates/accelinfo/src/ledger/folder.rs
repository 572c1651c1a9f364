//! Where the lease folder is, and taking turns in it.
//!
//! The files lie directly in a sticky folder that root owns. A folder of our own would belong to
//! the first user, who could then delete the others' files.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use super::os;
use crate::system::Env;
use crate::{Error, ErrorKind};

/// The variable that names the lease folder. Only launches that share a folder see each other.
pub const LEASE_DIR_VAR: &str = "ACCELINFO_LEASE_DIR";

pub(super) const PREFIX: &str = "accelinfo-";

#[derive(Clone, Debug)]
pub(crate) struct Folder(PathBuf);

/// While this value lives, other launches wait.
pub(crate) struct Turn {
    lock: Option<File>,
}

impl Folder {
    pub fn of(env: &Env) -> Self {
        let dir = match env.get_os(LEASE_DIR_VAR) {
            Some(dir) if !dir.is_empty() => PathBuf::from(dir),
            _ => os::usual_dir(),
        };
        // A lease outlasts a change of the working directory.
        Self(std::path::absolute(&dir).unwrap_or(dir))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.0.join(format!("{PREFIX}{name}.{extension}"))
    }

    /// Makes it if it is missing, and checks that it is safe.
    pub fn prepare(&self) -> Result<(), Error> {
        os::prepare(&self.0).map_err(|cause| self.failure(&cause))
    }

    pub fn failure(&self, cause: &io::Error) -> Error {
        let message = format!(
            "cannot keep leases in {}: {cause}; set {LEASE_DIR_VAR} to another folder",
            self.0.display()
        );
        Error::new(ErrorKind::Io, message)
    }

    /// Turns only spare launches from tripping over each other. Jobs are kept apart without them, so
    /// a launch that is stopped while it has the turn delays the others by their `patience` and no more.
    pub fn take_turn(&self, patience: Duration) -> Turn {
        let began = Instant::now();
        if let Ok(dir) = File::open(&self.0) {
            loop {
                match dir.try_lock() {
                    Ok(()) => return Turn { lock: Some(dir) },
                    Err(TryLockError::WouldBlock) if began.elapsed() < patience => {
                        thread::sleep(Duration::from_millis(2));
                    }
                    Err(_) => break,
                }
            }
        }
        Turn { lock: None }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Closing would not do, as a child that another thread has forked has a copy.
        if let Some(dir) = &self.lock {
            let _ = dir.unlock();
        }
    }
}

/// Makes the folder of `file` again, if that has been deleted too.
pub(super) fn restore_around(file: &Path) {
    if let Some(folder) = file.parent() {
        let _ = os::prepare(folder);
    }
}
