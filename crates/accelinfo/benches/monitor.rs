//! The monitor's costs, each beside its baseline in the same run: `cargo bench -p accelinfo`.

#[cfg(not(target_os = "linux"))]
fn main() {
    println!("these benchmarks read /proc, and so run on Linux only");
}

#[cfg(target_os = "linux")]
fn main() {
    linux::calls();
    linux::amd_memory();
    linux::latency();
    linux::many_processes();
    linux::tracking();
    linux::scaling();
    linux::endurance();
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::{self, File};
    use std::hint::black_box;
    use std::os::unix::fs::FileExt;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU64, Ordering};
    use std::time::{Duration, Instant};

    use accelinfo::{Monitor, Probe, Tracker};
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    use testkit::nvml::FakeNvml;
    use testkit::{Machine, NO_ENV};

    const WAIT: Duration = Duration::from_secs(5);

    fn monitor(machine: &Machine, fake: Option<&FakeNvml>) -> Monitor {
        let mut builder = Probe::builder().sysroot(machine.root()).env(NO_ENV);
        if let Some(fake) = fake {
            builder = builder.nvml(fake.path());
        }
        builder.build().unwrap().monitor()
    }

    fn quiet_nvml(gpus: u64) -> FakeNvml {
        FakeNvml::with(gpus, |scenario| scenario["watch"] = false.into())
    }

    /// The median seconds a call of each. They take turns, so that drift falls on both.
    fn race(repeats: u32, mut jobs: [&mut dyn FnMut(); 2]) -> [f64; 2] {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..21 {
            for (job, times) in jobs.iter_mut().zip(&mut times) {
                let start = Instant::now();
                for _ in 0..repeats {
                    job();
                }
                times.push(start.elapsed());
            }
        }
        times.map(|mut times| times.select_nth_unstable(10).1.as_secs_f64() / f64::from(repeats))
    }

    fn resident_kib() -> u64 {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:"))
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }

    pub fn calls() {
        let (machine, fake) = (Machine::empty(), FakeNvml::with(8, |_| {}));
        // As `serve` reads: with events, and by this clock every 2 s.
        let start = Instant::now();
        let seconds = Arc::new(AtomicU64::new(0));
        let elapsed = Arc::clone(&seconds);
        let clock = move || start + Duration::from_secs(elapsed.load(Ordering::Relaxed));
        let probe = Probe::builder()
            .sysroot(machine.root())
            .nvml(fake.path())
            .events(true)
            .clock(clock);
        let monitor = probe.build().unwrap().monitor();
        monitor.snapshot();
        let [cached, rediscovering] = [false, true].map(|rediscover| {
            fake.take_calls();
            for _ in 0..100 {
                seconds.fetch_add(2, Ordering::Relaxed);
                if rediscover {
                    monitor.rediscover();
                }
                monitor.snapshot();
            }
            fake.take_calls().len()
        });
        println!(
            "NVML calls over 100 refreshes of 8 GPUs: {cached} ({:.1} a GPU a refresh), against {rediscovering} when rediscovering each time",
            cached as f64 / 800.0
        );
    }

    pub fn amd_memory() {
        let machine = Machine::of(&["amd-radeon"]);
        let (monitor, id) = (monitor(&machine, None), "amd:0".parse().unwrap());
        let file =
            File::open(machine.path("/sys/devices/pci0/0000:c1:00.0/mem_info_vram_used")).unwrap();
        let [ours, bare] = race(
            50_000,
            [
                &mut || _ = black_box(monitor.memory(id).unwrap()),
                &mut || _ = black_box(file.read_at(&mut [0; 32], 0).unwrap()),
            ],
        );
        println!(
            "memory(id) on an AMD card: {:.0} ns, against {:.0} ns for a bare pread: {:.2}x",
            ours * 1e9,
            bare * 1e9,
            ours / bare
        );
    }

    /// A new monitor's first snapshot, as `status` takes it.
    pub fn latency() {
        let slow_nvml = |gpus| {
            FakeNvml::with(gpus, |scenario| {
                scenario["watch"] = false.into();
                scenario["latency_us"] = 5000.into();
            })
        };
        let (machine, one, eight) = (Machine::of(&["host"]), slow_nvml(1), slow_nvml(8));
        let poll = |fake| drop(monitor(&machine, Some(fake)).snapshot_within(WAIT));
        let [one_time, eight_time] = race(1, [&mut || poll(&one), &mut || poll(&eight)]);
        println!(
            "8 GPUs against 1, at 5 ms a call: {:.2}x the time ({:.0} ms)",
            eight_time / one_time,
            eight_time * 1e3
        );
    }

    /// No driver makes these snapshots wait, so their time is CPU time.
    pub fn many_processes() {
        const INTERVAL: Duration = Duration::from_secs(2);
        const SAMPLES: u32 = 10;
        let machine = Machine::of(&["host", "amd-radeon"]);
        for pid in 10_000..20_000 {
            for descriptor in 0..30 {
                machine.link(format!("/proc/{pid}/fd/{descriptor}"), "/dev/null");
            }
        }
        let monitor = monitor(&machine, None);
        let time_a_snapshot = || {
            let start = Instant::now();
            black_box(monitor.snapshot());
            start.elapsed()
        };
        let first = time_a_snapshot();
        let mut later = Duration::ZERO;
        for _ in 0..SAMPLES {
            std::thread::sleep(INTERVAL);
            later += time_a_snapshot() / SAMPLES;
        }
        println!(
            "10,000 processes of 30 descriptors: {first:.2?} at first, then {later:.0?} every 2 s: {:.1}% of a core",
            100.0 * later.div_duration_f64(INTERVAL)
        );
    }

    /// Of all threads, ended ones too.
    #[allow(unsafe_code)]
    fn cpu_time() -> Duration {
        // SAFETY: all zeros is a valid `timespec`, which the call fills in.
        let time = unsafe {
            let mut time: libc::timespec = std::mem::zeroed();
            libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time);
            time
        };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    /// As `run --summary` measures a job.
    pub fn tracking() {
        const SPAN: Duration = Duration::from_secs(20);
        let (machine, fake) = (Machine::of(&["host"]), quiet_nvml(8));
        let monitor = monitor(&machine, Some(&fake));
        let ids: Vec<_> = monitor.survey().devices.iter().map(|gpu| gpu.id).collect();
        let before = cpu_time();
        let tracker = Tracker::start(&monitor, &ids).unwrap();
        std::thread::sleep(SPAN);
        assert!(tracker.finish().devices[7].energy_joules.is_some());
        println!(
            "tracking 8 GPUs for {SPAN:?}: {:.2}% of a core",
            100.0 * (cpu_time() - before).div_duration_f64(SPAN)
        );
    }

    fn amd_cards(count: u64) -> Machine {
        let machine = Machine::of(&["host"]);
        for card in 0..count {
            let minor = 128 + card;
            machine.add(&format!(
                "pci 0000:{card:02x}:00.0 1002:74a1 120000 amdgpu\nmem_info_vram_total = 1000\nmem_info_vram_used = 1\ngpu_busy_percent = 1\n\
                 hwmon/hwmon0/temp1_input = 1\nnodes kfd dri/renderD{minor}\n[/sys/class/kfd/kfd/topology/nodes/{card}]\n\
                 properties = simd_count 4\\nlocation_id {}\\ndrm_render_minor {minor}",
                card << 8
            ));
        }
        machine
    }

    /// A new monitor, a snapshot, and a memory read of each device, within 1024 descriptors.
    pub fn scaling() {
        setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(1024),
                ..getrlimit(Resource::Nofile)
            },
        )
        .unwrap();
        let nvidia = [25, 256].map(|count| (Machine::empty(), Some(quiet_nvml(count))));
        let amd = [25, 256].map(|count| (amd_cards(count), None));
        for (vendor, [few, many]) in [("NVIDIA", &nvidia), ("AMD", &amd)] {
            let poll = |(machine, fake): &(Machine, Option<FakeNvml>)| {
                let monitor = monitor(machine, fake.as_ref());
                let snapshot = monitor.snapshot();
                assert!(snapshot.devices.iter().all(|status| {
                    monitor
                        .memory(status.device.id)
                        .unwrap()
                        .used_bytes
                        .is_some()
                }));
                (monitor, snapshot)
            };
            let [few_time, many_time] =
                race(3, [&mut || drop(poll(few)), &mut || drop(poll(many))]);
            let [few_bytes, many_bytes] =
                [few, many].map(|machine| heap::peak_during(|| drop(poll(machine))) as f64);
            println!(
                "256 {vendor} devices against 25: {:.1}x the time ({:.1} ms), {:.1}x the heap ({:.0} KiB)",
                many_time / few_time,
                many_time * 1e3,
                many_bytes / few_bytes,
                many_bytes / 1024.0
            );
        }
    }

    pub fn endurance() {
        let (machine, fake) = (Machine::of(&["host"]), quiet_nvml(8));
        let monitor = monitor(&machine, Some(&fake));
        for samples in 1..=100_000 {
            black_box(monitor.snapshot_within(WAIT));
            if [1000, 100_000].contains(&samples) {
                println!(
                    "after {samples} threaded samples of 8 GPUs: {} KiB resident, {} descriptors",
                    resident_kib(),
                    fs::read_dir("/proc/self/fd").unwrap().count()
                );
            }
        }
    }

    #[allow(unsafe_code)]
    mod heap {
        use std::alloc::{GlobalAlloc, Layout, System};
        use std::cell::Cell;

        thread_local!(static NOW_AND_PEAK: Cell<(isize, isize)> = const { Cell::new((0, 0)) });

        struct Measuring;

        fn grow(bytes: isize) {
            NOW_AND_PEAK
                .with(|cell| cell.update(|(now, peak)| (now + bytes, peak.max(now + bytes))));
        }

        // SAFETY: every call goes on to the system's allocator unchanged.
        unsafe impl GlobalAlloc for Measuring {
            unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
                grow(layout.size() as isize);
                // SAFETY: the caller keeps the same contract.
                unsafe { System.alloc(layout) }
            }

            unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
                grow(-(layout.size() as isize));
                // SAFETY: the caller keeps the same contract.
                unsafe { System.dealloc(pointer, layout) }
            }
        }

        #[global_allocator]
        static ALLOCATOR: Measuring = Measuring;

        pub fn peak_during(job: impl FnOnce()) -> isize {
            NOW_AND_PEAK.set((0, 0));
            job();
            NOW_AND_PEAK.get().1
        }
    }
}
