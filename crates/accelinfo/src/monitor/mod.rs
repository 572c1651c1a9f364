//! Live readings, on top of static facts that are fetched once.

mod assemble;
mod catalog;
mod cpu_load;
mod examine;
mod focus;
mod idle_holders;
mod leases;
mod owners;
mod plausible;
mod poll;
mod rates;
mod read_result;
mod rediscovery;
mod signal;
mod slot;
mod timeouts;
mod topology;
mod trends;

use std::fmt;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

pub(crate) use focus::Focus;
pub use poll::Waiting;
pub use signal::Signal;

use crate::discovery::{Machine, Roster};
use crate::model::{DeviceId, Host, Memory, Note, Snapshot, Survey, Topology};
use crate::system::{Contact, Pass, PerProcess, Store, lock};
use crate::{Error, ErrorKind};
use catalog::Catalog;
use poll::{Goal, Poll};
use slot::Slot;
use timeouts::Timeouts;
use topology::TopologyCache;

/// The pause before a second reading, for the rates that need one.
const RATE_PAUSE: Duration = Duration::from_millis(200);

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

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Devices,
    WithLeases,
}

struct Shared {
    machine: Machine,
    state: PerProcess<State>,
}

struct State {
    catalogs: Vec<Arc<Catalog>>,
    host: OnceLock<Host>,
    topology: Arc<TopologyCache>,
    /// What passes keep for the next.
    lasting: Arc<Store>,
    rates_pending: AtomicBool,
    /// When all static facts were last asked for.
    rediscovered: Mutex<Instant>,
}

impl State {
    fn new(machine: &Machine) -> Self {
        let catalogs = machine
            .sources()
            .into_iter()
            .map(Catalog::new)
            .map(Arc::new);
        Self {
            catalogs: catalogs.collect(),
            host: OnceLock::new(),
            topology: Arc::default(),
            lasting: Arc::default(),
            rates_pending: AtomicBool::new(false),
            rediscovered: Mutex::new(Instant::now()),
        }
    }
}

impl Monitor {
    pub(crate) fn of(machine: Machine) -> Self {
        let state = PerProcess::new(State::new(&machine));
        Self(Arc::new(Shared { machine, state }))
    }

    /// Returns the static facts, with visibility worked out for the environment as it is now.
    pub fn survey(&self) -> Survey {
        let pass = self.pass(Contact::Libraries);
        for catalog in &self.state().catalogs {
            catalog.expire_if_outdated(&pass);
            catalog.inventory(&pass);
        }
        self.survey_of(&pass)
    }

    /// Reads every device in turn. It blocks for as long as a driver does.
    pub fn snapshot(&self) -> Snapshot {
        self.read_sequentially(Extent::WithLeases)
    }

    fn read_sequentially(&self, extent: Extent) -> Snapshot {
        let pass = Arc::new(self.pass(Contact::Libraries));
        for catalog in &self.state().catalogs {
            catalog.expire_if_outdated(&pass);
            catalog.read_all(&pass);
            // A device has just come back from a failure.
            if catalog.expire_if_outdated(&pass) {
                catalog.read_all(&pass);
            }
        }
        self.snapshot_of(&pass, self.timeouts(Duration::MAX), Duration::MAX, extent)
    }

    /// Like [`survey`](Self::survey), but returns after `wait` with what it has. It starts threads.
    pub fn survey_within(&self, wait: Duration) -> Survey {
        self.poll_for_survey(wait, |_| ControlFlow::Continue(()))
    }

    /// Reads all devices at once, each on a thread, and returns after `wait` with what it has.
    ///
    /// A device that is merely slow keeps its previous values. One that has none yet is
    /// [`Unavailable`](crate::State::Unavailable) and [starting](crate::Report::is_starting). One
    /// whose call hangs is unavailable too, and is not asked again until that call returns.
    pub fn snapshot_within(&self, wait: Duration) -> Snapshot {
        self.poll_for_snapshot(wait, Extent::WithLeases, |_| ControlFlow::Continue(()))
    }

    /// For a waiting job, which reads the lease folder itself, and comes again soon enough for rates.
    pub(crate) fn snapshot_of_devices(&self) -> Snapshot {
        self.poll_for_snapshot(self.timeout(), Extent::Devices, |_| {
            ControlFlow::Continue(())
        })
    }

