use accelinfo::{Backend, Kind, NoteKind, Snapshot, State, ThrottleReason};
use serde_json::json;
use testkit::Machine;
use testkit::nvml::FakeNvml;

use crate::nvml::monitor_of;
use crate::support::*;

pub fn on_host(name: &str) -> Machine {
    Machine::of(&["host", name])
}

/// Load, temperature, power and clock.
pub fn gauges(snapshot: &Snapshot, id: &str) -> [Option<f64>; 4] {
    let sample = snapshot.sample(id);
    [
        sample.utilization_percent,
        sample.temperature_celsius,
        sample.power_watts,
        sample.core_clock_mhz,
    ]
}

#[test]
fn an_orin_says_that_its_rail_is_shared() {
    let snapshot = snapshot(&on_host("jetson-orin"));
    let gpu = snapshot.device("nvidia:0");
    assert_eq!(
        (
            gpu.arch_label().unwrap().as_str(),
            gpu.detail["l4t"].as_str(),
            gpu.runtime_index
        ),
        ("sm_87", "36.4.3", Some(0))
    );
    assert_eq!(
        (gpu.memory_total_bytes, gpu.is_unified()),
        (Some(32 * GIB), true)
    );
    assert_eq!(
        gauges(&snapshot, "nvidia:0"),
        [37.5, 48.5, 5.0, 918.0].map(Some)
    );
    assert_eq!(
        snapshot.processes("nvidia:0"),
        [(4242, Some("secret-job"), Some(2))]
    );
    assert_has(notes(&snapshot, NoteKind::Info), "VDD_GPU_SOC");
}

#[test]
fn a_nano_is_found_in_a_container() {
    let machine = on_host("jetson-nano");
    let snapshot = snapshot(&machine);
    assert_eq!(snapshot.device("nvidia:0").arch_label().unwrap(), "sm_53");
    assert_eq!(
        gauges(&snapshot, "nvidia:0"),
        [Some(99.0), None, Some(1.5), Some(921.6)]
    );
    assert_eq!(snapshot.notes, []);

    machine.remove("/dev/nvhost-ctrl-gpu");
    assert_has(
        builder(&machine)
            .build()
            .unwrap()
            .survey_visible()
            .require_devices()
            .unwrap_err(),
        "--runtime nvidia",
    );
}

#[test]
fn an_orin_that_nvml_lists_too_is_one_device_with_its_sysfs_readings() {
    let fake = FakeNvml::with(0, |scenario| {
        scenario["gpus"] = json!([{"name": "Orin (nvgpu)", "uuid": "1234-5678"}])
    });
    let machine = on_host("jetson-orin");
    let snapshot = monitor_of(&machine, &fake).snapshot();
    assert_eq!(
        (
            ids(&snapshot).as_str(),
            snapshot.sample("nvidia:0").utilization_percent
        ),
        ("nvidia:0", Some(37.5))
    );
}

#[test]
fn thor_is_one_device_beside_a_discrete_card() {
    let machine = Machine::of(&["host"]);
    machine.add("pci 0000:01:00.0 10de:2b00 030200 nvidia\npci 0000:1b:00.0 10de:2330 030200 nvidia\n[/sys/firmware/devicetree/base]\ncompatible = nvidia,tegra264\\0");
    let fake = FakeNvml::with(
        2,
        |scenario| scenario["gpus"][0] = json!({"name": "NVIDIA Thor", "bus_id": "00000000:01:00.0", "pci_ids": 1, "utilization": 9}),
    );
    for snapshot in [monitor_of(&machine, &fake).snapshot(), snapshot(&machine)] {
        assert_eq!(
            snapshot
                .devices
                .iter()
                .map(|status| status.device.is_unified())
                .collect::<Vec<_>>(),
            [true, false]
        );
        assert_eq!(snapshot.device("nvidia:0").arch_label().unwrap(), "sm_110");
    }
}

