//! The static facts of each GPU, asked so that one GPU's hang does not cost the others.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Instant;

use super::ffi::{Handle, Locator, Session};
use super::laptop::LaptopGpu;
use super::library::Library;
use super::sensor::{Gpu, ProcessFormat, Role};
use super::status::Status;
use crate::Error;
use crate::model::{Arch, MigInstance};
use crate::platforms::common::sensor::{Reading, Sensor, Usage, call_pending};
use crate::platforms::nvidia::facts::{self, Facts, Listed};
use crate::system::{Contact, Pass, lock};

/// More than any board has, in case a driver answers nonsense.
const MOST_MIG_SLOTS: u32 = 64;

#[derive(Clone)]
pub(super) struct Context {
    pub library: Arc<Library>,
    pub session: Arc<Session>,
    pub process_format: ProcessFormat,
}

/// What a thread has learnt of its GPU so far.
#[derive(Default)]
struct Progress {
    facts: Mutex<Facts>,
    finished: AtomicBool,
}

pub(super) fn all(pass: &Pass, context: &Context, locators: &[Locator]) -> Vec<Listed> {
    if pass.contact < Contact::Threads {
        return locators
            .iter()
            .map(|&locator| one(context, locator, &Progress::default()))
            .collect();
    }
    let deadline = Instant::now() + pass.timeout / 2;
    let start = |&locator: &Locator| {
        let (sender, answer) = mpsc::channel();
        let progress = Arc::<Progress>::default();
        let (context, shared) = (context.clone(), Arc::clone(&progress));
        let spawned = thread::Builder::new().spawn(move || {
            let _ = sender.send(one(&context, locator, &shared));
            shared.finished.store(true, Ordering::Release);
        });
        progress
            .finished
            .fetch_or(spawned.is_err(), Ordering::Release);
        (answer, progress)
    };
    let started: Vec<_> = locators.iter().map(start).collect();
    let collect = |(answer, progress): (mpsc::Receiver<Listed>, Arc<Progress>)| {
        answer
            .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            .unwrap_or_else(|_| {
                let facts = lock(&progress.facts).clone();
                Listed {
                    facts,
                    sensor: Some(Box::new(Unanswered(progress))),
                    ..Listed::default()
                }
            })
    };
    started.into_iter().map(collect).collect()
}

fn one(context: &Context, locator: Locator, progress: &Progress) -> Listed {
    let mut facts = Facts::default();
    if let Locator::Address(address) = locator {
        facts.address = Some(address);
    }
    let handle = match context.session.handle(locator) {
        Ok(handle) => handle,
        Err(Status::NO_PERMISSION | Status::OPERATING_SYSTEM) => {
            return Listed {
                facts,
                obstacle: Some(facts::no_permission()),
                ..Listed::default()
            };
        }
        Err(Status::NOT_FOUND) if facts.address.is_some() => {
            return Listed {
                facts,
                obstacle: Some(facts::not_shown()),
                ..Listed::default()
            };
        }
        Err(status) => {
            return Listed {
                facts,
                sensor: Some(Box::new(Lost(status))),
                ..Listed::default()
            };
        }
    };
    if let Ok((address, ids)) = handle.pci() {
        (facts.address, facts.pci_ids) =
            (address.or(facts.address), Some(ids).filter(|&ids| ids != 0));
    }
    (facts.uuid, facts.name) = (handle.uuid().ok(), handle.name().ok());
    *lock(&progress.facts) = facts.clone();

    facts.vbios = handle.vbios().ok();
    facts.minor = handle.minor().ok();
    facts.arch = handle.capability().ok().and_then(|(major, minor)| {
        Arch::capability(major.try_into().ok()?, minor.try_into().ok()?)
    });
    facts.mig_enabled = handle.mig_enabled().unwrap_or(false);
    let instances = if facts.mig_enabled {
        instances(context, &handle)
    } else {
        Vec::new()
    };
    let gpu = Gpu::new(
        handle,
        if facts.mig_enabled {
            Role::MigBoard
        } else {
            Role::Whole
        },
        context.process_format,
    );
    facts.total_bytes = gpu.total_bytes();
    let sensor: Box<dyn Sensor> = match locator {
        Locator::Index(_) => Box::new(gpu),
        Locator::Address(address) => {
            Box::new(LaptopGpu::new(Arc::clone(&context.library), address, gpu))
        }
    };
    Listed {
        facts,
        sensor: Some(sensor),
        instances,
        obstacle: None,
    }
}

fn instances(context: &Context, board: &Handle) -> Vec<(u32, Listed)> {
    // An empty slot is not the end of the list.
    let slots = 0..board.mig_slots().unwrap_or(0).min(MOST_MIG_SLOTS);
    let instances = slots.filter_map(|slot| {
        let handle = board.mig_handle(slot).ok()?;
        let ids = handle
            .gpu_instance()
            .ok()
            .zip(handle.compute_instance().ok());
        let mig = ids.map(|(gpu_instance, compute_instance)| MigInstance {
            gpu_instance,
            compute_instance,
        });
        let facts = Facts {
            name: handle.name().ok(),
            uuid: handle.uuid().ok(),
            mig,
            ..Facts::default()
        };
        let gpu = Gpu::new(handle, Role::MigInstance, context.process_format);
        let facts = Facts {
            total_bytes: gpu.total_bytes(),
            ..facts
        };
        Some((
            slot,
            Listed {
                facts,
                sensor: Some(Box::new(gpu)),
                ..Listed::default()
            },
        ))
    });
    instances.collect()
}

/// A GPU that is counted but gives no handle.
struct Lost(Status);

impl Sensor for Lost {
    fn memory(&self, _pass: &Pass) -> Result<Usage, Error> {
        Err(self.0.handle_fault())
    }

    fn read(&self, _pass: &Pass) -> Result<Reading, Error> {
        Err(self.0.handle_fault())
    }
}

/// A GPU whose description did not finish in time.
struct Unanswered(Arc<Progress>);

impl Sensor for Unanswered {
    fn memory(&self, _pass: &Pass) -> Result<Usage, Error> {
        Err(call_pending())
    }

    fn read(&self, pass: &Pass) -> Result<Reading, Error> {
        self.memory(pass).map(Reading::new)
    }

    fn outdated(&self, _pass: &Pass) -> bool {
        !self.stuck()
    }

    fn stuck(&self) -> bool {
        !self.0.finished.load(Ordering::Acquire)
    }
}
