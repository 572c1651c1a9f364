//! `accelinfo run`

use std::ffi::OsString;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use accelinfo::{Placement, Probe, Refusal, Request, Sample, Snapshot, State};
use clap::Args;

use super::pick::{self, Needs};
use crate::args::{self, Machine};
use crate::failure::{Answer, Failure, Outcome};
use crate::lease::{Lease, Leases};
use crate::output::{self, units};
use crate::sources::local;
use crate::summary;

const RETRY_PAUSE: Duration = Duration::from_millis(500);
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

pub fn run(options: &Options, machine: &Machine) -> Outcome {
    let probe = pick::probe(machine)?;
    let (monitor, request) = (probe.monitor(), options.needs.request());
    let deadline = options
        .wait
        .unwrap_or(Some(Duration::ZERO))
        .map(|limit| Instant::now() + limit);
    let mut last_report: Option<Instant> = None;
    loop {
        let snapshot = local::sample_once(&monitor, machine.wait());
        if last_report.is_none() {
            output::mark_simulated(&snapshot);
        }
        let refusal = match acquire(&probe, &snapshot, &request)? {
            Ok((placement, lease)) => {
                warn_of_company(&snapshot, &placement);
                return become_job(&options.command, &placement, lease);
            }
            Err(refusal) => refusal,
        };
        if deadline.map_or_else(
            || !could_ever_fit(&probe, &snapshot, &request),
            |deadline| Instant::now() >= deadline,
        ) {
            let preface = match options.wait {
                Some(Some(_)) => "gave up waiting: ",
                Some(None) => "not waiting, as even an idle machine would not do: ",
                None => "",
            };
            output::warn(format_args!("{preface}{refusal}"));
            return Ok(Answer::No);
        }
        if last_report.is_none_or(|time| time.elapsed() >= REMINDER_PAUSE) {
            output::warn(format_args!("waiting: {refusal}"));
            last_report = Some(Instant::now());
            monitor.rediscover();
        }
        thread::sleep(RETRY_PAUSE);
    }
}

/// Picks and leases. A device that another launch takes in between is left out of the next try.
fn acquire(
    probe: &Probe,
    snapshot: &Snapshot,
    request: &Request,
) -> Result<Result<(Placement, Lease), Refusal>, Failure> {
    let leases = Leases::open(snapshot)?;
    let mut request = request.clone().excluding(leases.taken());
    loop {
        let placement = match probe.place(snapshot, &request) {
            Ok(placement) => placement,
            Err(refusal) => return Ok(Err(refusal)),
        };
        match leases.take(&placement.devices)? {
            Ok(lease) => return Ok(Ok((placement, lease))),
            Err(lost) => request = request.excluding([lost]),
        }
    }
}

fn warn_of_company(snapshot: &Snapshot, placement: &Placement) {
    let chosen = snapshot
        .devices
        .iter()
        .filter(|status| placement.devices.contains(&status.device.id));
    let busy: Vec<_> = chosen
        .filter(|status| summary::is_idle(status) == Some(false))
        .map(|status| status.device.id)
        .collect();
    if !busy.is_empty() {
        output::warn(format_args!(
            "sharing {} with other work; --memory sets how much must be free",
            units::ids(&busy)
        ));
    }
}

fn could_ever_fit(probe: &Probe, snapshot: &Snapshot, request: &Request) -> bool {
    let mut idle = snapshot.clone();
    for status in &mut idle.devices {
        let mut sample = Sample::default();
        // A device that is not answering may be of any size.
        sample.memory_available_bytes = status
            .device
            .memory_total_bytes
            .or((status.state != State::Active).then_some(u64::MAX));
        (status.state, status.sample) = (State::Active, Some(sample));
    }
    // A driver that is not answering may have any number of devices.
    probe
        .place(&idle, request)
        .err()
        .is_none_or(|refusal| !refusal.notes.is_empty())
}

fn become_job(command: &[OsString], placement: &Placement, lease: Lease) -> Outcome {
    let [program, arguments @ ..] = command else {
        return Err(Failure::Input("there is no command to run".to_owned()));
    };
    if placement.env.is_empty() {
        output::warn(format_args!(
            "no variable selects {}: it is leased, but the job may see others too",
            units::ids(&placement.devices)
        ));
    }
    let mut job = Command::new(program);
    job.args(arguments).envs(&placement.env);
    lease
        .pass_on()
        .map_err(Failure::cannot("hand the lease to the job"))?;
    Err(Failure::Input(format!(
        "cannot run {}: {}",
        program.display(),
        exec(&mut job)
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
