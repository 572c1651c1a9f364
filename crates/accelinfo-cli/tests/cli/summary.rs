//! `run --summary`: its figures, its file, and standing between the job and its signals.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::nvml::{FakeNvml, MIB};
use testkit::{Machine, eventually};

use crate::support::*;

/// Names each signal that it gets, and ends at TERM.
const LISTENER: &str = r#"
for name in INT HUP QUIT USR1 USR2; do trap "echo got $name >&2" $name; done
trap 'echo got TERM >&2; exit 7' TERM
echo ready >&2
while [ -e "/proc/$PPID" ]; do sleep 0.02 & wait $!; done"#;

/// Runs in `dir`, which also holds the leases.
fn inside(dir: &TempDir, mut command: Command) -> Command {
    command
        .current_dir(dir)
        .env("ACCELINFO_LEASE_DIR", dir.path().join("leases"));
    command
}

fn run(dir: &TempDir, arguments: &[&str]) -> Command {
    let mut command = inside(dir, on_rig("dgx-h100", &["run"]));
    command.args(arguments);
    command
}

fn written(dir: &TempDir) -> Value {
    serde_json::from_slice(&fs::read(dir.path().join("out.json")).unwrap()).unwrap()
}

/// The number in a line such as `pid 12`.
fn announced_pid(job: &mut Background) -> u32 {
    job.wait_for("pid ").unwrap();
    let pid = job.said.rsplit("pid ").next().unwrap();
    pid.trim().parse().unwrap()
}

/// Returns once a reading that began after this call has been counted.
fn wait_for_a_reading(fake: &FakeNvml) {
    fake.take_calls();
    for _ in 0..2 {
        eventually("the device is read", || {
            let calls = fake.take_calls();
            calls
                .into_iter()
                .find(|call| call.name.contains("MemoryInfo"))
        });
    }
}

#[test]
fn an_orphans_memory_counts_and_a_strangers_does_not() {
    let (dir, machine) = (TempDir::new().unwrap(), Machine::of(&["host"]));
    let fake = FakeNvml::with(1, |_| {});
    let script =
        "exec 9<&0; (setsid cat <&9 >/dev/null 2>&1 & echo $! >pid); echo pid $(cat pid) >&2; cat";
    let mut command = inside(&dir, on_machine(&machine, &["--nvml", text(&fake.path())]));
    command.args(["run", "--summary=out.json", "sh", "-c", script]);
    let mut job = Background::start(command.stdin(Stdio::piped()));
    let orphan = announced_pid(&mut job);
    fake.change(|scenario| {
        scenario["gpus"][0]["millijoules"] = json!(9_000_500_500u64);
        scenario["gpus"][0]["compute"] = json!([
            {"pid": orphan, "bytes": 300 * MIB},
            {"pid": std::process::id(), "bytes": 600 * MIB},
        ]);
    });
    wait_for_a_reading(&fake);
    assert!(job.child.wait().unwrap().success());

    let summary = written(&dir);
    let device = &summary["devices"][0];
    assert_eq!(summary["schema"], 1);
    assert_eq!(device["id"], "nvidia:0");
    assert_eq!(device["memory_peak_bytes"], 300 * MIB);
    assert_eq!(device["memory_scope"], "job");
    assert_eq!(device["energy_joules"], 500.0);
    assert_eq!(device["shared"], true);
    let load = device["utilization_mean_percent"].as_f64().unwrap();
    assert_eq!(load.round(), 40.0);
}

#[test]
fn the_text_names_an_idle_device_and_whose_memory_it_gives() {
    let (dir, machine) = (TempDir::new().unwrap(), Machine::of(&["host"]));
    fs::remove_file(machine.path("/proc/self/ns/pid")).unwrap();
    machine.link("/proc/self/ns/pid", "pid:[4026532999]");
    let fake = FakeNvml::with(1, |scenario| scenario["gpus"][0]["utilization"] = json!(0));
    let mut command = inside(&dir, on_machine(&machine, &["--nvml", text(&fake.path())]));
    command.args(["run", "--summary", "sh", "-c", "echo ready >&2; cat"]);
    let mut job = Background::start(command.stdin(Stdio::piped()));
    job.wait_for("ready").unwrap();
    wait_for_a_reading(&fake);
    job.child.wait().unwrap();
    job.wait_for("memory is the whole device's").unwrap();
    assert_has(&job.said, "nvidia:0: peak memory 1000 MiB, mean load 0%");
    assert_has(&job.said, "nvidia:0: barely used");
}

#[test]
fn the_exit_code_and_the_output_stay_the_jobs() {
    let dir = TempDir::new().unwrap();
    let finished = run(&dir, &["--summary", "sh", "-c", "echo out; exit 42"]).exits(42);
    assert_eq!(finished.stdout, "out\n");
    assert_has(finished.stderr, "the job ran for");
}

