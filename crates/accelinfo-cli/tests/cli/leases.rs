use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

/// Says which devices it got, and holds them until its input is closed.
const JOB: [&str; 4] = ["--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES; exec cat"];

fn on_gpus(count: u32, leases: &Path, arguments: &[&str]) -> Command {
    let mut command = on_rig(
        &json!([{"vendor": "nvidia", "vram_mb": 8192, "count": count}]).to_string(),
        arguments,
    );
    command.env("ACCELINFO_LEASE_DIR", leases);
    command
}

fn launch(count: u32, leases: &Path, options: &[&str]) -> Background {
    Background::start(
        on_gpus(count, leases, &["run"])
            .args(options)
            .args(JOB)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped()),
    )
}

/// Empty if it was refused.
fn granted(job: &mut Background) -> Vec<String> {
    let line = BufReader::new(job.child.stdout.take().unwrap())
        .lines()
        .next();
    line.map(|line| line.unwrap().split(',').map(str::to_owned).collect())
        .unwrap_or_default()
}

#[test]
fn sixteen_launches_race_for_eight_devices() {
    for (each, winners) in [("1", 8), ("3", 2)] {
        let dir = TempDir::new().unwrap();
        let mut jobs: Vec<_> = (0..16)
            .map(|_| launch(8, &dir.path().join("new"), &["--count", each]))
            .collect();
        let grants: Vec<Vec<String>> = jobs
            .iter_mut()
            .map(granted)
            .filter(|devices| !devices.is_empty())
            .collect();
        let distinct: BTreeSet<&String> = grants.iter().flatten().collect();
        assert_eq!(
            (grants.len(), distinct.len()),
            (winners, winners * each.parse::<usize>().unwrap())
        );
    }
}

#[test]
fn pick_avoids_a_lease_until_kill_9_ends_it() {
    let dir = TempDir::new().unwrap();
    let mut job = launch(2, dir.path(), &[]);
    assert_eq!(granted(&mut job), ["0"]);
    assert_eq!(
        on_gpus(2, dir.path(), &["pick", "--json"]).exits(0).json()["devices"],
        json!(["nvidia:1"])
    );
    assert_has(
        on_gpus(2, dir.path(), &["run", "--count", "2", "--", "true"])
            .exits(1)
            .stderr,
        "nvidia:0: leased",
    );
    drop(job);
    on_gpus(2, dir.path(), &["pick", "--count", "2"]).exits(0);
}

#[test]
fn the_pid_the_exit_code_and_signals_are_the_job_s() {
    let dir = TempDir::new().unwrap();
    let job = on_gpus(
        1,
        dir.path(),
        &["run", "--", "sh", "-c", "echo $$; exit 42"],
    )
    .stdout(Stdio::piped())
    .stderr(Stdio::null())
    .spawn()
    .unwrap();
    let (pid, output) = (job.id(), job.wait_with_output().unwrap());
    assert_eq!(
        (output.stdout, output.status.code()),
        (format!("{pid}\n").into_bytes(), Some(42))
    );
    assert_eq!(
        on_gpus(1, dir.path(), &["run", "--", "sh", "-c", "kill -PIPE $$"])
            .output()
            .unwrap()
            .status
            .signal(),
        Some(13)
    );
    assert_has(
        on_gpus(1, dir.path(), &["run", "--", "/no/such/job"])
            .exits(2)
            .stderr,
        "/no/such/job",
    );
}

#[test]
fn waiting_says_why_and_ends_when_the_device_is_free() {
    let dir = TempDir::new().unwrap();
    let mut first = launch(1, dir.path(), &[]);
    granted(&mut first);
    assert_has(
        on_gpus(1, dir.path(), &["run", "--wait", "100ms", "--", "true"])
            .exits(1)
            .stderr,
        "gave up waiting",
    );
    assert_has(
        on_gpus(
            1,
            dir.path(),
            &["run", "--wait", "--memory", "9G", "--", "true"],
        )
        .exits(1)
        .stderr,
        "even an idle machine",
    );
    let mut second = launch(1, dir.path(), &["--wait"]);
    second.wait_for("nvidia:0: leased").unwrap();
    drop(first);
    assert_eq!(granted(&mut second), ["0"]);
}

#[test]
fn nothing_waits_for_a_device_of_unknown_size() {
    let rig = json!({"schema": 1, "devices": [{
        "id": "nvidia:0", "vendor": "nvidia", "kind": "gpu", "index": 0, "name": "Test",
        "accessible": true, "sample": {"memory_available_bytes": 1 << 20},
    }]});
    let arguments = ["run", "--memory", "900G", "--wait", "--", "true"];
    let mut launch = Background::start(&mut on_rig(&rig.to_string(), &arguments));
    launch.wait_for("waiting").unwrap();
    assert_has(&launch.said, "not waiting");
    assert_eq!(launch.child.wait().unwrap().code(), Some(1));
}

#[test]
fn the_folder_is_safe_between_users() {
    let dir = TempDir::new().unwrap();
    let (leases, victim) = (dir.path().join("leases"), dir.path().join("victim"));
    let lock = leases.join("accelinfo-simulated-nvidia-0.lock");
    on_gpus(1, &leases, &["run", "--", "true"]).exits(0);
    assert_eq!(
        [&leases, &lock].map(|path| fs::metadata(path).unwrap().permissions().mode() & 0o7777),
        [0o1777, 0o444]
    );

    fs::remove_file(&lock)
        .and_then(|()| std::os::unix::fs::symlink(&victim, &lock))
        .unwrap();
    assert_has(
        on_gpus(2, &leases, &["run", "--", "true"]).exits(0).stderr,
        "counts as leased",
    );
    assert!(!victim.exists());
    fs::set_permissions(&leases, fs::Permissions::from_mode(0o777)).unwrap();
    assert_has(
        on_gpus(1, &leases, &["run", "--", "true"]).exits(3).stderr,
        "chmod +t",
    );
}
