//! `run --summary`: measuring the job, and where the result goes.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

use accelinfo::{Lease, Monitor, Tracker, Usage};

use super::{parent, usage_text};
use crate::failure::{CommandResult, Failure};
use crate::output;

/// Where a summary goes.
pub enum Destination {
    Stderr,
    File(PathBuf),
}

impl Destination {
    /// Refuses now what would otherwise fail after the wait, or after the job.
    pub fn checked(file: Option<&Path>, command: &[OsString]) -> Result<Self, Failure> {
        let Some(file) = file else {
            if let Some(word) = misplaced_file(command) {
                let word = word.display();
                return Err(Failure::Input(format!(
                    "there is no command {word}; if that is the file for the summary, write --summary={word}"
                )));
            }
            return Ok(Self::Stderr);
        };
        try_writing(file).map_err(|cause| Failure::Input(cannot_write(file, &cause)))?;
        Ok(Self::File(file.to_owned()))
    }

    /// A failure here must not replace the job's exit code, nor lose the figures.
    fn deliver(&self, usage: &Usage) {
        if let Self::File(file) = self {
            match write_json(file, usage) {
                Ok(()) => return,
                Err(cause) => output::warn(cannot_write(file, &cause)),
            }
        }
        output::warn(usage_text::of(usage));
    }
}

pub fn measure(
    mut job: Command,
    lease: &Lease,
    monitor: &Monitor,
    to: &Destination,
) -> CommandResult {
    let tracker = Tracker::start_for(monitor, lease)?;
    let status = parent::see_through(&mut job)?;
    to.deliver(&tracker.finish());
    parent::end_as(status)
}

/// In `--summary out.json -- job`, the file is taken for the command's first word.
fn misplaced_file(command: &[OsString]) -> Option<&Path> {
    let first = Path::new(command.first()?);
    let is_json = first.extension().is_some_and(|ending| ending == "json");
    // `env -- job` and `./train.sh -- x` are commands.
    let is_before_dashes = command.iter().any(|word| word == "--");
    ((is_json || is_before_dashes) && which::which(first).is_err()).then_some(first)
}

/// Leaves the file as it is, and leaves none where there was none.
fn try_writing(file: &Path) -> io::Result<()> {
    match File::create_new(file) {
        Ok(created) => {
            drop(created);
            fs::remove_file(file)
        }
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            let kind = fs::metadata(file)?.file_type();
            // To open and close a pipe would end its reader.
            if kind.is_file() || kind.is_dir() {
                File::options().write(true).open(file)?;
            }
            Ok(())
        }
        Err(cause) => Err(cause),
    }
}

fn write_json(file: &Path, usage: &Usage) -> io::Result<()> {
    fs::write(file, serde_json::to_string_pretty(usage)? + "\n")
}

fn cannot_write(file: &Path, cause: &io::Error) -> String {
    format!("cannot write the summary to {}: {cause}", file.display())
}
