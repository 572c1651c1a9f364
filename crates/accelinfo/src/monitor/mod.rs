//! Live readings, on top of static facts that are fetched once.

mod catalog;
mod plausible;
mod rates;
mod round;
mod slot;
mod task;

use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use crate::discovery::{Machine, Roster};
use crate::model::{DeviceId, DeviceStatus, Host, Memory, Snapshot, Survey};
use crate::system::{Contact, Pass, PerProcess};
use crate::{Error, ErrorKind};
use catalog::{Catalog, Inventory};

use slot::{Outcome, Slot};

/// Reads devices again and again, cheaply.
///
/// Static facts are fetched on first use and kept until [`rediscover`](Self::rediscover). Clones
/// share them, and no lock is held while a device is read. A forked child starts afresh by itself.
///
/// Unlike the surveys, a monitor loads NVML into this process and may query device nodes.
///
/// ```
/// let monitor = accelinfo::Probe::builder().simulate("dgx-h100").build()?.monitor();
/// for status in monitor.snapshot().devices {
///     println!("{}: {:?} MiB free", status.device.id, status.memory().available_mib());
/// }
/// # Ok::<(), accelinfo::Error>(())
/// ```
#[derive(Clone)]
pub struct Monitor(Arc<Shared>);

struct Shared {
    machine: Machine,
    state: PerProcess<State>,
}

struct State {
    catalogs: Vec<Arc<Catalog>>,
    host: OnceLock<Host>,
    progress: Arc<task::Progress>,
    rates_pending: AtomicBool,
}

impl State {
    fn new(machine: &Machine) -> Self {
        let catalogs = machine
            .sources()
            .into_iter()
            .map(|source| Arc::new(Catalog::new(source)))
            .collect();
        Self {
            catalogs,
            host: OnceLock::new(),
            progress: Arc::default(),
            rates_pending: false.into(),
        }
    }
}

impl Monitor {
    pub(crate) fn of(machine: Machine) -> Self {
        Self(Arc::new(Shared {
            state: PerProcess::new(State::new(&machine)),
            machine,
        }))
    }

    /// Returns the static facts, with visibility worked out for the environment as it is now.
    pub fn survey(&self) -> Survey {
        let pass = self.pass(Contact::Libraries);
        self.survey_of(&pass, &self.inventories(&pass))
    }

    /// Reads every device in turn. It blocks for as long as a driver does.
    pub fn snapshot(&self) -> Snapshot {
        let pass = self.pass(Contact::Libraries);
        self.snapshot_of(&pass, &self.inventories(&pass), |slot| slot.read(&pass))
    }

    /// Like [`survey`](Self::survey), but returns after `wait` with what it has. It starts threads.
    pub fn survey_within(&self, wait: Duration) -> Survey {
        let pass = Arc::new(self.pass(Contact::Threads));
        self.survey_of(&pass, &self.round(&pass, wait).discover())
    }

    /// Reads all devices at once, each on a thread, and returns after `wait` with what it has.
    ///
    /// A device whose call hangs is [`Unavailable`](crate::State::Unavailable), and is not asked
    /// again until that call returns. One that is merely slow keeps its previous values.
    pub fn snapshot_within(&self, wait: Duration) -> Snapshot {
        if self.0.machine.is_simulated() {
            return self.snapshot();
        }
        let pass = Arc::new(self.pass(Contact::Threads));
        let round = self.round(&pass, wait);
        self.snapshot_of(&pass, &round.discover_and_read(), |slot| {
            slot.latest(&pass, round.patience)
        })
    }

    /// Like [`snapshot_within`](Self::snapshot_within), but reads again after 200 ms if some
    /// device's load or power takes two readings.
    pub fn snapshot_with_rates(&self, wait: Duration) -> Snapshot {
        const PAUSE: Duration = Duration::from_millis(200);
        let started = Instant::now();
        let first = self.snapshot_within(wait);
        if !self.rates_pending() {
            return first;
        }
        thread::sleep(PAUSE);
        self.snapshot_within(wait.saturating_sub(started.elapsed()).max(PAUSE))
    }

    /// Returns whether the last snapshot lacks a device's load or power only because that takes two
    /// readings. Another snapshot after a short pause will have it.
    pub fn rates_pending(&self) -> bool {
        self.state().rates_pending.load(Ordering::Relaxed)
    }

    /// Reads one device's memory now. On a discrete NVIDIA or AMD GPU that is one driver call.
    ///
    /// # Errors
    ///
    /// If there is no such device, or it is asleep, has failed or cannot be read. A figure that
    /// the platform lacks is no error: it is `None`.
    pub fn memory(&self, id: DeviceId) -> Result<Memory, Error> {
        self.with_slot(id, Slot::memory)
    }

    /// Like [`memory`](Self::memory), but reuses this method's last answer if it is younger than `ttl`.
    ///
    /// # Errors
    ///
    /// As for [`memory`](Self::memory). Errors are not cached.
    pub fn memory_cached(&self, id: DeviceId, ttl: Duration) -> Result<Memory, Error> {
        self.with_slot(id, |slot, pass| slot.memory_cached(pass, ttl))
    }

