//! One look at the machine, within which a source that serves many devices is asked once.

use std::any::{Any, TypeId};
use std::fs::File;
use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};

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

type Answer = Arc<OnceLock<Arc<dyn Any + Send + Sync>>>;

pub(crate) struct Pass {
    system: Arc<System>,
    pub contact: Contact,
    answers: Mutex<Vec<(TypeId, Answer)>>,
}

impl Pass {
    pub fn new(system: &Arc<System>, contact: Contact) -> Self {
        Self {
            system: Arc::clone(system),
            contact,
            answers: Mutex::default(),
        }
    }

    /// A new pass over the same machine.
    pub fn with_contact(&self, contact: Contact) -> Self {
        Self::new(&self.system, contact)
    }

    /// Opens a device node, which wakes the device. Only a monitor on this machine may.
    pub fn open_node(&self, path: &str) -> Option<File> {
        (self.live && self.contact >= Contact::Libraries).then(|| File::open(path).ok())?
    }

    /// Returns this pass's one value of type `T`, made by the first caller.
    pub fn once<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let answer = {
            let mut answers = lock(&self.answers);
            let known = answers.iter().position(|(id, _)| *id == TypeId::of::<T>());
            let place = known.unwrap_or_else(|| {
                answers.push((TypeId::of::<T>(), Answer::default()));
                answers.len() - 1
            });
            Arc::clone(&answers[place].1)
        };
        let value = Arc::clone(answer.get_or_init(|| Arc::new(make())));
        value
            .downcast()
            .expect("answers are filed under their own type")
    }
}

impl Deref for Pass {
    type Target = System;

    fn deref(&self) -> &System {
        &self.system
    }
}
