//! Who a process is, what it does, and signals for it.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};

use accelinfo::{Monitor, NoteKind, Probe, Process, Signal, Snapshot, Summary};
use serde_json::{Value, json};
use testkit::Machine;
use testkit::nvml::FakeNvml;

use crate::support::*;

const POD_UID: &str = "0f5e2a34-7c1b-4d9e-8a21-3b6c5d4e7f80";

fn set_stat(machine: &Machine, pid: u32, parent: u32, cpu_ticks: u64, start_ticks: u64) {
    let line = format!(
        "{pid} (secret-job) S {parent} 0 0 0 0 0 0 0 0 0 {cpu_ticks} 100 0 0 20 0 1 0 {start_ticks} 0 0\n"
    );
    machine.write(format!("/proc/{pid}/stat"), line);
}

/// Pid 4242 has run for an hour in a pod, under a launcher.
fn host() -> Machine {
    let machine = Machine::of(&["host"]);
    let container = "ab12".repeat(16);
    machine.add(&format!(
        r"[/proc]
          uptime = 4600.50 9000.00
          stat = cpu  100 0 100 700 100 0 0 0 50 0
          4242/status = Uid:\t1000\nVmRSS:\t2048 kB
          4242/cmdline = python\0train.py\0--key\0secret-word\0
          4242/cgroup = 0::/kubepods/burstable/pod{POD_UID}/{container}
          4000/comm = secret-launcher
          4000/cmdline = secret-launcher\0-n\04\0
          1/comm = init
          [/var/log]
          containers/secret-pod_secret-team_main-{container}.log -> /nowhere
          pods/secret-team_secret-pod_{POD_UID}/main/0.log = secret-line"
    ));
    set_stat(&machine, 4242, 4000, 500, 100_000);
    set_stat(&machine, 4000, 1, 0, 90_000);
    set_stat(&machine, 1, 0, 0, 1);
    machine
}

fn first(snapshot: &Snapshot) -> &Process {
    &snapshot.devices[0].processes.as_ref().unwrap()[0]
}

#[test]
fn a_process_has_its_time_and_ram_and_from_the_second_snapshot_its_cpu() {
    let (machine, fake) = (host(), FakeNvml::with(1, |_| {}));
    let (clock, probe) = Clock::install(builder(&machine).nvml(fake.path()));
    let monitor = probe.monitor();
    let snapshot = monitor.snapshot();
    let process = first(&snapshot);
    assert_eq!(
        (process.run_seconds, process.host_memory_bytes),
        (Some(3600), Some(2 * MIB))
    );
    assert_eq!(
        (process.cpu_percent, snapshot.host.cpu_percent),
        (None, None)
    );

    clock.advance(2);
    set_stat(&machine, 4242, 4000, 800, 100_000);
    machine.write("/proc/stat", "cpu  200 0 100 900 200 0 0 0 150 0\n");
    let snapshot = monitor.snapshot();
    assert_eq!(
        (first(&snapshot).cpu_percent, snapshot.host.cpu_percent),
        (Some(150.0), Some(25.0))
    );

    // Another process has its pid.
    clock.advance(2);
    set_stat(&machine, 4242, 4000, 900, 460_000);
    assert_eq!(first(&monitor.snapshot()).cpu_percent, None);
}

#[test]
fn arguments_come_only_on_request_and_never_in_a_capture() {
    let (machine, fake) = (host(), FakeNvml::with(1, |_| {}));
    let probe = |arguments| {
        builder(&machine)
            .nvml(fake.path())
            .arguments(arguments)
            .build()
            .unwrap()
    };
    let plain = serde_json::to_string(&probe(false).monitor().snapshot()).unwrap();
    assert!(
        !plain.contains("arguments") && !plain.contains("secret-word"),
        "{plain}"
    );

    let snapshot = probe(true).monitor().snapshot();
    let process = serde_json::to_value(first(&snapshot)).unwrap();
    assert_eq!(
        process["arguments"],
        json!(["python", "train.py", "--key", "secret-word"])
    );
    assert_eq!(
        process["parents"],
        json!([
            {"pid": 4000, "command": "secret-launcher", "arguments": ["secret-launcher", "-n", "4"]},
            {"pid": 1, "command": "init", "arguments": null},
        ])
    );

    // A saved snapshot that has them gives them up no more readily.
    let saved = serde_json::to_string(&snapshot).unwrap();
    assert_eq!(
        first(&simulated(&saved, &[]).monitor().snapshot()).arguments,
        None
    );
    let rig = Probe::builder()
        .simulate(saved)
        .arguments(true)
        .build()
        .unwrap();
    for source in [probe(true), rig] {
        let dir = tempfile::TempDir::new().unwrap();
        source.capture(dir.path()).unwrap();
        for file in Machine::files_under(dir.path()) {
            let content = std::fs::read_to_string(&file).unwrap_or_default();
            assert!(
                !format!("{file:?} {content}").contains("secret"),
                "{file:?}: {content}"
            );
        }
    }
}

