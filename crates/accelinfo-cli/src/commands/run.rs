//! `accelinfo run`

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::process::Command;
use std::time::{Duration, Instant};

use accelinfo::{Lease, LeaseError, Refusal};
use clap::Args;

use super::pick::{self, Needs};
use crate::args::{self, Machine};
use crate::failure::{Answer, Failure, Outcome};
use crate::flag_hints;
use crate::output::{self, units};
use crate::sources::Wait;

const REMINDER_PAUSE: Duration = Duration::from_secs(60);

#[derive(Args)]
#[command(
    after_help = "Example:\n  accelinfo run --count 2 --memory 40G --wait 1h -- python train.py"
)]
pub struct Options {
    #[command(flatten)]
    needs: Needs,
    /// Wait until the job fits, for at most DURATION if given
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    wait: Option<Option<Duration>>,
    /// The job
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// How long a job waits for devices.
#[derive(Clone, Copy, PartialEq)]
enum Patience {
    NoWait,
    AtMost(Duration),
    WhileItMayFit,
}

impl Options {
    fn patience(&self) -> Patience {
        match self.wait {
            None => Patience::NoWait,
            Some(Some(limit)) => Patience::AtMost(limit),
            Some(None) => Patience::WhileItMayFit,
        }
    }
}

pub fn run(options: &Options, machine: &Machine) -> Outcome {
    let started = Instant::now();
    let patience = options.patience();
    let probe = pick::probe(machine)?;
    let monitor = probe.monitor();
    let leases = probe.leases();
    let request = options.needs.request();
    let snapshot = Wait::for_verdict(machine).snapshot(&monitor);
    output::mark_simulated(&snapshot);

    let mut outcome = leases.acquire(&snapshot, &request);
    if matches!(outcome, Err(LeaseError::Refused(_))) && patience != Patience::NoWait {
        let time_left = match patience {
            Patience::AtMost(limit) => Some(limit.saturating_sub(started.elapsed())),
            _ => None,
        };
        let mut last_reminder = None;
        outcome = leases.wait_for(&monitor, &request, time_left, |refusal| {
            remind(refusal, &mut last_reminder);
            ControlFlow::Continue(())
        });
    }
    let refusal = match outcome {
        Ok(lease) => return become_job(&options.command, &lease),
        Err(error) => pick::refusal_in(error)?,
    };
    let preface = match patience {
        Patience::AtMost(_) => "gave up waiting: ",
        Patience::WhileItMayFit => "not waiting, as even an idle machine would not do: ",
        Patience::NoWait => "",
    };
    output::warn(format_args!("{preface}{refusal}"));
    Ok(Answer::No)
}

fn remind(refusal: &Refusal, last_reminder: &mut Option<Instant>) {
    if last_reminder.is_some_and(|time| time.elapsed() < REMINDER_PAUSE) {
        return;
    }
    let mut refusal = refusal.clone();
    flag_hints::name_flags(&mut refusal.notes);
    output::warn(format_args!("waiting: {refusal}"));
    *last_reminder = Some(Instant::now());
}

fn become_job(command: &[OsString], lease: &Lease) -> Outcome {
    let [program, arguments @ ..] = command else {
        return Err(Failure::Input("there is no command to run".to_owned()));
    };
    let placement = lease.placement();
    for note in &placement.notes {
        output::warn(note);
    }
    if !lease.busy_devices().is_empty() {
        output::warn(format_args!(
            "sharing {} with other work; --memory sets how much must be free",
            units::ids(lease.busy_devices())
        ));
    }
    if placement.env.is_empty() {
        output::warn(format_args!(
            "no variable selects {}: it is leased, but the job may see others too",
            units::ids(&placement.devices)
        ));
    }
    let mut job = Command::new(program);
    job.args(arguments);
    lease.give_to(&mut job);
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
