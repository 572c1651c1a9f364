//! State that a forked child must not inherit.

use std::sync::OnceLock;

use super::native;

/// A value that starts afresh in a forked child.
///
/// The parent's copy may hold locks of threads that no longer exist, and driver handles that are
/// not the child's, so the child never touches it.
pub(crate) struct PerProcess<T> {
    generation: u64,
    value: T,
    in_child: OnceLock<Box<Self>>,
}

impl<T> PerProcess<T> {
    pub fn new(value: T) -> Self {
        Self {
            generation: native::fork_generation(),
            value,
            in_child: OnceLock::new(),
        }
    }

    pub fn get(&self, afresh: impl Fn() -> T) -> &T {
        let generation = native::fork_generation();
        let mut copy = self;
        while copy.generation != generation {
            copy = copy.in_child.get_or_init(|| Box::new(Self::new(afresh())));
        }
        &copy.value
    }
}