    /// Has the next call fetch the static facts again, to find a late driver or a new MIG layout.
    pub fn rediscover(&self) {
        self.state()
            .catalogs
            .iter()
            .for_each(|catalog| catalog.expire());
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.0.machine.system.timeout
    }

    fn state(&self) -> &State {
        self.0.state.get(|| State::new(&self.0.machine))
    }

    fn pass(&self, contact: Contact) -> Pass {
        self.0.machine.pass(contact)
    }

    fn round<'a>(&'a self, pass: &'a Arc<Pass>, wait: Duration) -> round::Round<'a> {
        round::Round::new(&self.state().catalogs, &self.state().progress, pass, wait)
    }

    fn inventories(&self, pass: &Pass) -> Vec<Arc<Inventory>> {
        let current = |catalog: &Arc<Catalog>| {
            catalog.expire_if_outdated(pass);
            catalog.inventory(pass)
        };
        self.state().catalogs.iter().map(current).collect()
    }

    fn with_slot(
        &self,
        id: DeviceId,
        read: impl Fn(&Slot, &Pass) -> Result<Memory, Error>,
    ) -> Result<Memory, Error> {
        let pass = self.pass(Contact::Libraries);
        let mut answer = read(&*self.slot(id, &pass)?, &pass);
        // It may have been asleep when it was discovered.
        if answer.is_err() {
            let mut any_outdated = false;
            for catalog in self.catalogs_of(id) {
                any_outdated |= catalog.expire_if_outdated(&pass);
            }
            if any_outdated {
                answer = read(&*self.slot(id, &pass)?, &pass);
            }
        }
        answer.map_err(|error| Error::new(error.kind(), format!("{id}: {error}")))
    }

    fn catalogs_of(&self, id: DeviceId) -> impl Iterator<Item = &Arc<Catalog>> {
        self.state()
            .catalogs
            .iter()
            .filter(move |catalog| catalog.source.may_list(id.vendor))
    }

    /// Finds a device, and discovers no other vendor's.
    fn slot(&self, id: DeviceId, pass: &Pass) -> Result<Arc<Slot>, Error> {
        // A vendor's first source keeps its ids, so the usual case needs no merging and no allocation.
        if let Some(first) = self.catalogs_of(id).next()
            && let Some(slot) = first.inventory(pass).slot(id)
        {
            return Ok(Arc::clone(slot));
        }
        let inventories: Vec<_> = self
            .catalogs_of(id)
            .map(|catalog| catalog.inventory(pass))
            .collect();
        let mut roster = merged(&inventories);
        match roster.devices.iter().position(|device| device.id == id) {
            Some(place) => Ok(roster.companions.swap_remove(place)),
            None => Err(Error::new(
                ErrorKind::NoDevice,
                format!("there is no device {id}"),
            )),
        }
    }

    fn survey_of(&self, pass: &Pass, inventories: &[Arc<Inventory>]) -> Survey {
        let mut roster = merged(inventories);
        roster.apply_masks(&pass.env);
        self.0
            .machine
            .report(pass, self.host(pass), roster.devices, roster.notes)
    }

    fn snapshot_of(
        &self,
        pass: &Pass,
        inventories: &[Arc<Inventory>],
        outcome_of: impl Fn(&Slot) -> Outcome,
    ) -> Snapshot {
        let mut roster = merged(inventories);
        roster.apply_masks(&pass.env);
        let mut notes = roster.notes;
        let mut statuses = Vec::new();
        let mut rates_pending = false;
        for (device, slot) in roster.devices.into_iter().zip(roster.companions) {
            let outcome = outcome_of(&slot);
            rates_pending |= outcome.rates_pending;
            for note in outcome.notes {
                notes.push(note.with_device(device.id));
            }
            let age = outcome
                .taken
                .map(|taken| pass.now().saturating_duration_since(taken));
            statuses.push(DeviceStatus {
                device,
                state: outcome.state,
                sample: outcome.sample,
                sample_age_seconds: age.map(|age| age.as_millis() as f64 / 1e3),
                processes: outcome.processes,
            });
        }
        let mut seen = HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        self.state()
            .rates_pending
            .store(rates_pending, Ordering::Relaxed);
        self.0
            .machine
            .report(pass, self.host(pass), statuses, notes)
    }

    fn host(&self, pass: &Pass) -> Host {
        self.state()
            .host
            .get_or_init(|| self.0.machine.identity(pass))
            .clone()
    }
}

fn merged(inventories: &[Arc<Inventory>]) -> Roster<Arc<Slot>> {
    let mut roster = Roster::new();
    for inventory in inventories {
        let entries = inventory
            .slots
            .iter()
            .map(|slot| (slot.device.clone(), Arc::clone(slot)));
        roster.add(entries, inventory.notes.clone());
    }
    roster
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor")
            .field("simulated", &self.0.machine.is_simulated())
            .finish_non_exhaustive()
    }
}
