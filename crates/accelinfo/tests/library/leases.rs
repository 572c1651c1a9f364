use std::io::{BufRead, BufReader};
use std::ops::ControlFlow;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use accelinfo::{Lease, Request};

use crate::support::*;

/// A job that says which devices it got, and lasts until its input is closed.
fn job_with(lease: Lease) -> Command {
    let mut job = Command::new("/bin/sh");
    job.args(["-c", "echo $CUDA_VISIBLE_DEVICES; read line"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    lease.give_to(&mut job).unwrap();
    job
}

fn mask_of(job: &mut Child) -> String {
    let mut lines = BufReader::new(job.stdout.take().unwrap()).lines();
    lines.next().unwrap().unwrap()
}

#[test]
fn each_of_two_children_holds_its_own_lease_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let probe = simulated(
        r#"[{"vendor": "nvidia", "count": 2}]"#,
        &[("ACCELINFO_LEASE_DIR", folder.path().to_str().unwrap())],
    );
    let monitor = probe.monitor();
    let acquire = || {
        probe
            .leases()
            .acquire(&monitor.snapshot(), &Request::new(1))
    };

    // Both leases are open in this process while each child starts.
    let mut first_command = job_with(acquire().unwrap());
    let mut second_command = job_with(acquire().unwrap());
    let mut first = first_command.spawn().unwrap();
    let mut second = second_command.spawn().unwrap();
    drop(first_command);
    drop(second_command);
    assert_eq!([mask_of(&mut first), mask_of(&mut second)], ["0", "1"]);
    assert!(acquire().is_err());

    first.wait().unwrap();
    // A child of another test has copies of the locks between its `fork` and its `exec`.
    let limit = Some(Duration::from_secs(60));
    let freed = probe
        .leases()
        .wait_for(&monitor, &Request::new(1), limit, |_| {
            ControlFlow::Continue(())
        })
        .unwrap();
    assert_eq!(freed.placement().devices, [id("nvidia:0")]);
    assert!(acquire().is_err());
    second.wait().unwrap();
}