    /// Like [`snapshot_within`](Self::snapshot_within), but reads again after 200 ms if some
    /// device's load or power takes two readings.
    pub fn snapshot_with_rates(&self, wait: Duration) -> Snapshot {
        let began = Instant::now();
        let first = self.snapshot_within(wait);
        self.with_rates(first, wait.saturating_sub(began.elapsed()))
    }

    /// Like [`snapshot_with_rates`](Self::snapshot_with_rates), but waits for as long as the
    /// drivers' calls keep returning, each within the [`timeout`](crate::ProbeBuilder::timeout).
    ///
    /// Meanwhile it calls `report` four times a second. If that breaks, it returns with what it has.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    ///
    /// let monitor = accelinfo::Probe::builder().simulate("dgx-h100").build()?.monitor();
    /// let snapshot = monitor.snapshot_when_ready(|waiting| {
    ///     eprintln!("{} devices are still starting", waiting.devices_pending);
    ///     ControlFlow::Continue(())
    /// });
    /// assert_eq!(snapshot.devices.len(), 8);
    /// # Ok::<(), accelinfo::Error>(())
    /// ```
    pub fn snapshot_when_ready(
        &self,
        mut report: impl FnMut(&Waiting) -> ControlFlow<()>,
    ) -> Snapshot {
        let mut time_left = self.timeout();
        let first = self.poll_for_snapshot(Duration::MAX, Extent::WithLeases, |waiting| {
            let flow = report(waiting);
            if flow.is_break() {
                time_left = Duration::ZERO;
            }
            flow
        });
        self.with_rates(first, time_left)
    }

    /// Like [`snapshot_when_ready`](Self::snapshot_when_ready), for the static facts.
    pub fn survey_when_ready(&self, report: impl FnMut(&Waiting) -> ControlFlow<()>) -> Survey {
        self.poll_for_survey(Duration::MAX, report)
    }

    /// Returns how the devices are joined, and what is near each. It is read once, and kept until
    /// [`rediscover`](Self::rediscover).
    ///
    /// It starts threads, and waits for as long as the drivers' calls keep returning.
    ///
    /// ```
    /// let monitor = accelinfo::Probe::builder().simulate("a100-bridged").build()?.monitor();
    /// let link = *monitor.topology().link("nvidia:0".parse()?, "nvidia:1".parse()?).unwrap();
    /// assert_eq!(link.label, Some(accelinfo::LinkLabel::NvLink(12)));
    /// # Ok::<(), accelinfo::Error>(())
    /// ```
    pub fn topology(&self) -> Topology {
        self.topology_within(Duration::MAX)
    }

    /// Like [`topology`](Self::topology), but returns after `wait` with what it has.
    pub fn topology_within(&self, wait: Duration) -> Topology {
        let began = Instant::now();
        let survey = self.survey_within(wait);
        let machine = &self.0.machine;
        let contact = if machine.is_simulated() {
            Contact::Libraries
        } else {
            Contact::Threads
        };
        let pass = Arc::new(self.pass(contact));
        let time_left = wait.saturating_sub(began.elapsed());
        let mut topology = self
            .state()
            .topology
            .get(machine, &pass, &survey, time_left);
        topology
            .notes
            .extend(survey.notes.into_iter().filter(Note::may_hide_devices));
        topology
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
        for catalog in &self.state().catalogs {
            catalog.expire();
        }
        self.state().topology.expire();
        *lock(&self.state().rediscovered) = Instant::now();
    }

    /// Calls [`rediscover`](Self::rediscover) if that is due: every few seconds while `latest` lacks a
    /// driver or has a device that is down, and otherwise every minute. Call it after each snapshot
    /// of a loop. It returns the pause between rediscoveries that now applies.
    pub fn rediscover_if_due(&self, latest: &Snapshot) -> Duration {
        let pause = rediscovery::pause_after(latest);
        let age = lock(&self.state().rediscovered).elapsed();
        if age >= pause {
            self.rediscover();
        }
        pause
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.0.machine.system.timeout
    }

    fn state(&self) -> &State {
        self.0.state.get(|| State::new(&self.0.machine))
    }

    fn pass(&self, contact: Contact) -> Pass {
        Pass::of_monitor(&self.0.machine.system, contact, &self.state().lasting)
    }

