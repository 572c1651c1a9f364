//! A child process that cannot hold us up, even when it cannot be killed.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use super::Output;

pub(super) const MAX_OUTPUT_BYTES: usize = 16 << 20;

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

struct Stuck {
    program: PathBuf,
    child: Child,
}

pub(super) fn run(
    program: &Path,
    arguments: &[&str],
    deadline: Instant,
) -> Result<Output, Failure> {
    if with_stuck(|stuck| stuck.iter().any(|entry| entry.program == program)) == Some(true) {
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
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command.spawn()?;
    let output = drain(&mut child, deadline).and_then(|streams| {
        let success = wait_until(&mut child, deadline).ok_or(Failure::Late)?;
        let [stdout, stderr] = streams.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Output {
            success,
            stdout,
            stderr,
        })
    });
    if output.is_err() {
        kill(&mut child);
        if wait_until(&mut child, Instant::now() + GRACE).is_none() {
            with_stuck(|stuck| {
                stuck.push(Stuck {
                    program: program.to_owned(),
                    child,
                })
            });
        }
    }
    output
}

/// Reaps the children that have ended at last, and shows `action` the rest.
fn with_stuck<T>(action: impl FnOnce(&mut Vec<Stuck>) -> T) -> Option<T> {
    static STUCK: Mutex<Vec<Stuck>> = Mutex::new(Vec::new());
    // After a fork the lock can belong to a thread that is gone, so it is never waited for outright.
    let mut stuck = (0..100).find_map(|_| {
        STUCK
            .try_lock()
            .inspect_err(|_| thread::sleep(POLL_PAUSE))
            .ok()
    })?;
    stuck.retain_mut(|entry| matches!(entry.child.try_wait(), Ok(None)));
    Some(action(&mut stuck))
}

/// Returns whether the child succeeded, or `None` if it is still running at the deadline.
fn wait_until(child: &mut Child, deadline: Instant) -> Option<bool> {
    loop {
        match child.try_wait() {
            Ok(Some(status)) => return Some(status.success()),
            // A host that ignores SIGCHLD gets no status, so the output has to speak for itself.
            Err(_) => return Some(true),
            Ok(None) if Instant::now() >= deadline => return None,
            Ok(None) => thread::sleep(POLL_PAUSE),
        }
    }
}

fn kill(child: &mut Child) {
    // The tool may be a wrapper script, whose own children must go too.
    #[cfg(unix)]
    let _ = rustix::process::kill_process_group(
        rustix::process::Pid::from_child(child),
        rustix::process::Signal::KILL,
    );
    let _ = child.kill();
}

/// Reads stdout and stderr to their ends, without a thread.
#[cfg(unix)]
fn drain(child: &mut Child, deadline: Instant) -> Result<[Vec<u8>; 2], Failure> {
    use std::os::fd::OwnedFd;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::io::Errno;

    let mut pipes = [
        child.stdout.take().map(OwnedFd::from),
        child.stderr.take().map(OwnedFd::from),
    ];
    for pipe in pipes.iter().flatten() {
        rustix::io::ioctl_fionbio(pipe, true).map_err(io::Error::from)?;
    }
    let mut streams = [Vec::new(), Vec::new()];
    let mut buffer = [0; 16 << 10];
    while pipes.iter().any(Option::is_some) {
        let left = deadline
            .checked_duration_since(Instant::now())
            .ok_or(Failure::Late)?;
        let mut watched: Vec<_> = pipes
            .iter()
            .flatten()
            .map(|pipe| PollFd::new(pipe, PollFlags::IN))
            .collect();
        match poll(&mut watched, Timespec::try_from(left).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(io::Error::from(error).into()),
        }
        for (pipe, stream) in pipes.iter_mut().zip(&mut streams) {
            match pipe
                .as_ref()
                .map(|pipe| rustix::io::read(pipe, &mut buffer))
            {
                None | Some(Err(Errno::AGAIN | Errno::INTR)) => {}
                Some(Ok(0) | Err(_)) => *pipe = None,
                Some(Ok(length)) if stream.len() + length > MAX_OUTPUT_BYTES => {
                    return Err(Failure::Flood);
                }
                Some(Ok(length)) => stream.extend_from_slice(&buffer[..length]),
            }
        }
    }
    Ok(streams)
}

/// Windows pipes cannot be polled. There is no `fork` there for a short-lived thread to spoil.
#[cfg(not(unix))]
fn drain(child: &mut Child, deadline: Instant) -> Result<[Vec<u8>; 2], Failure> {
    use std::io::Read;
    use std::sync::mpsc;

    fn read_aside(pipe: Option<impl Read + Send + 'static>) -> io::Result<mpsc::Receiver<Vec<u8>>> {
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let mut bytes = Vec::new();
            let _ = pipe.map(|pipe| {
                pipe.take(MAX_OUTPUT_BYTES as u64 + 1)
                    .read_to_end(&mut bytes)
            });
            let _ = sender.send(bytes);
        })?;
        Ok(receiver)
    }
    let collect = |stream: mpsc::Receiver<Vec<u8>>| {
        let bytes = stream
            .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            .map_err(|_| Failure::Late)?;
        if bytes.len() > MAX_OUTPUT_BYTES {
            Err(Failure::Flood)
        } else {
            Ok(bytes)
        }
    };
    let (stdout, stderr) = (
        read_aside(child.stdout.take())?,
        read_aside(child.stderr.take())?,
    );
    Ok([collect(stdout)?, collect(stderr)?])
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
        with_stuck(|stuck| {
            stuck.push(Stuck {
                program: program.to_owned(),
                child,
            })
        });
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
        assert!(run(program, &[], deadline).is_ok_and(|output| output.success));
    }
}