#[test]
fn thor_s_memory_and_temperature_are_read_while_its_rail_is_gated() {
    let machine = Machine::of(&["host"]);
    machine.add(
        "pci 0000:01:00.0 10de:2b00 030200 nvidia
power/runtime_status = suspended
nodes nvidiactl
[/sys]
firmware/devicetree/base/compatible = nvidia,tegra264\\0
class/thermal/thermal_zone1/type = gpu-thermal
class/thermal/thermal_zone1/temp = 41000",
    );
    let fake = FakeNvml::with(1, |_| {});
    let monitor = monitor_of(&machine, &fake);
    let snapshot = monitor.snapshot();
    assert_eq!(snapshot.sample("nvidia:0").temperature_celsius, Some(41.0));
    let memory = monitor.memory(id("nvidia:0")).unwrap();
    assert_eq!(memory.available_bytes, Some(24 * GIB));
    assert_eq!(fake.take_calls(), []);
}

#[test]
fn apple_s_use_follows_from_the_host_and_not_from_its_counters() {
    let snapshot = snapshot(&on_host("apple"));
    let gpu = snapshot.device("apple:0");
    assert_eq!(
        (
            gpu.short_name(),
            gpu.backend,
            gpu.detail["cores"].as_str(),
            gpu.max_allocation_bytes
        ),
        ("M2 Max", Some(Backend::Metal), "38", None)
    );
    let sample = snapshot.sample("apple:0");
    assert_eq!(
        (
            sample.memory_used_bytes,
            sample.driver_allocated_bytes,
            sample.driver_in_use_bytes
        ),
        (Some(8 * GIB), Some(40_000_000_000), Some(500_000_000))
    );
    assert_eq!(gauges(&snapshot, "apple:0"), [Some(83.0), None, None, None]);
}

#[test]
fn a_mac_s_processes_are_read_only_on_request_and_their_clients_add_up() {
    let machine = on_host("apple");
    let set_times = |first: u64, second: u64| {
        let client = |pid: u32, nanoseconds| {
            format!(
                "+-o AGXDeviceUserClient  <class AGXDeviceUserClient, id 0x1>\n  {{\n    \
             \"AppUsage\" = ({{\"API\"=\"Metal\",\"accumulatedGPUTime\"={nanoseconds}}})\n    \
             \"IOUserClientCreator\" = \"pid {pid}, llama-server\"\n  }}\n"
            )
        };
        machine.write(
            "/tools/clients.txt",
            client(70, first) + &client(71, 0) + &client(70, second),
        );
    };
    set_times(5, 5);
    assert_eq!(snapshot(&machine).status("apple:0").processes, None);

    let (clock, probe) = Clock::install(builder(&machine).apple_private(true));
    let monitor = probe.monitor();
    assert_eq!(
        monitor.snapshot().processes("apple:0"),
        [(70, Some("llama-server"), None)]
    );
    clock.advance(2);
    set_times(500_000_005, 1_000_000_005);
    let processes = monitor.snapshot().devices.remove(0).processes.unwrap();
    assert_eq!(processes[0].utilization_percent, Some(75.0));
}

#[test]
fn an_intel_mac_has_no_apple_gpu() {
    let machine = on_host("apple");
    machine.write(
        "/tools/ioreg.txt",
        "+-o IntelAccelerator  <class IntelAccelerator, id 0x1>\n  \"model\" = <\"Intel UHD\">\n",
    );
    assert_eq!(ids(&snapshot(&machine)), "");
}

