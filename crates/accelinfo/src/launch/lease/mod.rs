//! Holding devices for a job, and queueing for them. docs/leases.md gives the rules.

mod attempt;
mod binding;
mod cancel;
mod claims;
#[cfg(unix)]
mod fork;
mod held;
#[cfg(unix)]
mod keeper;
mod keeper_thread;
mod queue;

use std::fmt;
use std::ops::ControlFlow;
use std::thread;
use std::time::{Duration, SystemTime};

pub use binding::Binding;
pub use held::Lease;
#[cfg(unix)]
pub use keeper::Keeper;
pub use queue::Delay;

use crate::Error;
use crate::judge::placement::{Placement, Refusal, Request};
use crate::model::Snapshot;
use crate::monitor::Monitor;
use crate::system::Env;
use attempt::Attempt;

/// A lease outlasts its job by a moment, and we cannot see whether a job in another container has ended.
const FOREIGN_ENDING_WAIT: Duration = Duration::from_millis(200);

/// The leases of a machine, shared with `accelinfo run` and with other users.
///
/// Inside a job that has a lease, these methods choose among that job's devices.
///
/// ```
/// use accelinfo::{Probe, Request};
///
/// # let folder = tempfile::tempdir()?;
/// # let env = [("ACCELINFO_LEASE_DIR", folder.path().to_str().unwrap())];
/// let probe = Probe::builder().simulate("dgx-h100").env(env).build()?;
/// let snapshot = probe.monitor().snapshot();
/// let first = probe.leases().acquire(&snapshot, &Request::new(2))?;
/// assert!(probe.leases().acquire(&snapshot, &Request::new(7)).is_err());
/// first.give_to(&mut std::process::Command::new("train"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Leases {
    env: Env,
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

    /// Like [`Probe::place`](crate::Probe::place), but passes over the devices that are leased, or
    /// that a waiting job keeps. It leases none.
    ///
    /// # Errors
    ///
    /// When the job does not fit, or the lease folder cannot be used.
    pub fn place(&self, snapshot: &Snapshot, request: &Request) -> Result<Placement, LeaseError> {
        let attempt = Attempt::begin(&self.env, snapshot, request, SystemTime::now())?;
        attempt.place().map_err(LeaseError::Refused)
    }

    /// Lets `search` try many requests against one reading of the leases.
    #[cfg(feature = "models")]
    pub(crate) fn with_place<T>(
        &self,
        snapshot: &Snapshot,
        search: impl FnOnce(crate::judge::fit::Place) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let attempt = Attempt::begin(&self.env, snapshot, &Request::new(1), SystemTime::now())?;
        search(&|request, among| attempt.place_among(request, among))
    }

    /// Chooses devices as [`place`](Self::place) does, and leases them.
    ///
    /// # Errors
    ///
    /// As for [`place`](Self::place).
    pub fn acquire(&self, snapshot: &Snapshot, request: &Request) -> Result<Lease, LeaseError> {
        let arrival = SystemTime::now();
        let mut attempt = Attempt::begin(&self.env, snapshot, request, arrival)?;
        match attempt.acquire() {
            Err(LeaseError::Refused(_)) if attempt.has_foreign_holders() => drop(attempt),
            outcome => return outcome,
        }
        thread::sleep(FOREIGN_ENDING_WAIT);
        Attempt::begin(&self.env, snapshot, request, arrival)?.acquire()
    }

    /// Reads `monitor`, and queues until it can [`acquire`](Self::acquire). The job's place in the
    /// queue is fixed by the moment of this call.
    ///
    /// It waits for at most `limit`. With no limit it waits while the job
    /// [may fit later](Refusal::may_fit_later). About once a second or more often it tells `report`
    /// what it waits for, and stops if that breaks.
    ///
    /// # Errors
    ///
    /// The last refusal, or that the lease folder cannot be used.
    pub fn wait_for(
        &self,
        monitor: &Monitor,
        request: &Request,
        limit: Option<Duration>,
        mut report: impl FnMut(Delay<'_>) -> ControlFlow<()>,
    ) -> Result<Lease, LeaseError> {
        queue::Waiter::new(&self.env, request, limit, &mut report).wait(monitor)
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