    /// A caller who polls often learns of a hang after two of its waits, and no sooner than a second.
    fn timeouts(&self, wait: Duration) -> Timeouts {
        Timeouts {
            longest: self.timeout(),
            shortest: wait.saturating_mul(2).max(Duration::from_secs(1)),
        }
    }

    fn poll_for_survey(
        &self,
        wait: Duration,
        report: impl FnMut(&Waiting) -> ControlFlow<()>,
    ) -> Survey {
        if self.0.machine.is_simulated() {
            return self.survey();
        }
        let pass = self.poll(Goal::StaticFacts, wait, report);

        self.survey_of(&pass)
    }

    fn poll_for_snapshot(
        &self,
        wait: Duration,
        extent: Extent,
        report: impl FnMut(&Waiting) -> ControlFlow<()>,
    ) -> Snapshot {
        if self.0.machine.is_simulated() {
            return self.read_sequentially(extent);
        }
        let began = Instant::now();
        let pass = self.poll(Goal::Readings, wait, report);
        let time_left = wait.saturating_sub(began.elapsed());
        self.snapshot_of(&pass, self.timeouts(wait), time_left, extent)
    }

    /// Returns the pass that it was made in.
    fn poll(
        &self,
        goal: Goal,
        wait: Duration,
        report: impl FnMut(&Waiting) -> ControlFlow<()>,
    ) -> Arc<Pass> {
        let pass = Arc::new(self.pass(Contact::Threads));
        let poll = Poll {
            pass: &pass,
            goal,
            timeouts: self.timeouts(wait),
            wait,
        };
        poll.run(&self.state().catalogs, report);
        pass
    }

    fn with_rates(&self, first: Snapshot, time_left: Duration) -> Snapshot {
        if !self.rates_pending() {
            return first;
        }
        thread::sleep(RATE_PAUSE);
        self.snapshot_within(time_left.saturating_sub(RATE_PAUSE).max(RATE_PAUSE))
    }

    fn survey_of(&self, pass: &Pass) -> Survey {
        let timeouts = self.timeouts(Duration::MAX);
        let (devices, notes) = assemble::static_facts(&self.state().catalogs, pass, timeouts);
        self.0.machine.report(pass, self.host(pass), devices, notes)
    }

    fn snapshot_of(
        &self,
        pass: &Arc<Pass>,
        timeouts: Timeouts,
        time_left: Duration,
        extent: Extent,
    ) -> Snapshot {
        let statuses = assemble::statuses(&self.state().catalogs, pass, timeouts, time_left);
        self.state()
            .rates_pending
            .store(statuses.rates_pending, Ordering::Relaxed);
        let machine = &self.0.machine;
        let mut snapshot = machine.report(pass, self.host(pass), statuses.devices, statuses.notes);
        if let Some(rig) = &machine.rig {
            rig.add_saved_leases(&mut snapshot);
        } else {
            snapshot.host.cpu_percent = cpu_load::of_host(pass);
            idle_holders::count(&mut snapshot.devices, pass);
        }
        let began = Instant::now();
        if pass.leases && extent == Extent::WithLeases {
            leases::add_to(&mut snapshot, pass, time_left);
        }
        if pass.topology {
            let wait = time_left.saturating_sub(began.elapsed());
            snapshot.topology = Some(self.state().topology.get(machine, pass, &snapshot, wait));
        }
        snapshot
    }

    fn host(&self, pass: &Pass) -> Host {
        self.state()
            .host
            .get_or_init(|| self.0.machine.identity(pass))
            .clone()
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
        let mut roster = Roster::new();
        for catalog in self.catalogs_of(id) {
            let inventory = catalog.inventory(pass);
            let entries = inventory
                .slots
                .iter()
                .map(|slot| (slot.device.clone(), Arc::clone(slot)));
            roster.add(entries, Vec::new());
        }
        match roster.devices.iter().position(|device| device.id == id) {
            Some(place) => Ok(roster.companions.swap_remove(place)),
            None => Err(Error::new(
                ErrorKind::NoDevice,
                format!("there is no device {id}"),
            )),
        }
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor")
            .field("simulated", &self.0.machine.is_simulated())
            .finish_non_exhaustive()
    }
}
