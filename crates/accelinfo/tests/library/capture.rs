use std::fs;
use std::process::Command;
use std::time::Duration;

use accelinfo::{ErrorKind, Probe, Snapshot};
use tempfile::TempDir;
use testkit::{Machine, NO_ENV};

use crate::support::*;

/// Without what differs from one reading to the next.
fn steady(mut snapshot: Snapshot) -> Snapshot {
    (snapshot.timestamp, snapshot.simulated) = (None, false);
    snapshot
        .devices
        .iter_mut()
        .for_each(|status| status.sample_age_seconds = None);
    snapshot
}

#[test]
fn every_capture_replays_and_keeps_no_secret() {
    for name in Machine::names() {
        let (machine, dir) = (Machine::of(&["host", &name]), TempDir::new().unwrap());
        let saved = steady(
            builder(&machine)
                .build()
                .unwrap()
                .capture(dir.path())
                .unwrap(),
        );
        assert_eq!(ids(&saved), ids(&snapshot(&machine)));
        assert_eq!(
            steady(
                simulated(dir.path().join("snapshot.json").display(), &[])
                    .monitor()
                    .snapshot()
            ),
            saved,
            "{name}"
        );

        for file in Machine::files_under(dir.path()) {
            let content = fs::read_link(&file).map_or_else(
                |_| fs::read(&file).unwrap(),
                |target| target.into_os_string().into_encoded_bytes(),
            );
            assert!(
                !String::from_utf8_lossy(&content).contains("secret"),
                "{name}: {}",
                file.display()
            );
        }
        let used_tools = fs::read_dir(dir.path().join("commands"))
            .unwrap()
            .next()
            .is_some();
        assert_eq!(
            used_tools,
            fs::read_dir(machine.tools()).unwrap().next().is_some(),
            "{name}"
        );
        if !used_tools {
            let monitor = Probe::builder()
                .sysroot(dir.path().join("root"))
                .env(NO_ENV)
                .build()
                .unwrap()
                .monitor();
            let replayed = monitor.snapshot_with_rates(Duration::from_secs(60));
            assert_eq!(steady(replayed), saved, "{name}");
        }
    }
}

#[test]
fn private_paths_are_replaced_and_still_replay() {
    let (machine, dir) = (
        Machine::of(&["host", "amd-radeon"]),
        TempDir::new().unwrap(),
    );
    machine.add("proc/self/cgroup = 0::/secret-slot/job_7\nsys/fs/cgroup/secret-slot/job_7/memory.max = 4096\nhome/secret-user/.info/version = 7.1.0");
    fs::rename(machine.path("/etc/passwd"), machine.path("/usr/passwd")).unwrap();
    let probe = builder(machine.link("/etc/passwd", "../usr/passwd"))
        .env([("ROCM_PATH", "/home/secret-user")])
        .nvml("/home/secret-user/x.so");
    probe.build().unwrap().capture(dir.path()).unwrap();
    for file in Machine::files_under(dir.path()) {
        assert!(
            !format!("{file:?} {}", fs::read_to_string(&file).unwrap_or_default())
                .contains("secret"),
            "{file:?}"
        );
    }
    let replayed = Probe::builder()
        .sysroot(dir.path().join("root"))
        .env(NO_ENV)
        .build()
        .unwrap()
        .survey();
    assert_eq!(
        (
            replayed.host.memory_limit_bytes,
            replayed.devices[0].library_version.as_deref()
        ),
        (Some(4096), Some("7.1.0"))
    );
}

#[test]
fn equal_serials_stay_equal_and_keep_their_board_type() {
    let (machine, dir) = (Machine::of(&["tenstorrent"]), TempDir::new().unwrap());
    let saved = builder(&machine)
        .build()
        .unwrap()
        .capture(dir.path())
        .unwrap();
    assert_eq!(
        ["tenstorrent:0", "tenstorrent:1"].map(|id| saved.device(id).detail["serial"].as_str()),
        ["F000045000000001"; 2]
    );
}

#[test]
fn a_folder_that_is_not_empty_is_left_alone() {
    let machine = Machine::of(&["host"]);
    let error = builder(&machine)
        .build()
        .unwrap()
        .capture(machine.root())
        .unwrap_err();
    assert_eq!(
        (error.kind(), machine.root().join("snapshot.json").exists()),
        (ErrorKind::InvalidInput, false)
    );
}

#[test]
fn no_link_leads_out_of_a_sysroot() {
    let machine = Machine::of(&["host"]);
    machine.write("/tools/outside", "leaked\n");
    for target in [
        machine.path("/tools/outside").to_str().unwrap(),
        "../../../../tools/outside",
        "hostname",
    ] {
        machine.link("/proc/sys/kernel/hostname", target);
        assert_eq!(snapshot(&machine).host.name, None, "{target}");
    }
    machine
        .write("/etc/inside", "kept\n")
        .link("/proc/sys/kernel/hostname", "/etc/inside");
    assert_eq!(snapshot(&machine).host.name.as_deref(), Some("kept"));
}

#[test]
fn a_fifo_and_a_huge_file_cost_only_their_values() {
    let machine = Machine::of(&["host", "amd-radeon"]);
    machine.remove("/proc/meminfo");
    assert!(
        Command::new("mkfifo")
            .arg(machine.path("/proc/meminfo"))
            .status()
            .unwrap()
            .success()
    );
    fs::File::create(machine.path("/usr/share/libdrm/amdgpu.ids"))
        .unwrap()
        .set_len(1 << 36)
        .unwrap();
    let snapshot = snapshot(&machine);
    assert_eq!(
        (
            snapshot.host.memory_total_bytes,
            snapshot.device("amd:0").name.as_str()
        ),
        (None, "AMD gfx1100")
    );
}

#[test]
fn links_that_were_stored_as_plain_files_still_lead_somewhere() {
    let machine = Machine::of(&["host", "amd-radeon", "tenstorrent"]);
    let before = steady(snapshot(&machine));
    for (file, target) in machine
        .files()
        .iter()
        .filter_map(|file| Some((file, fs::read_link(file).ok()?)))
    {
        fs::remove_file(file)
            .and_then(|()| fs::write(file, target.to_str().unwrap()))
            .unwrap();
    }
    assert_eq!(steady(snapshot(&machine)), before);
}
