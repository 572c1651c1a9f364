//! Vendor tools, run under a deadline and a cap on their output.

mod child;
mod pipes;
mod remote;
mod stuck;
#[cfg(unix)]
mod watcher;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Mutex;
use std::time::Instant;

use log::debug;

use super::{Contact, Pass, ToolRun, call_returned, lock};
use crate::text::excerpt;
use crate::{Error, ErrorKind};
use child::Failure;
pub(crate) use remote::RemoteTool;

#[derive(Clone, Debug)]
pub(crate) struct Tool {
    name: &'static str,
    path: PathBuf,
}

pub(crate) struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// When each tool's time is up: all its runs in one pass share one timeout.
#[derive(Default)]
struct Deadlines(Mutex<HashMap<&'static str, Instant>>);

impl Tool {
    /// Looks in the tools folder if one was given. Otherwise, and only on this machine and with a
    /// `sign` of the vendor's hardware, looks on `PATH` and then in the `usual` places.
    pub fn find(pass: &Pass, name: &'static str, sign: bool, usual: &[PathBuf]) -> Option<Self> {
        if pass.contact < Contact::Tools {
            return None;
        }
        if let Some(remote) = &pass.remote_tool {
            return (remote.name == name).then(|| Self::at(name, PathBuf::new()));
        }
        let dirs = match &pass.tools_dir {
            Some(dir) => vec![dir.clone()],
            None if pass.live && sign => search_path(pass, usual),
            None => return None,
        };
        let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        for dir in dirs {
            let path = dir.join(&file);
            if path.is_file() {
                return Some(Self { name, path });
            }
        }
        if pass.tools_dir.is_some() {
            debug!("{name} is not in the tools folder");
        } else {
            debug!("{name} is not on PATH, nor in its usual places");
        }
        None
    }

    /// A program that the user has named.
    pub fn at(name: &'static str, path: PathBuf) -> Self {
        Self { name, path }
    }

    /// Runs the tool to its end, whatever its exit status.
    pub fn run(&self, pass: &Pass, arguments: &[&str]) -> Result<Output, Error> {
        let outcome = match &pass.remote_tool {
            Some(remote) if remote.name == self.name => remote.run(arguments),
            _ => child::run(&self.path, arguments, self.deadline(pass)),
        };
        let output = outcome
            .map_err(|failure| self.explain(failure, pass))
            .inspect_err(|error| debug!("{:?} failed: {error}", self.command_line(arguments)))?;
        call_returned();
        if !output.status.success() {
            // Its stdout can list processes with their arguments, and so is not quoted.
            debug!(
                "{:?} failed with {}, and stderr {:?}",
                self.command_line(arguments),
                output.status,
                excerpt(output.stderr.trim())
            );
        }
        // On a thread the caller bounds the whole wait, so only the single run is timed.
        if pass.contact >= Contact::Threads {
            lock(&pass.once(Deadlines::default).0).remove(self.name);
        }
        if output.status.success()
            && let Some(journal) = pass.files.journal()
        {
            journal.ran(ToolRun {
                tool: self.name.to_owned(),
                arguments: arguments.iter().map(ToString::to_string).collect(),
                output: output.stdout.clone(),
            });
        }
        Ok(output)
    }

    /// Runs the tool and returns what it printed, if it succeeds.
    pub fn stdout(&self, pass: &Pass, arguments: &[&str]) -> Result<String, Error> {
        let output = self.run(pass, arguments)?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(self.failure(&output))
        }
    }

    pub fn failure(&self, output: &Output) -> Error {
        let lines = output.stderr.lines().chain(output.stdout.lines());
        let first_line = lines.map(str::trim).find(|line| !line.is_empty());
        let said = excerpt(first_line.unwrap_or("it printed nothing"));
        Error::unavailable(format!("{} failed: {said}", self.name))
    }

    /// For the log. The arguments are the library's own, and never a user's.
    fn command_line(&self, arguments: &[&str]) -> String {
        excerpt(&format!("{} {}", self.name, arguments.join(" ")))
    }

    /// The tool's first run in a pass starts its clock.
    fn deadline(&self, pass: &Pass) -> Instant {
        let deadlines = pass.once(Deadlines::default);
        let mut by_tool = lock(&deadlines.0);
        *by_tool
            .entry(self.name)
            .or_insert_with(|| Instant::now() + pass.timeout)
    }

    fn explain(&self, failure: Failure, pass: &Pass) -> Error {
        let name = self.name;
        match failure {
            Failure::Late => {
                let message = format!("{name} did not answer within {:?}", pass.timeout);
                Error::new(ErrorKind::Timeout, message)
            }
            Failure::StillStuck => {
                let message = format!("an earlier {name} is still stuck in the driver");
                Error::new(ErrorKind::Timeout, message)
            }
            Failure::Flood => {
                let mebibytes = pipes::MAX_OUTPUT_BYTES >> 20;
                Error::unavailable(format!("{name} printed more than {mebibytes} MiB"))
            }
            Failure::Io(cause) => Error::unavailable(format!("cannot run {name}: {cause}")),
        }
    }
}

pub(crate) fn search_path(pass: &Pass, usual: &[PathBuf]) -> Vec<PathBuf> {
    let path = pass.env.get("PATH").unwrap_or_default();
    let mut dirs: Vec<PathBuf> = std::env::split_paths(&path).collect();
    dirs.extend_from_slice(usual);
    // A relative entry would run whatever lies in the working directory.
    dirs.retain(|dir| dir.is_absolute());
    dirs
}
