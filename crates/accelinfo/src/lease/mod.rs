//! Holding devices for a job, so that two launches on one machine never get the same one.

mod folder;
#[cfg(unix)]
mod inherit;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "windows.rs")]
mod os;

use std::fmt;
use std::fs::File;
use std::ops::ControlFlow;
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

pub use folder::LEASE_DIR_VAR;

use crate::Error;
use crate::model::{DeviceId, Note, Snapshot};
use crate::monitor::Monitor;
use crate::placement::{self, Placement, Refusal, Request};
use crate::system::Env;
use folder::{Attempt, Folder};

const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// The leases of a machine, shared with `accelinfo run` and with other users.
///
/// ```
/// use accelinfo::{Probe, Request};
///
/// # let folder = tempfile::tempdir()?;
/// # let env = [(accelinfo::LEASE_DIR_VAR, folder.path().to_str().unwrap())];
/// let probe = Probe::builder().simulate("dgx-h100").env(env).build()?;
/// let snapshot = probe.monitor().snapshot();
/// let first = probe.leases().acquire(&snapshot, &Request::new(6))?;
/// assert!(probe.leases().acquire(&snapshot, &Request::new(3)).is_err());
/// first.give_to(&mut std::process::Command::new("train"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Leases {
    env: Env,
}

/// The devices that a job holds. Dropping it gives them back.
///
/// A child that is forked, and runs no other program, shares the lease until it ends or drops its copy.
#[derive(Debug)]
#[must_use = "dropping a lease ends it"]
pub struct Lease {
    placement: Placement,
    busy: Vec<DeviceId>,
    #[cfg_attr(not(unix), expect(dead_code, reason = "they are only kept open"))]
    locks: Arc<[File]>,
}

/// Why no devices were given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LeaseError {
    /// The job does not fit.
    Refused(Refusal),
    /// The lease folder cannot be used.
    Failed(Error),
}

impl Leases {
    pub(crate) fn new(env: Env) -> Self {
        Self { env }
    }

    /// Like [`Probe::place`](crate::Probe::place), but passes over leased devices. It leases none.
    ///
    /// # Errors
    ///
    /// When the job does not fit, or the lease folder cannot be used.
    pub fn place(&self, snapshot: &Snapshot, request: &Request) -> Result<Placement, LeaseError> {
        let folder = Folder::open(&self.env, snapshot)?;
        let mut notes = Vec::new();
        let request = request.clone().excluding(folder.taken(&mut notes));
        self.place_with_notes(snapshot, &request, notes)
    }

    /// Chooses devices as [`place`](Self::place) does, and leases them.
    ///
    /// # Errors
    ///
    /// As for [`place`](Self::place).
    pub fn acquire(&self, snapshot: &Snapshot, request: &Request) -> Result<Lease, LeaseError> {
        let folder = Folder::open(&self.env, snapshot)?;
        let mut notes = Vec::new();
        let mut request = request.clone().excluding(folder.taken(&mut notes));
        loop {
            let placement = self.place_with_notes(snapshot, &request, notes.clone())?;
            match folder.lock(&placement.devices)? {
                Attempt::Locked(locks) => {
                    let busy = busy_among(&placement.devices, snapshot);
                    return Ok(Lease {
                        placement,
                        busy,
                        locks: locks.into(),
                    });
                }
                Attempt::Lost(device) => request = request.excluding([device]),
            }
        }
    }

    /// Reads `monitor` and tries to [`acquire`](Self::acquire) until the job fits.
    ///
    /// It waits for at most `limit`. With no limit it waits while the job
    /// [may fit later](Refusal::may_fit_later). Before each pause it gives `waiting` the reasons,
    /// and stops if that breaks.
    ///
    /// # Errors
    ///
    /// The last refusal, or that the lease folder cannot be used.
    pub fn wait_for(
        &self,
        monitor: &Monitor,
        request: &Request,
        limit: Option<Duration>,
        mut waiting: impl FnMut(&Refusal) -> ControlFlow<()>,
    ) -> Result<Lease, LeaseError> {
        let started = Instant::now();

        loop {
            let snapshot = monitor.snapshot_with_rates(monitor.timeout());
            let refusal = match self.acquire(&snapshot, request) {
                Err(LeaseError::Refused(refusal)) => refusal,
                outcome => return outcome,
            };
            let is_worth_waiting = match limit {
                Some(limit) => started.elapsed() < limit,
                None => refusal.may_fit_later,
            };
            if !is_worth_waiting || waiting(&refusal).is_break() {
                return Err(LeaseError::Refused(refusal));
            }
            monitor.rediscover_if_due(&snapshot);
            thread::sleep(RETRY_PAUSE);
        }
    }

    fn place_with_notes(
        &self,
        snapshot: &Snapshot,
        request: &Request,
        notes: Vec<Note>,
    ) -> Result<Placement, LeaseError> {
        match placement::place(snapshot, request, &self.env) {
            Ok(mut placement) => {
                placement.notes.extend(notes);
                Ok(placement)
            }
            Err(mut refusal) => {
                refusal.notes.extend(notes);
                Err(LeaseError::Refused(refusal))
            }
        }
    }
}

fn busy_among(chosen: &[DeviceId], snapshot: &Snapshot) -> Vec<DeviceId> {
    let mut busy = Vec::new();
    for status in &snapshot.devices {
        if chosen.contains(&status.device.id) && status.is_idle() == Some(false) {
            busy.push(status.device.id);
        }
    }
    busy
}

impl Lease {
    /// Returns the devices, and the variables that select them.
    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    /// Returns those of its devices that had other work, not under a lease, when they were chosen.
    pub fn busy_devices(&self) -> &[DeviceId] {
        &self.busy
    }

    /// Sets the job's variables in `command`, and on Unix makes its process hold the lease too.
    ///
    /// No other command inherits it. On Unix the devices are free once this value and `command`
    /// are dropped and the job has ended, so a job keeps them even if its launcher dies.
    /// Windows cannot hand a lease over: keep this value until the job has ended.
    pub fn give_to(&self, command: &mut Command) {
        command.envs(&self.placement.env);
        #[cfg(unix)]
        inherit::keep_open_in(command, Arc::clone(&self.locks));
    }
}

impl fmt::Debug for Leases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Leases").finish_non_exhaustive()
    }
}

impl From<Error> for LeaseError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl fmt::Display for LeaseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(refusal) => refusal.fmt(f),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for LeaseError {}
