//! One try for a lease, under the folder lock: read the ledger, choose devices, and take them.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};
use std::{io, thread};

use log::debug;

use super::LeaseError;
use super::claims::Rivals;
use super::held::Lease;
use crate::Error;
use crate::judge::placement::{self, Placement, Refusal, Request};
use crate::ledger::{
    self, DeviceLock, Folder, FolderLock, Holding, LEASE_VAR, Ledger, LedgerEntry, Names,
    OwnRecord, Record, RecordId, Role,
};
use crate::model::{DeviceId, Note, NoteKind, Snapshot};
use crate::system::Env;
use crate::system::native::job_ids::job_id_of;

const FOLDER_LOCK_WAIT: Duration = Duration::from_secs(2);

/// How long the keeper of a job that has just ended may take to notice.
const ENDING_WAIT: Duration = Duration::from_millis(700);

/// After this many clashes with launches that lack the folder lock, their devices are passed over.
const MOST_RETRIES: u32 = 8;

/// Keeps a record small, however deep the jobs are nested.
const MOST_OUTER: usize = 64;

pub(super) struct Attempt<'a> {
    env: &'a Env,
    snapshot: &'a Snapshot,
    request: Request,
    /// What a record of this job would say, less its devices.
    own: Record,
    folder: Folder,
    names: Names,
    ledger: Ledger,
    /// The devices that other launches kept taking first.
    contested: Vec<DeviceId>,
    _folder_lock: FolderLock,
}

enum TakeResult {
    Taken(Box<Holding>),
    /// Another job came between our reading and our taking.
    Clashed(DeviceId),
}

impl<'a> Attempt<'a> {
    /// The job yields to those that have waited since before its `arrival`.
    pub fn begin(
        env: &'a Env,
        snapshot: &'a Snapshot,
        request: &Request,
        arrival: SystemTime,
    ) -> Result<Self, Error> {
        let folder = Folder::of(env);
        folder.prepare()?;
        let names = Names::of(snapshot.leaves().map(AsRef::as_ref), snapshot.simulated);
        // Without this wait, `run a; run b` would refuse `b`.
        Ledger::read_holders(&folder, &names)
            .unwrap_or_default()
            .let_ended_jobs_go(&folder, &names, ENDING_WAIT);
        let mut attempt = Self {
            env,
            snapshot,
            request: request.clone(),
            own: Record {
                count: request.count,
                memory_bytes: request.memory_bytes,
                shared: request.is_shared(),
                admits: request.admits,
                name: request.name.as_deref().map(Record::label),
                program: request.program.as_deref().map(Record::label),
                ..Record::new(arrival)
            },
            _folder_lock: folder.lock(FOLDER_LOCK_WAIT),
            folder,
            names,
            ledger: Ledger::default(),
            contested: Vec::new(),
        };
        attempt.read_ledger()?;
        attempt.ledger.tidy();
        Ok(attempt)
    }

    fn read_ledger(&mut self) -> Result<(), Error> {
        self.ledger =
            Ledger::read(&self.folder, &self.names).map_err(|cause| self.folder.failure(&cause))?;
        let outer = self.parent().map(|parent| parent.record.ancestors());
        self.own.outer = outer.into_iter().flatten().take(MOST_OUTER).collect();
        self.own.parent = self.parent().map(|parent| parent.id);
        // Inside a job, the devices' locks are that job's.
        if self.own.parent.is_none() {
            self.ledger
                .try_locks(&self.folder, &self.names, self.own.shared);
        }
        Ok(())
    }

    /// The lease that this process runs inside. Its job id still tells after `env -i`.
    fn parent(&self) -> Option<&LedgerEntry> {
        let id = match self.env.get(LEASE_VAR) {
            Some(text) if !text.is_empty() => text
                .parse()
                .inspect_err(|cause| debug!("ignoring {LEASE_VAR}: {cause}"))
                .ok()?,
            _ => job_id_of(std::process::id())?,
        };
        let mut holders = self.ledger.holders.iter();
        holders.find(|entry| {
            entry.id == RecordId(id) && entry.may_be_ours() && !entry.devices.is_empty()
        })
    }

    /// The waiters that came before this job and are not stopped, the first in line first.
    pub fn ahead(&self) -> Vec<LedgerEntry> {
        let queue = self.ledger.queue_of(self.own.parent);
        let ahead = queue.take_while(|waiter| waiter.record.since < self.own.since);
        ahead.cloned().collect()
    }

    /// The jobs whose end could let this one in.
    pub fn holders(&self) -> Vec<LedgerEntry> {
        let mut holders = self.ledger.holders.clone();
        holders.retain(|holder| holder.parent == self.own.parent);
        holders
    }

    /// Whether some lease may have just ended without our being able to tell.
    pub fn has_foreign_holders(&self) -> bool {
        self.holders().iter().any(|holder| holder.pid.is_none())
    }