#[test]
fn intel_lists_cards_then_integrated_graphics_then_the_npu() {
    let snapshot = snapshot(&on_host("intel"));
    let buses: Vec<_> = snapshot
        .devices
        .iter()
        .map(|status| {
            (
                status.device.pci_address.unwrap().bus,
                status.device.kind,
                status.device.is_unified(),
            )
        })
        .collect();
    assert_eq!(
        buses,
        [
            (3, Kind::Gpu, false),
            (7, Kind::Gpu, false),
            (0, Kind::Gpu, true),
            (0, Kind::Npu, true)
        ]
    );
    assert_eq!(
        gauges(&snapshot, "intel:0"),
        [None, Some(51.0), None, Some(2400.0)]
    );
    assert_eq!(
        (
            snapshot.device("intel:0").memory_total_bytes,
            snapshot.sample("intel:1").power_limit_watts
        ),
        (None, None)
    );
    assert_eq!(
        snapshot.sample("intel:2").memory_available_bytes,
        Some(24 * GIB)
    );
    assert_eq!(
        snapshot.processes("intel:0"),
        [(4242, Some("secret-job"), Some(64))]
    );
}

#[test]
fn intel_s_rates_take_two_readings_and_a_reset_gives_none() {
    let machine = on_host("intel");
    let (clock, probe) = Clock::install(builder(&machine));
    let monitor = probe.monitor();
    assert_eq!(
        (
            monitor.snapshot().sample("intel:3").utilization_percent,
            monitor.rates_pending()
        ),
        (None, true)
    );

    let energy = "/sys/devices/pci0/0000:03:00.0/hwmon/hwmon2/energy2_input";
    clock.advance(2);
    machine
        .write(energy, "5150000000")
        .write("/sys/devices/pci0/0000:00:0b.0/npu_busy_time_us", "1500000");
    machine.write("/proc/4242/fdinfo/9", "drm-pdev: 0000:03:00.0\ndrm-client-id: 3\ndrm-cycles-ccs: 600\ndrm-total-cycles-ccs: 2000\ndrm-engine-capacity-ccs: 2\n");
    let snapshot = monitor.snapshot();
    assert_eq!(
        (
            snapshot.sample("intel:0").power_watts,
            snapshot.sample("intel:3").utilization_percent,
            monitor.rates_pending()
        ),
        (Some(75.0), Some(25.0), false)
    );
    assert_eq!(
        snapshot.status("intel:0").processes.as_ref().unwrap()[0].utilization_percent,
        Some(25.0)
    );

    clock.advance(2);
    machine.write(energy, "7");
    assert_eq!(monitor.snapshot().sample("intel:0").power_watts, None);
}

#[test]
fn an_intel_gpu_s_load_is_the_time_that_it_was_not_idle() {
    let machine = on_host("intel");
    let (clock, probe) = Clock::install(builder(&machine));
    let monitor = probe.monitor();
    let loads_after = |xe: &str, i915: &str| {
        machine.write(
            "/sys/devices/pci0/0000:03:00.0/tile0/gt0/gtidle/idle_residency_ms",
            xe,
        );
        machine.write(
            "/sys/devices/pci0/0000:00:02.0/drm/card0/gt/gt0/rc6_residency_ms",
            i915,
        );
        clock.advance(2);
        let snapshot = monitor.snapshot();
        ["intel:0", "intel:2"].map(|id| snapshot.sample(id).utilization_percent)
    };
    assert_eq!(loads_after("50000", "70000"), [None, None]);
    assert_eq!(loads_after("50500", "72010"), [Some(75.0), Some(0.0)]);
    // A reset, and an idle state that is turned off.
    assert_eq!(loads_after("9", "0"), [None, None]);
}

#[test]
fn the_busiest_tile_gives_an_intel_gpu_s_load() {
    let machine = on_host("intel");
    let set_idle = |tile: u32, milliseconds: &str| {
        let gt = format!("/sys/devices/pci0/0000:03:00.0/tile{tile}/gt{tile}");
        machine.write(format!("{gt}/gtidle/idle_residency_ms"), milliseconds);
    };
    set_idle(1, "1000");
    let (clock, probe) = Clock::install(builder(&machine));
    let monitor = probe.monitor();
    monitor.snapshot();
    clock.advance(2);
    set_idle(0, "52000");
    set_idle(1, "1200");
    assert_eq!(
        monitor.snapshot().sample("intel:0").utilization_percent,
        Some(90.0)
    );
}

