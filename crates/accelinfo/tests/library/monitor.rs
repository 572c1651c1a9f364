use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

use accelinfo::{ErrorKind, Monitor, NoteKind, Probe, Snapshot, State};
use serde_json::json;
use testkit::nvml::{FakeNvml, mig_instance};
use testkit::{Machine, eventually};

use crate::nvml::monitor_of;
use crate::support::*;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

#[allow(unsafe_code)]
// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn monitors_and_probes_can_be_shared() {
    fn shareable<T: Clone + Send + Sync + 'static>() {}
    let _ = (
        shareable::<Monitor>,
        shareable::<Probe>,
        shareable::<Snapshot>,
        shareable::<accelinfo::Error>,
    );

    let (machine, fake) = (Machine::empty(), FakeNvml::with(2, |_| {}));
    let monitor = monitor_of(&machine, &fake);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(monitor.snapshot().devices.len(), 2));
        }
    });
    assert_eq!(
        fake.take_calls()
            .iter()
            .filter(|call| call.name == "nvmlDeviceGetCount_v2")
            .count(),
        1
    );
}

#[test]
fn memory_is_fresh_for_one_driver_call_and_no_allocation() {
    let (machine, fake) = (Machine::of(&["amd-radeon"]), FakeNvml::with(1, |_| {}));
    machine.add("pci 0000:1a:00.0 10de:2330 030200 nvidia");
    let monitor = monitor_of(&machine, &fake);
    let devices = [id("nvidia:0"), id("amd:0")];
    assert_eq!(
        devices.map(|id| monitor.memory(id).unwrap().used_bytes),
        [Some(1000 * MIB), Some(GIB)]
    );
    fake.change(|scenario| scenario["gpus"][0]["used"] = json!(5));
    machine.write("/sys/devices/pci0/0000:c1:00.0/mem_info_vram_used", "6\n");
    fake.take_calls();

    let before = ALLOCATIONS.get();
    let used = devices.map(|id| monitor.memory(id).unwrap().used_bytes);
    assert_eq!(
        (ALLOCATIONS.get() - before, used, fake.take_calls().len()),
        (0, [Some(5), Some(6)], 1)
    );
    assert_eq!(
        monitor.memory(id("amd:9")).unwrap_err().kind(),
        ErrorKind::NoDevice
    );
}

#[test]
fn a_cached_read_lasts_for_its_ttl() {
    let (machine, fake) = (Machine::empty(), FakeNvml::with(1, |_| {}));
    let (clock, probe) = Clock::install(builder(&machine).nvml(fake.path()));
    let monitor = probe.monitor();
    let used = || {
        monitor
            .memory_cached(id("nvidia:0"), Duration::from_secs(2))
            .unwrap()
            .used_bytes
    };
    assert_eq!(used(), Some(1000 * MIB));
    fake.change(|scenario| scenario["gpus"][0]["used"] = json!(5));
    clock.advance(1);
    assert_eq!(used(), Some(1000 * MIB));
    clock.advance(1);
    assert_eq!(used(), Some(5));
}

#[test]
fn static_files_are_read_once() {
    let machine = Machine::of(&["host", "amd-radeon"]);
    let monitor = builder(&machine).build().unwrap().monitor();
    let before = monitor.survey();
    machine
        .remove("/sys/class/kfd")
        .remove("/usr")
        .remove("/sys/devices/system");
    let after = monitor.survey();
    assert_eq!((before.devices, before.host), (after.devices, after.host));
}

#[test]
fn rediscovery_finds_a_late_driver_and_a_new_mig_layout() {
    let (machine, fake) = (
        Machine::empty(),
        FakeNvml::with(1, |scenario| scenario["errors"] = json!({"nvmlInit_v2": 9})),
    );
    let monitor = monitor_of(&machine, &fake);
    assert_eq!(ids(&monitor.snapshot()), "");
    fake.change(|scenario| scenario["errors"] = json!({}));
    assert_eq!(ids(&monitor.snapshot()), "");
    monitor.rediscover();
    assert_eq!(ids(&monitor.snapshot()), "nvidia:0");

    fake.change(|scenario| scenario["gpus"][0]["mig"] = json!([mig_instance(1, 9984)]));
    monitor.rediscover();
    assert_eq!(
        ids(&monitor.snapshot_within(Duration::from_secs(60))),
        "nvidia:0 nvidia:0.0"
    );
    fake.change(|scenario| scenario["gpus"][0]["mig"] = json!([]));
    assert_eq!(
        monitor.snapshot().status("nvidia:0.0").state,
        State::Unavailable
    );
}