#[test]
fn a_loop_of_parents_and_a_huge_command_line_are_cut_off() {
    let (machine, fake) = (host(), FakeNvml::with(1, |_| {}));
    set_stat(&machine, 4000, 4000, 0, 1);
    machine.write("/proc/4242/cmdline", vec![b'a'; 1 << 20]);
    let probe = builder(&machine).nvml(fake.path()).arguments(true);
    let snapshot = probe.build().unwrap().monitor().snapshot();
    assert_eq!(first(&snapshot).parents.as_ref().unwrap().len(), 32);
    assert_eq!(
        first(&snapshot).arguments.as_ref().unwrap()[0].len(),
        16 << 10
    );
}

#[test]
fn either_folder_of_logs_names_the_pod() {
    let fake = FakeNvml::with(1, |_| {});
    let pod_without = |folder| {
        let machine = host();
        let probe = builder(machine.remove(folder)).nvml(fake.path());
        let process = first(&probe.build().unwrap().monitor().snapshot()).clone();
        json!([process.namespace, process.pod])
    };
    assert_eq!(
        pod_without("/var/log/pods"),
        json!(["secret-team", "secret-pod"])
    );
    assert_eq!(
        pod_without("/var/log/containers"),
        json!(["secret-team", "secret-pod"])
    );
    assert_eq!(pod_without("/var/log"), json!([null, null]));
}

fn set_loads(fake: &FakeNvml, device: u32, process: u32) {
    fake.change(|scenario| {
        scenario["gpus"][0]["utilization"] = json!(device);
        scenario["gpus"][0]["compute"][0]["load"] = json!(process);
    });
    wait_for_a_new_sample();
}

/// The fake driver samples by the real clock.
fn wait_for_a_new_sample() {
    std::thread::sleep(std::time::Duration::from_millis(250));
}

#[test]
fn a_holder_is_idle_only_after_minutes_of_being_watched_doing_nothing() {
    let (machine, fake) = (host(), FakeNvml::with(1, |_| {}));
    set_loads(&fake, 0, 0);
    let (clock, probe) = Clock::install(builder(&machine).nvml(fake.path()));
    let monitor = probe.monitor();
    let after = |seconds| {
        clock.advance(seconds);
        monitor.snapshot()
    };
    let idle_after = |seconds| first(&after(seconds)).idle_seconds;
    // Its CPU load takes a second reading.
    assert_eq!(idle_after(0), None);
    assert_eq!([10, 100, 100].map(idle_after), [0, 100, 200].map(Some));
    assert!(!first(&after(99)).is_idle_holder());
    let snapshot = after(1);
    assert!(first(&snapshot).is_idle_holder());
    assert_eq!(
        Summary::of(&snapshot).users["secret-user"].idle_memory_bytes,
        Some(900 * MIB)
    );

    // It loads data on the CPU.
    set_stat(&machine, 4242, 4000, 1500, 100_000);
    assert_eq!([10, 10, 10].map(idle_after), [0, 0, 10].map(Some));
    // Nobody watched.
    assert_eq!([121, 10].map(idle_after), [0, 10].map(Some));
    set_loads(&fake, 3, 3);
    assert_eq!(idle_after(10), Some(0));
    // The load may be its own.
    set_loads(&fake, 80, 0);
    assert_eq!([10, 10].map(idle_after), [None, None]);
}

#[test]
fn an_idle_holder_is_told_from_its_busy_neighbour() {
    let fake = FakeNvml::with(1, |scenario| {
        scenario["gpus"][0]["compute"] = json!([
            {"pid": 1, "bytes": GIB, "load": 0},
            {"pid": 2, "bytes": GIB, "load": 40},
            {"pid": 3, "bytes": 4 * MIB, "load": 0},
            {"pid": 4, "bytes": GIB, "load": 0},
        ]);
    });
    // The CPU load of the last cannot be read, so it may be hard at work.
    let machine = Machine::empty();
    for pid in 1..=3 {
        set_stat(&machine, pid, 0, 0, 100);
    }
    let (clock, probe) = Clock::install(builder(&machine).nvml(fake.path()));
    let monitor = probe.monitor();
    for _ in 0..6 {
        monitor.snapshot();
        clock.advance(60);
        wait_for_a_new_sample();
    }
    let snapshot = monitor.snapshot();
    let processes = snapshot.devices[0].processes.iter().flatten();
    assert_eq!(
        processes.map(Process::is_idle_holder).collect::<Vec<_>>(),
        [true, false, false, false]
    );
    // A sysroot that lacks them does not show that they have ended.
    assert_eq!(notes(&snapshot, NoteKind::ProcessGone), "");
}

