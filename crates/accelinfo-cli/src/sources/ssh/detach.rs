//! Keeps `ssh` away from our terminal, and from outliving us.

#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal};

/// `BatchMode` does not reach the second `ssh` that a jump host needs, and that one would prompt on
/// `/dev/tty`. In a session of its own it has none.
pub fn from_terminal(command: &mut Command) {
    let in_child = || {
        rustix::process::setsid()?;
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?;
        Ok(())
    };
    // SAFETY: the closure makes only system calls, which is allowed between fork and exec.
    unsafe { command.pre_exec(in_child) };
}

/// Ends the proxies that `ssh` started. It must not have been waited for, as its pid could then be reused.
pub fn end_session(child: &Child) {
    let _ = rustix::process::kill_process_group(Pid::from_child(child), Signal::TERM);
}
