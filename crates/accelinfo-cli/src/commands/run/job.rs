//! Starting the job.

use std::ffi::OsString;
use std::io;
use std::process::Command;

use accelinfo::Lease;

#[cfg(windows)]
use super::parent;
use crate::failure::{CommandResult, Failure};

/// The job, with its devices.
pub fn command_for(words: &[OsString], lease: &Lease) -> Result<Command, Failure> {
    let [program, arguments @ ..] = words else {
        return Err(Failure::Input("there is no command to run".to_owned()));
    };
    #[cfg(windows)]
    let program = parent::find_program(program);
    let mut job = Command::new(program);
    job.args(arguments);
    lease.give_to(&mut job)?;
    Ok(job)
}

pub fn cannot_run(job: &Command, cause: &io::Error) -> Failure {
    let program = job.get_program().display();
    Failure::Input(format!("cannot run {program}: {cause}"))
}

#[cfg(unix)]
pub fn become_job(mut job: Command) -> CommandResult {
    let cause = std::os::unix::process::CommandExt::exec(&mut job);
    Err(cannot_run(&job, &cause))
}

/// Windows has no `exec`, so this process stays, holds the lease and passes on the exit code.
#[cfg(windows)]
pub fn become_job(mut job: Command) -> CommandResult {
    parent::end_as(parent::see_through(&mut job)?)
}
