//! Stops this process as the terminal would have, had we not caught its key and its signal.

#![allow(unsafe_code)]

use std::{io, mem, ptr};

/// Whom a stop is for.
#[derive(Clone, Copy)]
pub enum Stop {
    /// As with Ctrl-Z: a script that started us must stop too, or the shell goes on waiting.
    WholeJob,
    ThisProcess,
}

/// Returns once the process is continued.
///
/// SIGSTOP would need no `unsafe`, but the kernel drops only SIGTSTP where no shell could continue
/// us, as under `ssh -t`.
pub fn stop(whom: Stop) -> io::Result<()> {
    // SAFETY: all zeros is a valid `sigaction`, and means the default action. The pointers are to
    // locals, and the handler that is put back is the one that was taken out.
    unsafe {
        let default: libc::sigaction = mem::zeroed();
        let mut ours: libc::sigaction = mem::zeroed();
        check(libc::sigaction(libc::SIGTSTP, &default, &mut ours))?;
        let sent = check(match whom {
            Stop::WholeJob => libc::kill(0, libc::SIGTSTP),
            Stop::ThisProcess => libc::raise(libc::SIGTSTP),
        });
        check(libc::sigaction(libc::SIGTSTP, &ours, ptr::null_mut()))?;
        sent
    }
}

fn check(status: libc::c_int) -> io::Result<()> {
    if status == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}
