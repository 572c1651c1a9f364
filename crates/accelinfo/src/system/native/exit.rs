//! Keeps a driver that hangs from hanging this process's exit.
//!
//! `exit` runs each library's destructors, and those of a driver's library can wait for a call that
//! another thread is stuck in.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering};

static CALLS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Counts `call`, which enters a vendor's library, for as long as it runs.
pub(crate) fn in_library<T>(call: impl FnOnce() -> T) -> T {
    CALLS_UNDER_WAY.fetch_add(1, Ordering::Relaxed);
    let answer = call();
    CALLS_UNDER_WAY.fetch_sub(1, Ordering::Relaxed);
    answer
}

/// Keeps a GPU that hangs from hanging this process's exit. Call it as late as you can.
///
/// If the exit then lasts a second, and a [`Monitor`](crate::Monitor)'s call to NVML is under way for
/// all of it, the process ends at once with its own exit code. This needs glibc, and does nothing elsewhere.
pub fn guard_exit() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    glibc::register();
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::{c_int, c_void};
    use std::time::{Duration, Instant};
    use std::{ptr, thread};

    use super::{CALLS_UNDER_WAY, Ordering};

    const TIMEOUT: Duration = Duration::from_secs(1);
    const PAUSE: Duration = Duration::from_millis(50);

    unsafe extern "C" {
        /// Unlike `atexit`, it passes on the exit code. The latest handler runs first.
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }

    pub fn register() {
        // SAFETY: the handler ignores its argument, and its code stays loaded until the end.
        unsafe { on_exit(start_watching, ptr::null_mut()) };
    }

    extern "C" fn start_watching(code: c_int, _argument: *mut c_void) {
        let _ = thread::Builder::new().spawn(move || {
            let mut last_quiet = Instant::now();
            while last_quiet.elapsed() < TIMEOUT {
                thread::sleep(PAUSE);
                if CALLS_UNDER_WAY.load(Ordering::Relaxed) == 0 {
                    last_quiet = Instant::now();
                }
            }
            // SAFETY: `_exit` may be called at any time, from any thread.
            unsafe { libc::_exit(code) }
        });
    }
}