#[test]
fn a_clone_that_reads_right_after_another_gets_the_same_rates() {
    let machine = on_host("intel");
    let (clock, probe) = Clock::install(builder(&machine));
    let (monitor, energy) = (
        probe.monitor(),
        "/sys/devices/pci0/0000:03:00.0/hwmon/hwmon2/energy2_input",
    );
    let power = |monitor: &accelinfo::Monitor| monitor.snapshot().sample("intel:0").power_watts;
    assert_eq!(power(&monitor), None);
    clock.advance(2);
    machine.write(energy, "5150000000");
    assert_eq!(power(&monitor), Some(75.0));

    clock.advance_by(std::time::Duration::from_millis(1));
    machine.write(energy, "5151000000");
    assert_eq!(power(&monitor.clone()), Some(75.0));
}

#[test]
fn sleeping_intel_devices_are_not_read() {
    let machine = on_host("intel");
    for address in ["03:00", "00:0b"] {
        machine.write(
            format!("/sys/devices/pci0/0000:{address}.0/power/runtime_status"),
            "suspended",
        );
    }
    let snapshot = snapshot(&machine);
    assert_eq!(
        (
            snapshot.status("intel:0").state,
            &snapshot.status("intel:0").sample,
            snapshot.status("intel:3").state
        ),
        (State::Suspended, &None, State::Suspended)
    );
}

#[test]
fn tenstorrent_invents_no_load_and_names_boards_three_ways() {
    let snapshot = snapshot(&on_host("tenstorrent"));
    let boards: Vec<_> = snapshot
        .devices
        .iter()
        .map(|status| {
            (
                status.device.short_name(),
                status.memory().total_mib(),
                status.device.accessible,
            )
        })
        .collect();
    assert_eq!(
        boards,
        [
            ("p300a", Some(32768), true),
            ("p300a", Some(32768), true),
            ("n150", Some(12288), false)
        ]
    );
    assert_eq!(
        gauges(&snapshot, "tenstorrent:0"),
        [None, Some(41.0), Some(37.0), Some(800.0)]
    );
    assert_eq!(
        ["tenstorrent:0", "tenstorrent:1"].map(|id| snapshot.sample(id).held),
        [Some(true), Some(false)]
    );
    assert_eq!(
        (
            snapshot.processes("tenstorrent:0"),
            snapshot.sample("tenstorrent:0").memory_used_bytes
        ),
        (vec![(4242, Some("secret-job"), None)], None)
    );
    assert_has(
        notes(&snapshot, NoteKind::BadReading),
        "tenstorrent:1: dropped an impossible power of 4080 W",
    );
}

#[test]
fn rebellions_counts_a_card_s_power_once_from_one_run() {
    let machine = on_host("rebellions");
    let monitor = builder(&machine).build().unwrap().monitor();
    monitor.survey();
    let snapshot = monitor.snapshot();
    assert_eq!(machine.tool_runs("rbln-smi").len(), 2);
    assert_eq!(
        snapshot
            .devices
            .iter()
            .map(|status| status.sample.as_ref().unwrap().power_watts)
            .collect::<Vec<_>>(),
        [Some(171.0), None, Some(17.5)]
    );
    assert_eq!(
        (
            snapshot.device("rebellions:2").pci_address.unwrap().bus,
            snapshot.sample("rebellions:2").memory_used_bytes
        ),
        (3, Some(72 * MIB))
    );
    assert_eq!(
        snapshot.processes("rebellions:1"),
        [(4242, Some("secret-job"), Some(4608))]
    );
    assert_eq!(snapshot.status("rebellions:0").processes, None);
    assert_has(notes(&snapshot, NoteKind::Info), "cannot be placed");
}

