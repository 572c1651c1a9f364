//! Discovery and reading on threads, so that the caller can stop waiting.
//!
//! Each source and each device has at most one thread at a time, so hung calls never pile up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::catalog::{Catalog, Inventory};
use super::slot::Slot;
use super::task::{Progress, Task};
use crate::model::Note;
use crate::platforms::{Reading, Sensor, call_pending};
use crate::system::{Contact, LONGEST_WAIT, Pass, lock};
use crate::{Error, ErrorKind};

/// One bounded look at the machine.
pub(super) struct Round<'a> {
    catalogs: &'a [Arc<Catalog>],
    progress: &'a Arc<Progress>,
    pass: &'a Arc<Pass>,
    /// When a slow discovery gives way to what is already known, so that there is time to read that.
    halfway: Instant,
    deadline: Instant,
    /// How long a call may run before it counts as hung. It can span several rounds.
    pub patience: Duration,
}

impl<'a> Round<'a> {
    pub fn new(
        catalogs: &'a [Arc<Catalog>],
        progress: &'a Arc<Progress>,
        pass: &'a Arc<Pass>,
        wait: Duration,
    ) -> Self {
        let (now, wait) = (Instant::now(), wait.min(LONGEST_WAIT));
        let patience = (wait * 2).max(Duration::from_secs(1)).min(pass.timeout);
        Self {
            catalogs,
            progress,
            pass,
            halfway: now + wait / 2,
            deadline: now + wait,
            patience,
        }
    }

    pub fn discover(&self) -> Vec<Arc<Inventory>> {
        self.run(|_| {})
    }

    pub fn discover_and_read(&self) -> Vec<Arc<Inventory>> {
        self.run(|slot| {
            let (slot_to_read, pass) = (Arc::clone(slot), Arc::clone(self.pass));
            if let Some(task) = slot.task() {
                task.start(self.progress, move || slot_to_read.refresh(&pass));
            }
        })
    }

    /// Calls `on_found` for each device as soon as its source is discovered.
    fn run(&self, on_found: impl Fn(&Arc<Slot>)) -> Vec<Arc<Inventory>> {
        let (catalogs, progress) = (self.catalogs, self.progress);
        self.start_discoveries();
        let mut found: Vec<Option<Arc<Inventory>>> = vec![None; catalogs.len()];
        loop {
            let finished = *lock(&progress.finished);
            let now = Instant::now();
            let mut waiting = false;
            for (catalog, found) in catalogs.iter().zip(&mut found) {
                if found.is_none() {
                    *found = self
                        .usable_inventory(catalog, now)
                        .inspect(|inventory| inventory.slots.iter().for_each(&on_found));
                }
                waiting |= match found {
                    Some(inventory) => inventory
                        .slots
                        .iter()
                        .filter_map(|slot| slot.task())
                        .any(|task| self.is_worth_waiting_for(task)),
                    None => {
                        self.is_discovering(catalog)
                            || self.is_worth_waiting_for(&catalog.outlining)
                            || catalog.ready().is_some()
                    }
                };
            }
            if !waiting || now >= self.deadline {
                break;
            }
            let next = if now < self.halfway {
                self.halfway
            } else {
                self.deadline
            };
            drop(progress.changed.wait_timeout_while(
                lock(&progress.finished),
                next - now,
                |count| *count == finished,
            ));
        }
        catalogs
            .iter()
            .zip(found)
            .map(|(catalog, found)| found.unwrap_or_else(|| unanswered(catalog)))
            .collect()
    }

    fn is_worth_waiting_for(&self, task: &Task) -> bool {
        task.running_for().is_some_and(|time| time < self.patience)
    }

    /// A tool is cut off at the timeout, and its reader then still has something to say.
    fn is_discovering(&self, catalog: &Catalog) -> bool {
        catalog
            .discovering
            .running_for()
            .is_some_and(|time| time < self.pass.timeout * 2)
    }

    /// Starts a thread for each source that is yet to be discovered.
    fn start_discoveries(&self) {
        for catalog in self.catalogs {
            catalog.expire_if_outdated(self.pass);
            // Discovery would ask a stuck device again.
            let is_blocked = catalog
                .previous()
                .is_some_and(|previous| previous.slots.iter().any(|slot| slot.is_busy()));
            if catalog.ready().is_none() && !is_blocked {
                let (to_discover, pass) = (Arc::clone(catalog), Arc::clone(self.pass));
                catalog
                    .discovering
                    .start(self.progress, move || drop(to_discover.inventory(&pass)));
            }
        }
    }

    fn usable_inventory(&self, catalog: &Arc<Catalog>, now: Instant) -> Option<Arc<Inventory>> {
        let may_still_come = now < self.halfway && self.is_discovering(catalog);
        let inventory = catalog
            .ready()
            .or_else(|| catalog.previous().filter(|_| !may_still_come))
            .or_else(|| catalog.ready());
        if inventory.is_none() && !may_still_come && catalog.outline.get().is_none() {
            let (to_outline, pass) = (Arc::clone(catalog), self.pass.with_contact(Contact::Files));
            catalog.outlining.start(self.progress, move || {
                _ = to_outline.outline.set(outline(&to_outline, &pass))
            });
        }
        inventory
    }
}

struct Hung;

impl Sensor for Hung {
    fn read(&self, _pass: &Pass) -> Result<Reading, Error> {
        Err(call_pending())
    }
}

/// Lists the devices from files, each as hung.
fn outline(catalog: &Catalog, pass: &Pass) -> Arc<Inventory> {
    let mut discovery = catalog.source.discover(pass);
    for entry in &mut discovery.entries {
        entry.sensor = Some(Box::new(Hung));
    }
    Arc::new(Inventory::new(discovery, None, pass.now()))
}

fn unanswered(catalog: &Catalog) -> Arc<Inventory> {
    let message = format!("the {} driver has not answered", catalog.source.name());
    let note = catalog.source.attribute(Note::of_tool_failure(&Error::new(
        ErrorKind::Timeout,
        message,
    )));
    let outline = catalog.outline.get().cloned().unwrap_or_default();
    Arc::new(Inventory {
        slots: outline.slots.clone(),
        notes: outline.notes.iter().cloned().chain([note]).collect(),
    })
}
