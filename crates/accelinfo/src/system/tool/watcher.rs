//! Ends a tool when this process ends, however that happens.
//!
//! A tool runs in a process group apart, so that a wrapper script can be killed with its children.
//! Ctrl-C does not reach that group, and a library may install no signal handler. So a shell leads
//! the group and reads a pipe from us. When we end the pipe closes, and the shell kills the group.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use log::debug;
use rustix::process::{Pid, Signal, kill_process_group};

/// Dropping it kills whatever is left in its group.
pub(super) struct Watcher {
    /// Its `stdin` is our end of the pipe.
    shell: Child,
}

impl Watcher {
    /// Has `tool` start in a watched group. Where no shell can be started, it gets an unwatched one.
    pub fn over(tool: &mut Command) -> Option<Self> {
        let shell = match start_shell() {
            Ok(shell) => shell,
            Err(cause) => {
                debug!("running a tool unwatched, as /bin/sh cannot be started: {cause}");
                tool.process_group(0);
                return None;
            }
        };
        tool.process_group(Pid::from_child(&shell).as_raw_pid());
        Some(Self { shell })
    }
}

fn start_shell() -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", "read -r nothing; kill -s KILL 0"])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // Closing the pipe would not do: a fork of this process may hold it too.
        let _ = kill_process_group(Pid::from_child(&self.shell), Signal::KILL);
        let _ = self.shell.wait();
    }
}