/// A real process, which the fake driver lists. The monitor reads this machine's `/proc`.
struct Sleeper {
    child: Child,
    monitor: Monitor,
    _fake: FakeNvml,
}

impl Sleeper {
    fn start() -> Self {
        let child = Command::new("sleep").arg("300").spawn().unwrap();
        let fake = FakeNvml::with(1, |scenario: &mut Value| {
            scenario["gpus"][0]["compute"][0]["pid"] = json!(child.id());
        });
        let probe = Probe::builder().nvml(fake.path()).env(testkit::NO_ENV);
        Self {
            child,
            monitor: probe.leases(false).build().unwrap().monitor(),
            _fake: fake,
        }
    }

    fn snapshot(&self) -> Snapshot {
        self.monitor
            .snapshot()
            .for_vendor(accelinfo::Vendor::Nvidia)
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// In a container the driver's pids are taken for the host's, and nothing may be said of them.
fn has_the_host_s_pids() -> bool {
    std::fs::read_link("/proc/self/ns/pid").unwrap().as_os_str() == "pid:[4026531836]"
}

#[test]
fn a_signal_reaches_only_a_process_that_was_seen_here() {
    for (signal, number) in [(Signal::Terminate, 15), (Signal::Kill, 9)] {
        let mut sleeper = Sleeper::start();
        let snapshot = sleeper.snapshot();
        let saved = serde_json::to_string(&snapshot).unwrap();
        let read_back: Snapshot = serde_json::from_str(&saved).unwrap();
        for copy in [read_back, simulated(&saved, &[]).monitor().snapshot()] {
            assert_has(
                first(&copy).signal(Signal::Kill).unwrap_err(),
                "not known to be",
            );
        }
        assert_eq!(
            first(&snapshot).signal(signal).is_ok(),
            has_the_host_s_pids()
        );
        if has_the_host_s_pids() {
            assert_eq!(sleeper.child.wait().unwrap().signal(), Some(number));
            assert_has(first(&snapshot).signal(signal).unwrap_err(), "it has ended");
        }
    }
}

#[test]
fn a_process_under_a_sysroot_is_not_local() {
    let (machine, fake) = (host(), FakeNvml::with(1, |_| {}));
    let probe = builder(&machine).nvml(fake.path()).build().unwrap();
    assert!(!first(&probe.monitor().snapshot()).is_local());
}

#[test]
fn memory_of_a_process_that_has_ended_gets_a_note_unless_it_ended_just_now() {
    let mut sleeper = Sleeper::start();
    let gone = |sleeper: &Sleeper| notes(&sleeper.snapshot(), NoteKind::ProcessGone);
    assert_eq!(gone(&sleeper), "");
    sleeper.child.kill().unwrap();
    sleeper.child.wait().unwrap();
    assert_eq!(gone(&sleeper), "");
    assert_eq!(
        gone(&sleeper).contains("`fuser -v /dev/nvidia*`"),
        has_the_host_s_pids()
    );
}

#[test]
fn a_remote_tool_is_all_that_is_read() {
    let machine = Machine::of(&["nvidia-smi"]);
    let tool = machine.tools().join("nvidia-smi");
    let run = move |arguments: &[&str]| Command::new(&tool).args(arguments).output();
    let probe = Probe::builder()
        .remote_tool("nvidia-smi", run)
        .build()
        .unwrap();
    let snapshot = probe.monitor().snapshot();
    assert_eq!(ids(&snapshot.clone().visible()), "nvidia:0 nvidia:1");
    assert_eq!(
        snapshot.processes("nvidia:0"),
        [(4242, Some("secret-job"), Some(2000))]
    );
    assert_eq!(
        (&snapshot.host, &snapshot.waiting),
        (&Default::default(), &None)
    );

    let hung = |_: &[&str]| Err(std::io::ErrorKind::TimedOut.into());
    let survey = Probe::builder()
        .remote_tool("nvidia-smi", hung)
        .build()
        .unwrap()
        .survey();
    assert_has(
        notes(&survey, NoteKind::Timeout),
        "nvidia-smi did not answer",
    );
}