#[test]
fn one_thread_s_hang_does_not_hold_up_another() {
    let (machine, fake) = (Machine::empty(), FakeNvml::with(2, |_| {}));
    let monitor = monitor_of(&machine, &fake);
    monitor.survey();
    fake.change(|scenario| scenario["gpus"][0]["hangs"] = json!(["*"]));
    fake.take_calls();
    std::thread::scope(|scope| {
        let stuck = scope.spawn(|| monitor.memory(id("nvidia:0")));
        eventually("the call is made", || fake.take_calls().pop());
        assert_eq!(
            monitor.memory(id("nvidia:1")).unwrap().used_bytes,
            Some(1001 * MIB)
        );
        fake.change(|scenario| scenario["gpus"][0]["hangs"] = json!([]));
        assert!(stuck.join().unwrap().is_ok());
    });
}

pub fn with_short_timeout(machine: &Machine, fake: &FakeNvml) -> Monitor {
    builder(machine)
        .nvml(fake.path())
        .timeout(Duration::from_secs(2))
        .build()
        .unwrap()
        .monitor()
}

pub fn until_states(monitor: &Monitor, wanted: &[State]) -> Snapshot {
    eventually(&format!("the states are {wanted:?}"), || {
        let snapshot = monitor.snapshot_within(Duration::from_millis(200));
        let states: Vec<State> = snapshot.devices.iter().map(|status| status.state).collect();
        let is_settled = notes(&snapshot, NoteKind::Starting).is_empty();
        (is_settled && states == wanted).then_some(snapshot)
    })
}

#[test]
fn a_hung_call_costs_one_device_is_not_repeated_and_recovers() {
    // The first hangs a reading, and the second hangs discovery itself.
    for function in ["nvmlDeviceGetPowerUsage", "nvmlDeviceGetMemoryInfo_v2"] {
        let (machine, fake) = (
            Machine::empty(),
            FakeNvml::with(3, |scenario| {
                scenario["gpus"][1]["hangs"] = json!([function])
            }),
        );
        let monitor = with_short_timeout(&machine, &fake);
        let one_down = [State::Active, State::Unavailable, State::Active];
        let snapshot = until_states(&monitor, &one_down);
        assert_has(notes(&snapshot, NoteKind::Timeout), "nvidia:1");
        assert!(snapshot.device("nvidia:1").uuid.is_some());

        for _ in 0..3 {
            monitor.rediscover();
            until_states(&monitor, &one_down);
        }
        assert_eq!(
            fake.take_calls()
                .iter()
                .filter(|call| call.name == function && call.gpu == Some(1))
                .count(),
            1
        );
        fake.change(|scenario| scenario["gpus"][1]["hangs"] = json!([]));
        assert_eq!(
            until_states(&monitor, &[State::Active; 3])
                .status("nvidia:1")
                .memory()
                .total_mib(),
            Some(81559)
        );
    }
}

#[test]
fn a_hang_in_start_up_spares_other_vendors_and_still_lists_the_cards() {
    let (machine, fake) = (
        Machine::of(&["jetson-nano"]),
        FakeNvml::with(1, |scenario| scenario["hangs"] = json!(["nvmlInit_v2"])),
    );
    machine
        .remove("/sys")
        .add("pci 0000:1a:00.0 10de:2330 030200 nvidia\npci 0000:00:02.0 8086:7d55 030000 i915");
    let monitor = with_short_timeout(&machine, &fake);
    for _ in 0..3 {
        assert_has(
            notes(
                &until_states(&monitor, &[State::Unavailable, State::Active]),
                NoteKind::Timeout,
            ),
            "nvidia driver",
        );
        monitor.rediscover();
    }
    assert_eq!(fake.take_calls().len(), 1);
    fake.change(|scenario| scenario["hangs"] = json!([]));
    until_states(&monitor, &[State::Active; 2]);
}
