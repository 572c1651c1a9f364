//! The one cache of static facts: each source's discovery, kept for a generation.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use super::slot::Slot;
use super::task::Task;
use crate::discovery::{Discovery, Source};
use crate::model::{DeviceId, Note};
use crate::system::{Pass, lock};

/// What one discovery found.
#[derive(Default)]
pub(super) struct Inventory {
    /// In the order of their ids.
    pub slots: Vec<Arc<Slot>>,
    pub notes: Vec<Note>,
}

impl Inventory {
    pub fn new(discovery: Discovery, previous: Option<&Self>, now: Instant) -> Self {
        let slots = discovery.entries.into_iter().map(|entry| {
            let before = previous.and_then(|previous| previous.slot(entry.device.id));
            match before.filter(|slot| slot.device.pci_address == entry.device.pci_address) {
                // What was learnt while it was awake is more than could be learnt now.
                Some(slot) if entry.asleep => Arc::clone(slot),
                same => Arc::new(Slot::new(entry, same.map(Arc::as_ref), now)),
            }
        });
        Self {
            slots: slots.collect(),
            notes: discovery.notes,
        }
    }

    pub fn slot(&self, id: DeviceId) -> Option<&Arc<Slot>> {
        self.slots
            .binary_search_by(|slot| slot.device.id.cmp(&id))
            .ok()
            .map(|position| &self.slots[position])
    }
}

pub(super) struct Catalog {
    pub source: Source,
    generations: Mutex<Generations>,
    pub discovering: Task,
    pub outlining: Task,
    /// What files alone show, for as long as a first discovery hangs.
    pub outline: OnceLock<Arc<Inventory>>,
}

#[derive(Default)]
struct Generations {
    /// Empty until someone has run the discovery.
    current: Arc<OnceLock<Arc<Inventory>>>,
    /// Kept until the current one is there.
    previous: Option<Arc<Inventory>>,
}

impl Catalog {
    pub fn new(source: Source) -> Self {
        let (generations, discovering, outlining, outline) = Default::default();
        Self {
            source,
            generations,
            discovering,
            outlining,
            outline,
        }
    }

    pub fn ready(&self) -> Option<Arc<Inventory>> {
        lock(&self.generations).current.get().cloned()
    }

    pub fn previous(&self) -> Option<Arc<Inventory>> {
        lock(&self.generations).previous.clone()
    }

    /// Returns the current inventory, discovering it first if need be.
    pub fn inventory(&self, pass: &Pass) -> Arc<Inventory> {
        self.ready().unwrap_or_else(|| {
            let current = Arc::clone(&lock(&self.generations).current);
            let discover = || {
                Arc::new(Inventory::new(
                    self.source.discover(pass),
                    self.previous().as_deref(),
                    pass.now(),
                ))
            };
            let inventory = Arc::clone(current.get_or_init(discover));
            // Dropping sensors can call a driver, so the old ones outlive the lock.
            let _superseded = {
                let mut generations = lock(&self.generations);
                Arc::ptr_eq(&generations.current, &current).then(|| generations.previous.take())
            };
            inventory
        })
    }

    /// Starts a new generation, unless the current one has yet to be discovered.
    pub fn expire(&self) {
        let _superseded = {
            let mut generations = lock(&self.generations);
            let Some(inventory) = generations.current.get().cloned() else {
                return;
            };
            std::mem::replace(
                &mut *generations,
                Generations {
                    current: Arc::default(),
                    previous: Some(inventory),
                },
            )
        };
    }

    /// Starts a new generation if a sensor says that there is more to learn, and returns whether it did.
    pub fn expire_if_outdated(&self, pass: &Pass) -> bool {
        let outdated = self
            .ready()
            .is_some_and(|inventory| inventory.slots.iter().any(|slot| slot.is_outdated(pass)));
        if outdated {
            self.expire();
        }
        outdated
    }
}
