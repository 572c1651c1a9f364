//! Calls common to Linux and macOS.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use log::debug;
use nix::unistd::{Uid, User};

/// A number that changes in a forked child. Unlike `getpid` it costs no system call.
pub(crate) fn fork_generation() -> u64 {
    static FORKS: AtomicU64 = AtomicU64::new(0);
    static WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn count_fork() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    // Two threads may both register, which is harmless, whereas waiting for the other could hang a child.
    if !WATCHING.load(Ordering::Acquire) {
        // SAFETY: the handler only touches an atomic, which is allowed in a forked child.
        unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
        WATCHING.store(true, Ordering::Release);
    }
    FORKS.load(Ordering::Relaxed)
}

pub(crate) fn host_name() -> Option<String> {
    Some(
        rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned(),
    )
}

/// Asks the name service, as users of shared machines are seldom in `/etc/passwd`.
pub(crate) fn user_name(uid: u32) -> Option<String> {
    match User::from_uid(Uid::from_raw(uid)) {
        Ok(Some(user)) if !user.name.is_empty() => return Some(user.name),
        Ok(_) => debug!("the name service has no name for user {uid}"),
        Err(cause) => debug!("cannot look up user {uid}: {cause}"),
    }
    None
}
