//! Calls common to Linux and macOS.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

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
    let mut record = MaybeUninit::<libc::passwd>::uninit();
    let mut strings = [0; 4096];
    let mut found = ptr::null_mut();
    // SAFETY: every pointer is to a live local, and the length given is that of `strings`.
    unsafe {
        libc::getpwuid_r(
            uid,
            record.as_mut_ptr(),
            strings.as_mut_ptr(),
            strings.len(),
            &mut found,
        )
    };
    // SAFETY: `found` is null, or points to `record`, which the call then filled.
    let name = unsafe { found.as_ref() }?.pw_name;
    if name.is_null() {
        return None;
    }
    // SAFETY: a name that is not null is a C string within `strings`.
    let name = unsafe { CStr::from_ptr(name) };
    Some(name.to_string_lossy().into_owned())
}
