//! Stops this process as the terminal would have, had we not caught its key and its signal.

#![allow(unsafe_code)]

use std::io;

use nix::sys::signal::{SIGTSTP, SaFlags, SigAction, SigHandler, SigSet, kill, raise, sigaction};
use nix::unistd::Pid;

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
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: the default action runs no code of ours.
    let ours = unsafe { sigaction(SIGTSTP, &default) }?;
    let sent = match whom {
        Stop::WholeJob => kill(Pid::from_raw(0), SIGTSTP),
        Stop::ThisProcess => raise(SIGTSTP),
    };
    // SAFETY: the handler that is put back is the one that was taken out.
    unsafe { sigaction(SIGTSTP, &ours) }?;
    Ok(sent?)
}
