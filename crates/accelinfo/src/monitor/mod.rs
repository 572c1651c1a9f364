//! Live readings, on top of static facts that are fetched once.

mod bounded;
mod catalog;
pub(crate) mod plausible;
mod rates;
mod slot;

use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::model::{Device, DeviceId, DeviceStatus, Host, Memory, Note, Snapshot, Survey};
use crate::system::{Contact, Pass, PerProcess};
use crate::{Error, ErrorKind, Probe, visibility};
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
    probe: Probe,
    state: PerProcess<State>,
}

struct State {
    catalogs: Vec<Arc<Catalog>>,
    host: OnceLock<Host>,
    progress: Arc<bounded::Progress>,
    rates_pending: AtomicBool,
}

impl State {
    fn new(probe: &Probe) -> Self {
        let catalogs = probe
            .machine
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
    /// Makes a monitor of this machine. Use [`Probe::monitor`] for any other settings.
    ///
    /// # Errors
    ///
    /// If [`SIMULATE_VAR`](crate::SIMULATE_VAR) is set to a malformed rig.
    pub fn new() -> Result<Self, Error> {
        Ok(Probe::builder().build()?.monitor())
    }

    pub(crate) fn of(probe: Probe) -> Self {
        Self(Arc::new(Shared {
            state: PerProcess::new(State::new(&probe)),
            probe,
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
        self.survey_of(
            &pass,
            &bounded::Round::new(self.state(), &pass, wait).discover(),
        )
    }

    /// Reads all devices at once, each on a thread, and returns after `wait` with what it has.
    ///
    /// A device whose call hangs is [`Unavailable`](crate::State::Unavailable), and is not asked
    /// again until that call returns. One that is merely slow keeps its previous values.
    pub fn snapshot_within(&self, wait: Duration) -> Snapshot {
        if self.0.probe.machine.is_simulated() {
            return self.snapshot();
        }
        let pass = Arc::new(self.pass(Contact::Threads));
        let round = bounded::Round::new(self.state(), &pass, wait);
        self.snapshot_of(&pass, &round.discover_and_read(), |slot| {
            slot.latest(&pass, round.patience)
        })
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

    fn state(&self) -> &State {
        self.0.state.get(|| State::new(&self.0.probe))
    }

    fn pass(&self, contact: Contact) -> Pass {
        Pass::new(&self.0.probe.system, contact)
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
        let missing = || Error::new(ErrorKind::NoDevice, format!("there is no device {id}"));
        let pass = self.pass(Contact::Libraries);
        let catalog = self
            .state()
            .catalogs
            .iter()
            .find(|catalog| {
                catalog
                    .source
                    .vendor()
                    .is_none_or(|vendor| vendor == id.vendor)
            })
            .ok_or_else(missing)?;
        let attempt = || {
            read(
                catalog.inventory(&pass).slot(id).ok_or_else(missing)?,
                &pass,
            )
        };
        attempt()
            .or_else(|error| {
                if catalog.expire_if_outdated(&pass) {
                    attempt()
                } else {
                    Err(error)
                }
            })
            .map_err(|error| {
                if error.kind() == ErrorKind::NoDevice {
                    error
                } else {
                    Error::new(error.kind(), format!("{id}: {error}"))
                }
            })
    }

    fn survey_of(&self, pass: &Pass, inventories: &[Arc<Inventory>]) -> Survey {
        let (devices, notes) = static_facts(pass, inventories);
        self.0
            .probe
            .machine
            .report(pass, self.host(pass), devices, notes)
    }

    fn snapshot_of(
        &self,
        pass: &Pass,
        inventories: &[Arc<Inventory>],
        outcome_of: impl Fn(&Slot) -> Outcome,
    ) -> Snapshot {
        let (devices, mut notes) = static_facts(pass, inventories);
        let mut rates_pending = false;
        let slots = inventories.iter().flat_map(|inventory| &inventory.slots);
        let statuses = devices.into_iter().zip(slots).map(|(device, slot)| {
            let outcome = outcome_of(slot);
            rates_pending |= outcome.rates_pending;
            let sample_age_seconds = outcome
                .taken
                .map(|taken| pass.now().saturating_duration_since(taken).as_millis() as f64 / 1e3);
            notes.extend(
                outcome
                    .notes
                    .into_iter()
                    .map(|note| note.with_device(device.id)),
            );
            DeviceStatus {
                device,
                state: outcome.state,
                sample: outcome.sample,
                sample_age_seconds,
                processes: outcome.processes,
            }
        });
        let statuses = statuses.collect();
        let mut seen = HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        self.state()
            .rates_pending
            .store(rates_pending, Ordering::Relaxed);
        self.0
            .probe
            .machine
            .report(pass, self.host(pass), statuses, notes)
    }

    fn host(&self, pass: &Pass) -> Host {
        self.state()
            .host
            .get_or_init(|| self.0.probe.machine.identity(pass))
            .clone()
    }
}

fn static_facts(pass: &Pass, inventories: &[Arc<Inventory>]) -> (Vec<Device>, Vec<Note>) {
    let mut devices: Vec<_> = inventories
        .iter()
        .flat_map(|inventory| &inventory.slots)
        .map(|slot| slot.device.clone())
        .collect();
    let mut notes = inventories
        .iter()
        .flat_map(|inventory| inventory.notes.iter().cloned())
        .collect();
    visibility::apply(&mut devices, &pass.env, &mut notes);
    (devices, notes)
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Monitor").field(&self.0.probe).finish()
    }
}
