//! The lease folder: one advisory file lock a device, which the kernel drops when the job ends.
//!
//! The files lie directly in a sticky folder that root owns. A folder of our own would belong to
//! the first user, who could then delete the others' files.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use super::os;
use crate::model::{Device, DeviceId, Note, NoteKind, Snapshot};
use crate::platforms;
use crate::system::Env;
use crate::{Error, ErrorKind};

/// The variable that names the lease folder. Only launches that share a folder see each other.
pub const LEASE_DIR_VAR: &str = "ACCELINFO_LEASE_DIR";

/// While this value lives, other launches wait their turn.
pub(super) struct Folder {
    files: Vec<(DeviceId, PathBuf)>,
    _turn: Option<File>,
}

pub(super) enum Attempt {
    Locked(Vec<File>),
    /// Another job holds this device, and none was locked.
    Lost(DeviceId),
}

impl Folder {
    pub fn open(env: &Env, snapshot: &Snapshot) -> Result<Self, Error> {
        let dir = match env.get_os(LEASE_DIR_VAR) {
            Some(dir) if !dir.is_empty() => PathBuf::from(dir),
            _ => os::usual_dir(),
        };
        if let Err(cause) = os::prepare(&dir) {
            let message = format!(
                "cannot keep leases in {}: {cause}; set {LEASE_DIR_VAR} to another folder",
                dir.display()
            );
            return Err(Error::new(ErrorKind::Io, message));
        }
        let mut files = Vec::new();
        for status in snapshot.leaves() {
            let name = file_name(&status.device, snapshot.simulated);
            files.push((status.device.id, dir.join(name)));
        }
        Ok(Self {
            files,
            _turn: wait_for_turn(&dir),
        })
    }

    /// The devices that other jobs hold. One whose file has been tampered with cannot be leased,
    /// and so counts too, with a note.
    pub fn taken(&self, notes: &mut Vec<Note>) -> Vec<DeviceId> {
        let mut taken = Vec::new();
        for (id, path) in &self.files {
            match os::open(path) {
                Ok(file) => {
                    if let Err(TryLockError::WouldBlock) = file.try_lock_shared() {
                        taken.push(*id);
                    }
                }
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => {
                    let message = format!(
                        "cannot use {}, so its device counts as leased: {cause}",
                        path.display()
                    );
                    notes.push(Note::new(NoteKind::LeaseUnusable, message).with_device(*id));
                    taken.push(*id);
                }
            }
        }
        taken
    }

    /// Locks all of `devices`, or none.
    pub fn lock(&self, devices: &[DeviceId]) -> Result<Attempt, Error> {
        let mut locks = Vec::new();
        for (id, path) in &self.files {
            if !devices.contains(id) {
                continue;
            }
            let failure = |cause: io::Error| {
                let message = format!("cannot lease {id} through {}: {cause}", path.display());
                Error::new(ErrorKind::Io, message)
            };
            let file = open_or_create(path).map_err(failure)?;
            match file.try_lock() {
                Ok(()) => locks.push(file),
                Err(TryLockError::WouldBlock) => return Ok(Attempt::Lost(*id)),
                Err(TryLockError::Error(cause)) => return Err(failure(cause)),
            }
        }
        Ok(Attempt::Locked(locks))
    }
}

/// Turns only spare launches from tripping over each other's probes. The device locks alone keep
/// jobs apart, so a launch that is stopped while it has the turn delays the others and no more.
fn wait_for_turn(dir: &Path) -> Option<File> {
    let turn = File::open(dir).ok()?;
    for _ in 0..1000 {
        match turn.try_lock() {
            Ok(()) => return Some(turn),
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(2)),
            Err(TryLockError::Error(_)) => return None,
        }
    }
    None
}

fn file_name(device: &Device, simulated: bool) -> String {
    let key = if simulated {
        format!("simulated-{}", device.id)
    } else {
        platforms::lease_key(device)
    };
    let safe_key = key.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    format!("accelinfo-{safe_key}.lock")
}

/// Opening comes first, as Linux refuses `O_CREAT` on another user's file in a sticky folder.
fn open_or_create(path: &Path) -> io::Result<File> {
    match os::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        outcome => return outcome,
    }
    match os::create(path) {
        Ok(file) => Ok(file),
        // Another launch may have made it in between.
        Err(error) => os::open(path).or(Err(error)),
    }
}
