use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use accelinfo::{ErrorKind, NoteKind, Probe, Snapshot};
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

fn capture(machine: &Machine, dir: &TempDir) -> Snapshot {
    steady(
        builder(machine)
            .build()
            .unwrap()
            .capture(dir.path())
            .unwrap(),
    )
}

fn replay_of_files(dir: &TempDir) -> Snapshot {
    let builder = Probe::builder()
        .sysroot(dir.path().join("root"))
        .env(NO_ENV);
    let monitor = builder.build().unwrap().monitor();
    steady(monitor.snapshot_with_rates(Duration::from_secs(60)))
}

/// Every path, link target and file.
fn all_text(dir: &Path) -> String {
    let mut text = String::new();
    for file in Machine::files_under(dir) {
        let content = match fs::read_link(&file) {
            Ok(target) => target.display().to_string(),
            Err(_) => String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned(),
        };
        text += &format!("{}\n{content}\n", file.strip_prefix(dir).unwrap().display());
    }
    text
}

#[track_caller]
fn assert_no_secret(dir: &TempDir) {
    for line in all_text(dir.path()).lines() {
        assert!(!line.contains("secret"), "{line}");
    }
}

#[test]
fn what_a_failing_tool_says_is_scrubbed() {
    let padding = "x".repeat(91);
    for (said, kept) in [
        (
            "secret-me@secret-host: no '/home/secret-me/secret-plan' or lib=/big/secret-7/secret.so",
            "user1@host1: no '/home/user1' or lib=/home/user1",
        ),
        ("held by secret-other", "held by user1"),
        (&format!("{padding} secret-host"), "x ..."),
    ] {
        let machine = Machine::of(&["host", "rebellions"]);
        machine.tool("rbln-smi", &format!("echo \"{said}\" >&2; exit 1"));
        let dir = TempDir::new().unwrap();
        let caller = [("USER", "secret-me"), ("HOME", "/big/secret-7")];
        let probe = builder(&machine).env(caller).build().unwrap();
        let saved = probe.capture(dir.path()).unwrap();
        assert_has(notes(&saved, NoteKind::ToolFailed), kept);
        assert_no_secret(&dir);
    }
}

#[test]
fn a_tool_s_output_is_scrubbed_beyond_its_known_fields() {
    let machine = Machine::of(&["host", "nvidia-smi"]);
    machine.add("tools/output--version = CUDA Version : 12.8\\nsecret-user on secret-host");
    let dir = TempDir::new().unwrap();
    capture(&machine, &dir);
    assert_has(all_text(&dir.path().join("commands")), "user1 on host1");
    assert_no_secret(&dir);
}

#[test]
fn unknown_files_links_and_paths_are_scrubbed_and_still_replay() {
    let machine = Machine::of(&["host", "amd-radeon"]);
    let card = format!(
        "/sys/devices/pci0/{}",
        snapshot(&machine).device("amd:0").pci_address.unwrap()
    );
    machine
        .write(
            "/srv/secret-host/vbios",
            "by secret-user in /home/secret-user/secret-bios\n",
        )
        .link(format!("{card}/vbios_version"), "/srv/secret-host/vbios");
    let dir = TempDir::new().unwrap();
    let saved = capture(&machine, &dir);
    assert_eq!(
        saved.device("amd:0").detail["vbios"],
        "by user1 in /home/user1"
    );
    assert!(dir.path().join("root/srv/host1/vbios").is_file());
    assert_no_secret(&dir);
    assert_eq!(replay_of_files(&dir), saved);
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 4);
}

#[test]
fn a_binary_file_is_saved_as_it_is() {
    let machine = Machine::of(&["host", "amd-radeon"]);
    let address = snapshot(&machine).device("amd:0").pci_address.unwrap();
    let path = format!("sys/devices/pci0/{address}/gpu_metrics");
    let table = b"\x78\x00\x01\x03 secret-host \xff\x00\x00";
    machine.write(format!("/{path}"), table);
    let dir = TempDir::new().unwrap();
    capture(&machine, &dir);
    assert_eq!(fs::read(dir.path().join("root").join(path)).unwrap(), table);
}

#[test]
fn the_nodes_are_saved_although_a_tool_listed_the_devices() {
    let dir = TempDir::new().unwrap();
    capture(&Machine::of(&["host", "nvidia-smi"]), &dir);
    let replayed = replay_of_files(&dir);
    assert!(replayed.device("nvidia:0").accessible, "{replayed:?}");
}

#[test]
fn a_name_that_the_machine_uses_for_something_else_does_no_harm() {
    for (hardware, host, user) in [
        ("nvidia-smi", "nvidia", "root"),
        ("amd-radeon", "amd", "render"),
        ("amd-radeon", "0", "user1"),
        ("amd-radeon", "amdgpu", "drm"),
        ("jetson-orin", "gpu", "user"),
        ("jetson-orin", "tegra234", "thermal"),
        ("tenstorrent", "sys", "proc"),
    ] {
        let machine = Machine::of(&["host", hardware]);
        let (usual_dir, dir) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let usual = capture(&machine, &usual_dir);
        machine
            .write("/proc/sys/kernel/hostname", host)
            .write("/etc/passwd", format!("{user}:x:1000:1000::/home/{user}:"));
        assert_eq!(capture(&machine, &dir), usual, "{host}");
        assert_eq!(replay_of_files(&dir), replay_of_files(&usual_dir), "{host}");
    }
}

#[test]
fn a_job_named_by_its_sluid_replays() {
    const GROUP: &str = "/secret.slice/secret-node_slurmstepd.scope/s5K1KKYAYG5D00";
    for is_our_own in [false, true] {
        let machine = Machine::of(&["host", "amd-radeon"]);
        machine.write(
            "/proc/4242/cgroup",
            format!("0::{GROUP}/step_0/user/task_0\n"),
        );
        if is_our_own {
            machine
                .remove("/proc/self")
                .link("/proc/self", "4242")
                .write(format!("/sys/fs/cgroup{GROUP}/memory.max"), "4096\n");
        }
        let dir = TempDir::new().unwrap();
        let saved = capture(&machine, &dir);
        let processes = saved.status("amd:0").processes.as_ref().unwrap();
        let job = processes
            .iter()
            .find(|process| process.pid == 4242)
            .unwrap();
        assert_eq!(job.slurm_job.as_deref(), Some("s5K1KKYAYG5D00"));
        assert_eq!(saved.host.memory_limit_bytes.is_some(), is_our_own);
        assert_eq!(replay_of_files(&dir), saved);
        assert_no_secret(&dir);
    }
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
