//! Leases: one advisory file lock a device, which the kernel drops when the job ends.
//!
//! The files lie directly in a sticky folder that root owns. A folder of our own would belong to
//! the first user, who could then delete the others' files.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use accelinfo::{Device, DeviceId, Snapshot};

use crate::failure::Failure;

const DIR_VAR: &str = "ACCELINFO_LEASE_DIR";

/// The lease folder. While this value lives, other launches wait their turn.
pub struct Leases {
    files: Vec<(DeviceId, PathBuf)>,
    _turn: Option<File>,
}

/// The locks on a job's devices.
pub struct Lease(Vec<File>);

impl Leases {
    pub fn open(snapshot: &Snapshot) -> Result<Self, Failure> {
        let dir = std::env::var_os(DIR_VAR)
            .filter(|dir| !dir.is_empty())
            .map_or_else(platform::usual_dir, PathBuf::from);
        platform::prepare(&dir).map_err(|cause| {
            Failure::Work(format!(
                "cannot keep leases in {}: {cause}; set {DIR_VAR} to another folder",
                dir.display()
            ))
        })?;
        let file_of =
            |device: &Device| (device.id, dir.join(file_name(device, snapshot.simulated)));
        Ok(Self {
            files: snapshot
                .leaves()
                .map(|status| file_of(&status.device))
                .collect(),
            _turn: wait_for_turn(&dir),
        })
    }

    /// The devices that other jobs hold. One whose file has been tampered with cannot be leased, and counts too.
    pub fn taken(&self) -> Vec<DeviceId> {
        let is_held = |path: &Path| match platform::open(path) {
            Ok(file) => matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => false,
            Err(cause) => {
                crate::output::warn(format_args!(
                    "cannot use {}, so its device counts as leased: {cause}",
                    path.display()
                ));
                true
            }
        };
        self.files
            .iter()
            .filter(|(_, path)| is_held(path))
            .map(|(id, _)| *id)
            .collect()
    }

    /// Takes all of `devices`, or none and names one that another job holds.
    pub fn take(&self, devices: &[DeviceId]) -> Result<Result<Lease, DeviceId>, Failure> {
        let mut locks = Vec::new();
        for (id, path) in self.files.iter().filter(|(id, _)| devices.contains(id)) {
            let action = || format!("lease {id} through {}", path.display());
            let file = open_or_create(path).map_err(Failure::cannot(action()))?;
            match file.try_lock() {
                Ok(()) => locks.push(file),
                Err(TryLockError::WouldBlock) => return Ok(Err(*id)),
                Err(TryLockError::Error(cause)) => return Err(Failure::cannot(action())(cause)),
            }
        }
        Ok(Ok(Lease(locks)))
    }
}

impl Lease {
    /// Leaves the locks open for the job that this process is about to become.
    pub fn pass_on(self) -> io::Result<()> {
        self.0.iter().try_for_each(platform::keep_across_exec)?;
        std::mem::forget(self);
        Ok(())
    }
}

/// Turns only spare launches from tripping over each other's probes. The device locks alone keep
/// jobs apart, so a launch that is stopped while it has the turn delays the others and no more.
fn wait_for_turn(dir: &Path) -> Option<File> {
    let turn = File::open(dir).ok()?;
    for _ in 0..1000 {
        match turn.try_lock() {
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(2)),
            outcome => return outcome.ok().map(|()| turn),
        }
    }
    None
}

/// Named by what is the same in every container: an index is not.
fn file_name(device: &Device, simulated: bool) -> String {
    let board = device
        .pci_address
        .map(|address| address.to_string())
        .or_else(|| device.uuid.clone());
    let part = device
        .mig
        .map(|mig| format!("-{}.{}", mig.gpu_instance, mig.compute_instance))
        .or_else(|| Some(format!("-{}", device.id.partition?)));
    let key = match board {
        _ if simulated => format!("simulated-{}", device.id),
        Some(board) => format!("{}-{board}{}", device.vendor, part.unwrap_or_default()),
        None => device.id.to_string(),
    };
    format!(
        "accelinfo-{}.lock",
        key.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-")
    )
}

/// Opening comes first, as Linux refuses `O_CREAT` on another user's file in a sticky folder.
fn open_or_create(path: &Path) -> io::Result<File> {
    platform::open(path).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            platform::create(path).or_else(|error| platform::open(path).map_err(|_| error))
        }
        _ => Err(error),
    })
}

#[cfg(unix)]
mod platform {
    use std::os::unix::fs::PermissionsExt;

    use rustix::fs::{Mode, OFlags};

    use super::*;

    const STICKY: u32 = 0o1000;
    const SHARED: u32 = STICKY | 0o777;

    /// The same for every user, and so never from `TMPDIR`.
    pub fn usual_dir() -> PathBuf {
        let is_shared =
            fs::metadata("/run/lock").is_ok_and(|dir| dir.permissions().mode() & SHARED == SHARED);
        if is_shared { "/run/lock" } else { "/tmp" }.into()
    }

    pub fn prepare(dir: &Path) -> io::Result<()> {
        if !dir.exists() {
            dir.parent().map_or(Ok(()), fs::create_dir_all)?;
            // With the sticky bit from the start, no other launch can see the folder unsafe.
            match std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), SHARED)
                .create(dir)
            {
                Ok(()) => fs::set_permissions(dir, fs::Permissions::from_mode(SHARED))?,
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
        let found = fs::metadata(dir)?;
        match found.permissions().mode() {
            _ if !found.is_dir() => Err(io::ErrorKind::NotADirectory.into()),
            mode if mode & 0o002 != 0 && mode & STICKY == 0 => Err(io::Error::other(
                "anyone may delete its files (`chmod +t` stops that)",
            )),
            _ => Ok(()),
        }
    }

    /// Another user may have planted a link or a FIFO. Nothing is followed, waited for or written.
    pub fn open(path: &Path) -> io::Result<File> {
        let file = File::from(rustix::fs::open(
            path,
            OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC,
            Mode::empty(),
        )?);
        if file.metadata()?.is_file() {
            Ok(file)
        } else {
            Err(io::Error::other("it is not a plain file"))
        }
    }

    pub fn create(path: &Path) -> io::Result<File> {
        let file = File::create_new(path)?;
        file.set_permissions(fs::Permissions::from_mode(0o444))?;
        open(path)
    }

    pub fn keep_across_exec(file: &File) -> io::Result<()> {
        Ok(rustix::io::fcntl_setfd(file, rustix::io::FdFlags::empty())?)
    }
}

#[cfg(not(unix))]
mod platform {
    use super::*;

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

    /// This process outlives the job, and keeps the locks itself.
    pub fn keep_across_exec(_file: &File) -> io::Result<()> {
        Ok(())
    }
}