#[test]
fn without_a_working_tool_rebellions_lists_each_device_once_with_no_address() {
    let machine = on_host("rebellions");
    machine.write("/tools/rbln.json", "{\"devices\": [");
    assert_has(notes(&snapshot(&machine), NoteKind::ToolFailed), "JSON");
    machine.remove("/tools/rbln-smi");
    let snapshot = snapshot(&machine);
    assert_eq!(
        snapshot
            .devices
            .iter()
            .map(|status| status.device.pci_address)
            .collect::<Vec<_>>(),
        [None; 3]
    );
    assert_eq!(
        snapshot.sample("rebellions:1").memory_used_bytes,
        Some(4608 * MIB)
    );
    assert_has(notes(&snapshot, NoteKind::ToolMissing), "rbln-smi");
}

#[test]
fn furiosa_counts_fused_cores_once_and_load_over_all_eight() {
    let machine = on_host("furiosa");
    let (clock, probe) = Clock::install(builder(&machine));
    let monitor = probe.monitor();
    let first = monitor.snapshot();
    let busy = first.sample("furiosa:0");
    assert_eq!(
        (
            busy.memory_used_bytes,
            busy.held_cores,
            &busy.throttle_reasons
        ),
        (
            Some(GIB + 2 * MIB),
            Some(5),
            &Some(vec![ThrottleReason::Thermal])
        )
    );
    assert_eq!(
        gauges(&first, "furiosa:0"),
        [None, Some(52.5), Some(98.0), None]
    );
    assert_eq!(
        (
            first.sample("furiosa:1").held,
            first.sample("furiosa:1").utilization_percent
        ),
        (Some(false), Some(0.0))
    );
    assert_eq!(
        (
            first.processes("furiosa:0").len(),
            first.processes("furiosa:1").len()
        ),
        (1, 0)
    );
    assert_eq!(
        (
            first.device("furiosa:2").short_name(),
            first.status("furiosa:2").memory().total_bytes,
            gauges(&first, "furiosa:2")[1]
        ),
        ("Warboy", None, Some(49.0))
    );

    clock.advance(1);
    for core in 0..5 {
        machine.write(
            format!("/sys/class/rngd_mgmt/rngd!npu0pe{core}/metrics"),
            "CycleCount: 0x2000\nTaskCycleCount: 0x800\n",
        );
    }
    assert_eq!(
        monitor.snapshot().sample("furiosa:0").utilization_percent,
        Some(31.25)
    );
}

#[test]
fn furiosa_s_faults_and_missing_nodes_show() {
    let machine = on_host("furiosa");
    machine
        .write("/sys/class/npu_mgmt/npu0_mgmt/alive", "0")
        .remove("/dev/rngd/npu1pe0");
    let snapshot = snapshot(&machine);
    assert_eq!(
        (
            snapshot.status("furiosa:2").state,
            snapshot.device("furiosa:1").accessible
        ),
        (State::Failed, false)
    );
}

#[test]
fn a_warboy_is_held_as_soon_as_any_of_many_processes_opens_it() {
    let machine = on_host("furiosa");
    for pid in 10_000..11_000 {
        machine.link(format!("/proc/{pid}/fd/0"), "/dev/null");
    }
    let monitor = builder(&machine)
        .processes(false)
        .build()
        .unwrap()
        .monitor();
    assert_eq!(monitor.snapshot().sample("furiosa:2").held, None);
    machine.link("/proc/10999/fd/3", "/dev/npu0pe0");
    assert_eq!(monitor.snapshot().sample("furiosa:2").held, Some(true));
}

#[test]
fn a_warboy_is_not_free_while_the_search_for_its_holder_lasts() {
    let machine = on_host("furiosa");
    for pid in 10_000..13_000 {
        machine.link(format!("/proc/{pid}/fd/0"), "/dev/null");
    }
    machine.link("/proc/12999/fd/3", "/dev/npu0pe0");
    let monitor = builder(&machine).build().unwrap().monitor();
    monitor.survey();
    let held = testkit::eventually("it is active", || {
        let snapshot = monitor.snapshot_within(std::time::Duration::from_millis(5));
        let sample = snapshot.status("furiosa:2").sample.as_ref()?;
        Some(sample.held)
    });
    assert_eq!(held, Some(true));
}
