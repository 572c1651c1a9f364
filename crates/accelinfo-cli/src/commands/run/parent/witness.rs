//! Tells a signal sent to this process from one sent to its whole group, which the job has already.
//!
//! The kernel does not say which it was. So an idle shell stays in the group, and reports what it gets.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

const ANSWER_WAIT: Duration = Duration::from_secs(2);

/// Answers each line with an empty one. A signal makes `read` fail, as the end of the input does.
const LOOP: &str =
    r#"while cut=; do if read -r _; then echo; elif [ -z "$cut" ]; then exit; fi; done"#;

pub struct Witness {
    shell: Child,
    line: BufReader<UnixStream>,
}

impl Witness {
    /// `None` where no shell can be started.
    pub fn start(signals: &[c_int]) -> Option<Self> {
        let mut witness = Self::spawn(signals).ok()?;
        // Once it answers, its traps are set.
        witness.seen();
        Some(witness)
    }

    fn spawn(signals: &[c_int]) -> io::Result<Self> {
        let mut script = String::new();
        for signal in signals {
            script += &format!("trap 'echo {signal}; cut=1' {signal}; ");
        }
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(ANSWER_WAIT))?;
        let shell = Command::new("/bin/sh")
            .args(["-c", &(script + LOOP)])
            .env_clear()
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self {
            shell,
            line: BufReader::new(ours),
        })
    }

    /// Returns the signals that it got since it was last asked.
    pub fn seen(&mut self) -> BTreeSet<c_int> {
        let mut signals = BTreeSet::new();
        if self.line.get_mut().write_all(b"\n").is_err() {
            return signals;
        }
        for line in (&mut self.line).lines().map_while(Result::ok) {
            match line.parse() {
                Ok(signal) => signals.insert(signal),
                Err(_) => break,
            };
        }
        signals
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