    pub fn place(&self) -> Result<Placement, Refusal> {
        self.place_among(&self.request, None)
    }

    /// `request` must be shared only if this attempt's own is.
    pub fn place_among(
        &self,
        request: &Request,
        chosen: Option<&[DeviceId]>,
    ) -> Result<Placement, Refusal> {
        let rivals = Rivals {
            ledger: &self.ledger,
            parent: self.parent(),
            ahead: &self.ahead(),
            contested: &self.contested,
            chosen,
        };
        let (snapshot, request) = rivals.apply(self.snapshot, request);
        let mut outcome = placement::place(&snapshot, &request, self.env);
        match &mut outcome {
            Ok(placement) => placement.notes.extend(self.notes()),
            Err(refusal) => refusal.notes.extend(self.notes()),
        }
        outcome
    }

    fn notes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for (id, trouble) in &self.ledger.unusable {
            let message =
                format!("its device counts as leased, as a lock cannot be used: {trouble}");
            notes.push(Note::new(NoteKind::LeaseUnusable, message).with_device(*id));
        }
        notes
    }

    pub fn acquire(&mut self) -> Result<Lease, LeaseError> {
        let all: Vec<DeviceId> = self.names.devices().collect();
        let mut clashes = 0;
        loop {
            let pause = self.time_to_settle(&all);
            if !pause.is_zero() {
                thread::sleep(pause);
                self.read_ledger()?;
            }
            let placement = self.place().map_err(LeaseError::Refused)?;
            let id = RecordId::random();
            match self
                .take(id, &placement.devices)
                .map_err(|cause| self.folder.failure(&cause))?
            {
                TakeResult::Taken(holding) => {
                    return Ok(Lease::new(
                        id,
                        placement,
                        self.snapshot,
                        &self.folder,
                        *holding,
                    ));
                }
                TakeResult::Clashed(device) if clashes >= MOST_RETRIES => {
                    self.contested.push(device)
                }
                // Both may have backed off, so they come back at different times.
                TakeResult::Clashed(_) => thread::sleep(Duration::from_millis(id.0 % 20)),
            }
            clashes += 1;
            self.read_ledger()?;
        }
    }

    fn time_to_settle(&self, devices: &[DeviceId]) -> Duration {
        ledger::time_to_settle(&self.folder, &self.names.of_all(devices))
    }

    fn take(&mut self, id: RecordId, devices: &[DeviceId]) -> io::Result<TakeResult> {
        let mut locks = Vec::new();
        if self.own.parent.is_none() {
            for &device in devices {
                for name in self.names.of_device(device) {
                    match DeviceLock::take(&self.folder, name, self.own.shared)? {
                        Some(lock) => locks.push(lock),
                        None => return Ok(TakeResult::Clashed(device)),
                    }
                }
            }
        }
        let record = Record {
            since: Record::time(SystemTime::now()),
            ..self.record_of(devices)
        };
        let record = OwnRecord::publish(&self.folder, id, Role::Holding, record)?;
        // The folder may have been cleaned since it was read.
        if !self.time_to_settle(devices).is_zero() || !self.still_fits(id, devices)? {
            drop(locks);
            return Ok(TakeResult::Clashed(devices[0]));
        }
        Ok(TakeResult::Taken(Holding::new(locks, record).into()))
    }

    /// Locks do not keep shared or nested jobs apart. Of two that publish and then look, one sees the other.
    fn still_fits(&mut self, id: RecordId, devices: &[DeviceId]) -> io::Result<bool> {
        let before: BTreeSet<RecordId> = self.holders().iter().map(|holder| holder.id).collect();
        self.ledger.holders = Ledger::read_holders(&self.folder, &self.names)?.holders;
        self.ledger.holders.retain(|holder| holder.id != id);
        // A launch outside may have taken the devices of an outer job that has ended.
        if self.parent().map(|parent| parent.id) != self.own.parent {
            return Ok(false);
        }
        let has_news = self.holders().iter().any(|now| !before.contains(&now.id));
        Ok(!has_news || self.place_among(&self.request, Some(devices)).is_ok())
    }

    fn record_of(&self, devices: &[DeviceId]) -> Record {
        Record {
            devices: self.names.of_all(devices),
            device_count: devices.len(),
            ..self.own.clone()
        }
    }

    /// Takes a place in the queue for `devices`, unless `ticket` says just that already.
    pub fn queue_for(
        &self,
        devices: &[DeviceId],
        ticket: &mut Option<OwnRecord>,
    ) -> Result<(), Error> {
        let record = self.record_of(devices);
        if ticket.as_ref().is_none_or(|ticket| ticket.record != record) {
            let published =
                OwnRecord::publish(&self.folder, RecordId::random(), Role::Waiting, record);
            *ticket = Some(published.map_err(|cause| self.folder.failure(&cause))?);
        }
        Ok(())
    }
}
