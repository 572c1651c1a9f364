//! One visit to the machine, within which a source that serves many devices is asked once.

use std::any::{Any, TypeId};
use std::fs::File;
use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};

use log::debug;

use super::task::Workers;
use super::{System, lock};

/// How closely a pass may approach a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Contact {
    /// Files alone, to list devices whose driver does not answer.
    Files,
    /// Also vendor tools, which leave nothing behind in this process.
    Tools,
    /// Also vendor libraries and ioctls, on the calling thread.
    Libraries,
    /// The same, and threads may be started so that one device's hang spares the others.
    Threads,
}

type Value = Arc<OnceLock<Arc<dyn Any + Send + Sync>>>;

/// At most one value of each type, made by the first who asks for it.
#[derive(Default)]
pub(crate) struct Store(Mutex<Vec<(TypeId, Value)>>);

impl Store {
    fn get<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        // Making a value can take long, so that happens outside the lock.
        let place = self.place_of(TypeId::of::<T>());
        let value = Arc::clone(place.get_or_init(|| Arc::new(make())));
        value
            .downcast()
            .expect("values are filed under their own type")
    }

    fn place_of(&self, wanted: TypeId) -> Value {
        let mut values = lock(&self.0);
        if let Some((_, value)) = values.iter().find(|(id, _)| *id == wanted) {
            return Arc::clone(value);
        }
        let value = Value::default();
        values.push((wanted, Arc::clone(&value)));
        value
    }
}

pub(crate) struct Pass {
    system: Arc<System>,
    pub contact: Contact,
    answers: Store,
    /// What a monitor keeps from one pass to the next.
    lasting: Arc<Store>,
}

impl Pass {
    /// A pass that follows no other.
    pub fn new(system: &Arc<System>, contact: Contact) -> Self {
        Self::of_monitor(system, contact, &Arc::default())
    }

    pub fn of_monitor(system: &Arc<System>, contact: Contact, lasting: &Arc<Store>) -> Self {
        Self {
            system: Arc::clone(system),
            contact,
            answers: Store::default(),
            lasting: Arc::clone(lasting),
        }
    }

    /// A new pass of the same monitor.
    pub fn with_contact(&self, contact: Contact) -> Self {
        Self::of_monitor(&self.system, contact, &self.lasting)
    }

    /// Opens a device node, which wakes the device. Only a monitor on this machine may.
    pub fn open_node(&self, path: &str) -> Option<File> {
        if !self.live || self.contact < Contact::Libraries {
            return None;
        }
        File::open(path)
            .inspect_err(|cause| debug!("cannot open {path}: {cause}"))
            .ok()
    }

    /// Returns this pass's one value of type `T`, made by the first caller.
    pub fn once<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        self.answers.get(make)
    }

    /// Returns the monitor's one value of type `T`, which outlasts this pass.
    pub fn kept<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.lasting.get(T::default)
    }

    pub fn workers(&self) -> Arc<Workers> {
        self.kept()
    }
}

impl Deref for Pass {
    type Target = System;

    fn deref(&self) -> &System {
        &self.system
    }
}
