//! Starting the job.

use std::ffi::OsString;
use std::process::Command;

use accelinfo::Lease;

use crate::failure::{Failure, Outcome};

pub fn become_job(command: &[OsString], lease: &Lease) -> Outcome {
    let [program, arguments @ ..] = command else {
        return Err(Failure::Input("there is no command to run".to_owned()));
    };
    let mut job = Command::new(program);
    job.args(arguments);
    lease.give_to(&mut job)?;
    let cause = exec(&mut job);
    Err(Failure::Input(format!(
        "cannot run {}: {cause}",
        program.display()
    )))
}

#[cfg(unix)]
fn exec(job: &mut Command) -> std::io::Error {
    std::os::unix::process::CommandExt::exec(job)
}

/// Windows has no `exec`, so this process stays, holds the lease and passes on the exit code.
#[cfg(not(unix))]
fn exec(job: &mut Command) -> std::io::Error {
    match job.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}
