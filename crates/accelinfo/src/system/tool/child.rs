//! A child process that cannot hold us up, even when it cannot be killed.

use std::io;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use log::debug;

use super::{Output, pipes, stuck};

const POLL_PAUSE: Duration = Duration::from_micros(200);

/// How long a killed child is given to die before it counts as stuck.
const GRACE: Duration = Duration::from_millis(50);

pub(super) enum Failure {
    Late,
    StillStuck,
    Flood,
    Io(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub(super) fn run(
    program: &Path,
    arguments: &[&str],
    deadline: Instant,
) -> Result<Output, Failure> {
    if stuck::contains(program) {
        return Err(Failure::StillStuck);
    }
    if Instant::now() >= deadline {
        return Err(Failure::Late);
    }
    let mut command = Command::new(program);
    command
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    #[cfg(unix)]
    let _watcher = super::watcher::Watcher::over(&mut command);
    let mut child = command.spawn()?;

    let output = collect(&mut child, deadline);
    if output.is_err() {
        kill(&mut child);
        if wait_until(&mut child, Instant::now() + GRACE).is_none() {
            debug!(
                "the tool with pid {} was killed, and has not ended",
                child.id()
            );
            stuck::remember(program, child);
        }
    }
    output
}

fn collect(child: &mut Child, deadline: Instant) -> Result<Output, Failure> {
    let printed = pipes::drain(child, deadline)?;
    let status = wait_until(child, deadline).ok_or(Failure::Late)?;
    Ok(Output {
        status,
        stdout: String::from_utf8_lossy(&printed.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&printed.stderr).into_owned(),
    })
}

/// Returns how the child ended, or `None` if it is still running at the deadline.
fn wait_until(child: &mut Child, deadline: Instant) -> Option<ExitStatus> {
    loop {
        match child.try_wait() {
            Ok(Some(status)) => return Some(status),
            // A host that ignores SIGCHLD gets no status, so the output has to speak for itself.
            Err(cause) => {
                debug!("taking a tool to have succeeded, as its exit status is unknown: {cause}");
                return Some(ExitStatus::default());
            }
            Ok(None) if Instant::now() >= deadline => return None,
            Ok(None) => thread::sleep(POLL_PAUSE),
        }
    }
}

fn kill(child: &mut Child) {
    // The tool leads a group if it has no watcher, or has left the watcher's as `timeout` does.
    #[cfg(unix)]
    let _ = rustix::process::kill_process_group(
        rustix::process::Pid::from_child(child),
        rustix::process::Signal::KILL,
    );
    let _ = child.kill();
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// Only a driver can make a process unkillable, so a living child is filed as stuck instead.
    #[test]
    fn no_second_run_starts_until_a_stuck_one_ends() {
        let program = Path::new("/bin/cat");
        let mut child = Command::new(program).stdin(Stdio::piped()).spawn().unwrap();
        let input = child.stdin.take();
        stuck::remember(program, child);
        let deadline = Instant::now() + Duration::from_secs(60);
        assert!(matches!(
            run(program, &[], deadline),
            Err(Failure::StillStuck)
        ));

        drop(input);
        while matches!(run(program, &[], deadline), Err(Failure::StillStuck)) {
            assert!(Instant::now() < deadline, "the child was never reaped");
            thread::yield_now();
        }
        assert!(run(program, &[], deadline).is_ok_and(|output| output.status.success()));
    }
}
