//! Reads a child's stdout and stderr to their ends, within a deadline and a cap.

#[cfg(unix)]
pub(super) use polled::drain;
#[cfg(not(unix))]
pub(super) use threaded::drain;

pub(super) const MAX_OUTPUT_BYTES: usize = 16 << 20;

pub(super) struct Printed {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Starts no thread, so that the caller may fork afterwards.
#[cfg(unix)]
mod polled {
    use std::io;
    use std::os::fd::OwnedFd;
    use std::process::Child;
    use std::time::Instant;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::io::Errno;

    use super::super::child::Failure;
    use super::{MAX_OUTPUT_BYTES, Printed};

    struct Stream {
        /// `None` once it has ended.
        pipe: Option<OwnedFd>,
        bytes: Vec<u8>,
    }

    pub fn drain(child: &mut Child, deadline: Instant) -> Result<Printed, Failure> {
        let mut stdout = Stream::new(child.stdout.take().map(OwnedFd::from))?;
        let mut stderr = Stream::new(child.stderr.take().map(OwnedFd::from))?;
        while stdout.pipe.is_some() || stderr.pipe.is_some() {
            wait_for_either([&stdout, &stderr], deadline)?;
            stdout.read_some()?;
            stderr.read_some()?;
        }
        Ok(Printed {
            stdout: stdout.bytes,
            stderr: stderr.bytes,
        })
    }

    fn wait_for_either(streams: [&Stream; 2], deadline: Instant) -> Result<(), Failure> {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            return Err(Failure::Late);
        };
        let mut watched = Vec::new();
        for stream in streams {
            if let Some(pipe) = &stream.pipe {
                watched.push(PollFd::new(pipe, PollFlags::IN));
            }
        }
        let timeout = Timespec::try_from(left).ok();
        match poll(&mut watched, timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(Failure::Io(error.into())),
        }
    }

    impl Stream {
        fn new(pipe: Option<OwnedFd>) -> io::Result<Self> {
            if let Some(pipe) = &pipe {
                rustix::io::ioctl_fionbio(pipe, true)?;
            }
            let bytes = Vec::new();
            Ok(Self { pipe, bytes })
        }

        /// Never waits.
        fn read_some(&mut self) -> Result<(), Failure> {
            let Some(pipe) = &self.pipe else {
                return Ok(());
            };
            let mut buffer = [0; 16 << 10];
            match rustix::io::read(pipe, &mut buffer) {
                Err(Errno::AGAIN | Errno::INTR) => {}
                Ok(0) => self.pipe = None,
                Err(cause) => {
                    log::debug!("cannot read all of a tool's output: {cause}");
                    self.pipe = None;
                }
                Ok(length) if self.bytes.len() + length > MAX_OUTPUT_BYTES => {
                    return Err(Failure::Flood);
                }
                Ok(length) => self.bytes.extend_from_slice(&buffer[..length]),
            }
            Ok(())
        }
    }
}

/// Windows pipes cannot be polled. There is no `fork` there for a short-lived thread to spoil.
#[cfg(not(unix))]
mod threaded {
    use std::io::{self, Read};
    use std::process::Child;
    use std::sync::mpsc::{self, Receiver};
    use std::thread;
    use std::time::Instant;

    use super::super::child::Failure;
    use super::{MAX_OUTPUT_BYTES, Printed};

    pub fn drain(child: &mut Child, deadline: Instant) -> Result<Printed, Failure> {
        let stdout = read_aside(child.stdout.take())?;
        let stderr = read_aside(child.stderr.take())?;
        Ok(Printed {
            stdout: receive(&stdout, deadline)?,
            stderr: receive(&stderr, deadline)?,
        })
    }

    fn read_aside(pipe: Option<impl Read + Send + 'static>) -> io::Result<Receiver<Vec<u8>>> {
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let mut bytes = Vec::new();
            if let Some(pipe) = pipe {
                let one_too_many = MAX_OUTPUT_BYTES as u64 + 1;
                if let Err(cause) = pipe.take(one_too_many).read_to_end(&mut bytes) {
                    log::debug!("cannot read all of a tool's output: {cause}");
                }
            }
            let _ = sender.send(bytes);
        })?;
        Ok(receiver)
    }

    fn receive(stream: &Receiver<Vec<u8>>, deadline: Instant) -> Result<Vec<u8>, Failure> {
        let left = deadline.saturating_duration_since(Instant::now());
        match stream.recv_timeout(left) {
            Ok(bytes) if bytes.len() > MAX_OUTPUT_BYTES => Err(Failure::Flood),
            Ok(bytes) => Ok(bytes),
            Err(_) => Err(Failure::Late),
        }
    }
}
