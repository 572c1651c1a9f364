//! What the library does to the process that calls it. There is no test harness, so that the
//! process has one thread, and can fork and set variables.

#[cfg(not(target_os = "linux"))]
fn main() {
    println!("these checks read /proc, and so run on Linux only");
}

#[cfg(target_os = "linux")]
fn main() {
    // A runner that lists tests before it runs them is told of one.
    if std::env::args().any(|argument| argument == "--list") {
        if std::env::args().all(|argument| argument != "--ignored") {
            println!("all: test");
        }
        return;
    }
    let checks: [(&str, fn()); 6] = [
        (
            "a survey starts no tool without a sign of its hardware",
            linux::no_process_without_a_sign,
        ),
        (
            "a survey leaves no thread, library, descriptor or child",
            linux::survey_leaves_nothing,
        ),
        (
            "the free functions follow the environment",
            linux::free_functions_follow_the_environment,
        ),
        (
            "a malformed rig panics the free functions",
            linux::malformed_rig_panics,
        ),
        (
            "1020 monitors lose no descriptor",
            linux::monitors_lose_no_descriptor,
        ),
        (
            "a monitor works in a forked child",
            linux::monitor_survives_a_fork,
        ),
    ];
    for (name, check) in checks {
        check();
        println!("{name} ... ok");
    }
    println!("{} passed, 0 failed", checks.len());
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod linux {
    use std::{fs, panic};

    use accelinfo::{Probe, ProbeBuilder, SIMULATE_VAR, Vendor};
    use serde_json::json;
    use testkit::nvml::FakeNvml;
    use testkit::{Machine, NO_ENV, eventually};

    fn builder(machine: &Machine) -> ProbeBuilder {
        Probe::builder()
            .sysroot(machine.root())
            .tools(machine.tools())
            .env(NO_ENV)
    }

    fn count(dir: &str) -> usize {
        fs::read_dir(dir).unwrap().count()
    }

    /// Threads, descriptors and mapped libraries.
    fn footprint() -> (usize, usize, Vec<String>) {
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        let libraries = maps
            .lines()
            .filter_map(|line| line.split_whitespace().nth(5))
            .filter(|path| path.contains(".so"));
        (
            count("/proc/self/task"),
            count("/proc/self/fd"),
            libraries.map(str::to_owned).collect(),
        )
    }

    /// Any child that has been waited for took at least one page fault.
    fn has_had_children() -> bool {
        fs::read_to_string("/proc/self/stat")
            .unwrap()
            .rsplit(") ")
            .next()
            .unwrap()
            .split(' ')
            .nth(8)
            .unwrap()
            != "0"
    }

    fn set(name: &str, value: &str) {
        // SAFETY: this process has one thread.
        unsafe { std::env::set_var(name, value) };
    }

    fn in_forked_child(check: impl FnOnce() -> bool) {
        // SAFETY: the child runs only `check`, and leaves without unwinding into its parent's frames.
        let status = unsafe {
            let pid = libc::fork();
            if pid == 0 {
                libc::alarm(60);
                libc::_exit(i32::from(
                    !panic::catch_unwind(panic::AssertUnwindSafe(check)).unwrap_or(false),
                ));
            }
            let mut status = 0;
            libc::waitpid(pid, &mut status, 0);
            status
        };
        assert_eq!(status, 0);
    }

    /// Every vendor's tool is on `PATH`. This must be the first check, before any child has run.
    pub fn no_process_without_a_sign() {
        let machine = Machine::of(&["nvidia-smi", "rebellions", "apple"]);
        let builder = Probe::builder().env([("PATH", machine.tools().to_str().unwrap())]);

        // Hardware under a sysroot is no sign: the tools on `PATH` would describe another machine.
        let survey = builder
            .clone()
            .sysroot(machine.root())
            .build()
            .unwrap()
            .survey();
        assert!(!survey.devices.is_empty());
        assert!(!has_had_children(), "{survey:?}");

        // On the real machine, one vendor's hardware is no reason to run another's tool.
        let survey = builder.build().unwrap().survey();
        let has_nvidia = [
            "/dev/nvidiactl",
            "/dev/dxg",
            "/sys/module/nvidia",
            "/proc/driver/nvidia",
        ]
        .iter()
        .any(|sign| fs::exists(sign).unwrap());
        let has_rebellions = fs::exists("/sys/class/rebellions/rbln0").unwrap();
        let mut tool_ran = false;
        for (tool, has_sign) in [
            ("nvidia-smi", has_nvidia),
            ("rbln-smi", has_rebellions),
            ("ioreg", false),
        ] {
            let runs = machine.tool_runs(tool);
            assert!(has_sign || runs.is_empty(), "{tool} ran with {runs:?}");
            tool_ran |= !runs.is_empty();
        }
        assert_eq!(has_had_children(), tool_ran, "{survey:?}");
    }

    pub fn survey_leaves_nothing() {
        let (machine, fake) = (
            Machine::of(&["host", "nvidia-smi", "amd-radeon", "rebellions"]),
            FakeNvml::with(2, |_| {}),
        );
        let probe = builder(&machine).nvml(fake.path()).build().unwrap();
        let before = footprint();
        let survey = probe.survey();
        assert_eq!(
            (footprint(), fake.take_calls(), survey.devices.len()),
            (before, vec![], 8)
        );
        assert!(has_had_children());
        assert!(matches!(
            rustix::process::wait(rustix::process::WaitOptions::NOHANG),
            Err(rustix::io::Errno::CHILD)
        ));
        in_forked_child(|| probe.survey().devices == survey.devices);
    }

    pub fn free_functions_follow_the_environment() {
        set(SIMULATE_VAR, "dgx-h100");
        for (mask, visible) in [("0,1", 2), ("3", 1)] {
            set("CUDA_VISIBLE_DEVICES", mask);
            let counts = [
                accelinfo::detect_gpus_physical(),
                accelinfo::detect_gpus(),
                accelinfo::detect_gpus_for(Vendor::Nvidia),
                accelinfo::detect_gpus_for(Vendor::Amd),
            ];
            assert_eq!(counts.map(|gpus| gpus.len()), [8, visible, visible, 0]);
        }
    }

    pub fn malformed_rig_panics() {
        set(SIMULATE_VAR, r#"[{"vendor":"amd","vrma_mb":1}]"#);
        panic::set_hook(Box::new(|_| {}));
        let outcome = panic::catch_unwind(accelinfo::survey);
        drop(panic::take_hook());
        assert!(
            outcome
                .unwrap_err()
                .downcast::<String>()
                .unwrap()
                .contains("vrma_mb")
        );
    }

    pub fn monitors_lose_no_descriptor() {
        let (machine, fake) = (Machine::of(&["amd-radeon"]), FakeNvml::with(1, |_| {}));
        let probe = builder(&machine).nvml(fake.path()).build().unwrap();
        let before = count("/proc/self/fd");
        for _ in 0..1020 {
            let monitor = probe.monitor();
            assert!(
                ["nvidia:0", "amd:0"]
                    .iter()
                    .all(|id| monitor.memory(id.parse().unwrap()).is_ok())
            );
        }
        assert_eq!(
            (
                count("/proc/self/fd"),
                fake.take_calls()
                    .iter()
                    .filter(|call| call.name == "nvmlInit_v2")
                    .count()
            ),
            (before, 1)
        );
    }

    /// The fork happens while another thread is in the middle of a discovery.
    pub fn monitor_survives_a_fork() {
        let (machine, fake) = (
            Machine::empty(),
            FakeNvml::with(1, |scenario| {
                scenario["hangs"] = json!(["nvmlDeviceGetCount_v2"])
            }),
        );
        let monitor = builder(&machine)
            .nvml(fake.path())
            .build()
            .unwrap()
            .monitor();
        let reads = || {
            monitor
                .memory("nvidia:0".parse().unwrap())
                .is_ok_and(|memory| memory.used_bytes.is_some())
        };
        std::thread::scope(|scope| {
            let parent = scope.spawn(reads);
            eventually("discovery hangs", || {
                fake.take_calls()
                    .into_iter()
                    .find(|call| call.name == "nvmlDeviceGetCount_v2")
            });
            in_forked_child(|| {
                fake.change(|scenario| scenario["hangs"] = json!([]));
                reads()
            });
            assert!(parent.join().unwrap());
        });
    }
}