#[test]
fn run_dies_of_the_jobs_signal_after_the_summary() {
    for (name, number) in [("INT", 2), ("KILL", 9), ("SEGV", 11), ("PIPE", 13)] {
        let dir = TempDir::new().unwrap();
        let script = format!("ulimit -c 0; kill -{name} $$");
        let mut command = run(&dir, &["--summary=out.json", "sh", "-c", &script]);
        let status = command.output().unwrap().status;
        assert_eq!(
            (status.signal(), status.core_dumped()),
            (Some(number), false)
        );
        assert_eq!(written(&dir)["simulated"], true);
    }
}

#[test]
fn a_signal_reaches_the_job_once_whether_sent_to_run_or_to_its_group() {
    let signals = [
        ("INT", Signal::INT),
        ("HUP", Signal::HUP),
        ("QUIT", Signal::QUIT),
        ("USR1", Signal::USR1),
        ("USR2", Signal::USR2),
    ];
    // With `setsid` the job is outside the group, and hears only what is passed on.
    for wrapper in ["env", "setsid"] {
        for send in [kill_process, kill_process_group] {
            let dir = TempDir::new().unwrap();
            let mut command = run(&dir, &["--summary", wrapper, "sh", "-c", LISTENER]);
            let mut job = Background::start(command.process_group(0));
            let pid = Pid::from_child(&job.child);
            job.wait_for("ready").unwrap();
            for (name, signal) in signals {
                send(pid, signal).unwrap();
                job.wait_for(&format!("got {name}")).unwrap();
            }
            kill_process(pid, Signal::TERM).unwrap();
            job.wait_for("the job ran for").unwrap();
            assert_eq!(job.said.matches("got ").count(), 6, "{}", job.said);
            assert_eq!(job.child.wait().unwrap().code(), Some(7));
        }
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let dir = TempDir::new().unwrap();
    let mut command = inside(&dir, Command::new("nohup"));
    command.args([BINARY, "--simulate", "dgx-h100", "run", "--summary"]);
    command.args(["sh", "-c", "kill -HUP $PPID $$; exit 5"]);
    command.stdin(Stdio::null()).exits(5);
}

#[test]
fn kill_9_of_run_ends_the_job() {
    let dir = TempDir::new().unwrap();
    let mut command = run(
        &dir,
        &["--summary", "sh", "-c", "echo pid $$ >&2; exec cat"],
    );
    let mut job = Background::start(command.stdin(Stdio::piped()));
    let _open_input = job.child.stdin.take();
    let pid = announced_pid(&mut job);
    job.child.kill().unwrap();
    eventually("the job has ended", || {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        (stat.is_empty() || stat.contains(") Z ")).then_some(())
    });
}

#[test]
fn a_child_that_the_job_leaves_keeps_the_lease() {
    let dir = TempDir::new().unwrap();
    let script = "exec 9<&0; cat <&9 >/dev/null 2>&1 &";
    let mut command = run(&dir, &["--count", "8", "--summary", "sh", "-c", script]);
    let mut job = Background::start(command.stdin(Stdio::piped()));
    let open_input = job.child.stdin.take();
    assert!(job.child.wait().unwrap().success());
    assert_has(run(&dir, &["true"]).exits(1).stderr, "leased");
    drop(open_input);
    run(&dir, &["--wait", "60s", "--count", "8", "true"]).exits(0);
}

#[test]
fn an_unwritable_file_is_refused_before_anything_else() {
    let dir = TempDir::new().unwrap();
    for option in ["--summary=missing/out.json", "--summary=."] {
        // Nine devices would be refused too, with another code.
        let finished = run(&dir, &["--count", "9", "--wait=1h", option, "true"]).exits(2);
        assert_has(finished.stderr, "cannot write the summary to");
    }
}

#[test]
fn a_job_that_never_starts_neither_makes_nor_harms_the_file() {
    let dir = TempDir::new().unwrap();
    let file = dir.path().join("out.json");
    run(&dir, &["--summary=out.json", "--count", "9", "true"]).exits(1);
    assert!(!file.exists());
    fs::write(&file, "earlier").unwrap();
    let finished = run(&dir, &["--summary=out.json", "./missing"]).exits(2);
    assert_has(finished.stderr, "cannot run ./missing");
    assert_eq!(fs::read_to_string(&file).unwrap(), "earlier");
}

#[test]
fn a_file_that_fails_late_costs_neither_the_figures_nor_the_exit_code() {
    let dir = TempDir::new().unwrap();
    let finished = run(&dir, &["--summary=out.json", "mkdir", "out.json"]).exits(0);
    assert_has(&finished.stderr, "cannot write the summary to out.json");
    assert_has(&finished.stderr, "the job ran for");
}

#[test]
fn a_file_without_its_equals_sign_is_explained() {
    let dir = TempDir::new().unwrap();
    for file in ["out.json", "usage"] {
        let finished = run(&dir, &["--summary", file, "--", "true"]).exits(2);
        assert_has(finished.stderr, &format!("--summary={file}"));
    }
    run(&dir, &["--summary", "env", "--", "true"]).exits(0);
}
