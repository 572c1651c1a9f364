//! Vendor tools, run under a deadline and a cap on their output.

mod child;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use super::{Contact, Pass, ToolRun, lock};
use crate::text::excerpt;
use crate::{Error, ErrorKind};

#[derive(Clone, Debug)]
pub(crate) struct Tool {
    name: &'static str,
    path: PathBuf,
}

pub(crate) struct Output {
    pub success: bool,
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
        let dirs = match &pass.tools_dir {
            _ if pass.contact < Contact::Tools => return None,
            Some(dir) => vec![dir.clone()],
            None if pass.live && sign => {
                let path = pass.env.get("PATH").unwrap_or_default();
                // A relative entry would run whatever lies in the working directory.
                std::env::split_paths(&path)
                    .chain(usual.iter().cloned())
                    .filter(|dir| dir.is_absolute())
                    .collect()
            }
            None => return None,
        };
        let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        dirs.iter()
            .map(|dir| dir.join(&file))
            .find(|path| path.is_file())
            .map(|path| Self { name, path })
    }

    /// Runs the tool to its end, whatever its exit status.
    pub fn run(&self, pass: &Pass, arguments: &[&str]) -> Result<Output, Error> {
        let name = self.name;
        let deadline = *lock(&pass.once(Deadlines::default).0)
            .entry(name)
            .or_insert_with(|| Instant::now() + pass.timeout);
        let output =
            child::run(&self.path, arguments, deadline).map_err(|failure| match failure {
                child::Failure::Late => Error::new(
                    ErrorKind::Timeout,
                    format!("{name} did not answer within {:?}", pass.timeout),
                ),
                child::Failure::StillStuck => Error::new(
                    ErrorKind::Timeout,
                    format!("an earlier {name} is still stuck in the driver"),
                ),
                child::Failure::Flood => Error::unavailable(format!(
                    "{name} printed more than {} MiB",
                    child::MAX_OUTPUT_BYTES >> 20
                )),
                child::Failure::Io(cause) => {
                    Error::unavailable(format!("cannot run {name}: {cause}"))
                }
            })?;
        if let Some(journal) = pass.files.journal().filter(|_| output.success) {
            let arguments = arguments.iter().map(ToString::to_string).collect();
            journal.ran(ToolRun {
                tool: name.to_owned(),
                arguments,
                output: output.stdout.clone(),
            });
        }
        Ok(output)
    }

    /// Runs the tool and returns what it printed, if it succeeds.
    pub fn stdout(&self, pass: &Pass, arguments: &[&str]) -> Result<String, Error> {
        let output = self.run(pass, arguments)?;
        if output.success {
            Ok(output.stdout)
        } else {
            Err(self.failure(&output))
        }
    }

    pub fn failure(&self, output: &Output) -> Error {
        let said = output
            .stderr
            .lines()
            .chain(output.stdout.lines())
            .map(str::trim)
            .find(|line| !line.is_empty());
        Error::unavailable(format!(
            "{} failed: {}",
            self.name,
            excerpt(said.unwrap_or("it printed nothing"))
        ))
    }
}
