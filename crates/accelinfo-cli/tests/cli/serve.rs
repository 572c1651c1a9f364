use std::io::{Read, Write};
use std::process::Command;

use serde_json::json;
use testkit::nvml::FakeNvml;
use testkit::{Machine, eventually};

use crate::documents::assert_conforms;
use crate::http::*;
use crate::support::*;

const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];

fn serve_fake(machine: &Machine, fake: &FakeNvml, interval: &str) -> Background {
    on_machine(machine, &SERVE)
        .args(["--nvml", text(&fake.path()), "--interval", interval])
        .serving()
        .unwrap()
}

/// The values of one metric, in the page's order.
fn values(server: &Background, metric: &str) -> Vec<f64> {
    let page = get(server.address(), "/metrics");
    let series = page
        .text()
        .lines()
        .filter(|line| line.starts_with(&format!("accelinfo_{metric}{{")));
    series
        .map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
        .collect()
}

fn until_up(server: &Background, wanted: &[f64]) {
    eventually(&format!("device_up is {wanted:?}"), || {
        (values(server, "device_up") == wanted).then_some(())
    });
}

fn assert_stops_cleanly(mut server: Background) {
    Command::new("sh")
        .args(["-c", &format!("kill -TERM {}", server.child.id())])
        .exits(0);
    assert_eq!(
        eventually("it exits", || server.child.try_wait().unwrap()).code(),
        Some(0)
    );
}

#[test]
fn the_whole_page_of_a_stored_machine() {
    let (machine, fake) = (
        Machine::of(&["host", "amd-partitions", "tenstorrent"]),
        FakeNvml::with(1, |_| {}),
    );
    let server = on_machine(&machine, &SERVE)
        .args(["--processes", "--nvml", text(&fake.path())])
        .serving()
        .unwrap();
    until_up(&server, &[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0]);
    let page = get(server.address(), "/metrics");
    let steady = page.text().lines().map(|line| {
        if line.starts_with("accelinfo_sample_age") {
            line.rsplit_once(' ').unwrap().0
        } else {
            line
        }
    });
    insta::assert_snapshot!(
        "metrics",
        steady
            .collect::<Vec<_>>()
            .join("\n")
            .replace(env!("CARGO_PKG_VERSION"), "VERSION")
    );
    assert_conforms(
        "status",
        &serde_json::from_slice(&get(server.address(), "/v1/snapshot").body).unwrap(),
    );
}

#[test]
fn a_scrape_calls_no_driver() {
    let (machine, fake) = (Machine::empty(), FakeNvml::with(2, |_| {}));
    let server = serve_fake(&machine, &fake, "1h");
    until_up(&server, &[1.0; 2]);
    fake.take_calls();
    std::thread::scope(|scope| {
        (0..50).for_each(|_| {
            _ = scope.spawn(|| assert_eq!(values(&server, "power_watts"), [433.78; 2]))
        })
    });
    assert_eq!(fake.take_calls(), []);
}

#[test]
fn a_hung_device_goes_down_alone_and_comes_back() {
    let (machine, fake) = (Machine::empty(), FakeNvml::with(3, |_| {}));
    let server = serve_fake(&machine, &fake, "100ms");
    until_up(&server, &[1.0; 3]);
    let hang = |functions| fake.change(|scenario| scenario["gpus"][1]["hangs"] = functions);
    hang(json!(["*"]));
    until_up(&server, &[1.0, 0.0, 1.0]);
    fake.take_calls();

    fake.change(|scenario| scenario["gpus"][2]["celsius"] = json!(77));
    eventually("the others are fresh", || {
        (values(&server, "temperature_celsius") == [53.0, 77.0]).then_some(())
    });
    eventually("its age grows", || {
        Some(values(&server, "sample_age_seconds")).filter(|ages| ages[1] > 5.0 && ages[0] < 2.0)
    });
    assert!(fake.take_calls().iter().all(|call| call.gpu != Some(1)));
    eventually("no threads pile up", || {
        (std::fs::read_dir(format!("/proc/{}/task", server.child.id()))
            .unwrap()
            .count()
            <= 3)
            .then_some(())
    });

    hang(json!([]));
    until_up(&server, &[1.0; 3]);
    hang(json!(["*"]));
    until_up(&server, &[1.0, 0.0, 1.0]);
    assert_stops_cleanly(server);
}

#[test]
fn a_hang_in_start_up_is_survived() {
    let (machine, fake) = (
        Machine::empty(),
        FakeNvml::with(1, |scenario| scenario["hangs"] = json!(["*"])),
    );
    machine.add("pci 0000:1a:00.0 10de:2330 030200 nvidia");
    machine.write("/dev/nvidiactl", "");
    let server = serve_fake(&machine, &fake, "100ms");
    until_up(&server, &[0.0]);
    assert_eq!(
        (
            get(server.address(), "/healthz").status,
            values(&server, "driver_fault")
        ),
        (200, vec![1.0])
    );
    assert_stops_cleanly(server);
}

#[test]
fn a_slow_start_is_neither_down_nor_a_fault() {
    let fake = FakeNvml::with(1, |scenario| {
        scenario["delays_us"] = json!({"nvmlInit_v2": 3_000_000})
    });
    let machine = Machine::empty();
    machine.add("pci 0000:1a:00.0 10de:2330 030200 nvidia\nnodes nvidiactl");
    let mut server = serve_fake(&machine, &fake, "100ms");
    let mut was_starting = false;
    eventually("it is up", || {
        assert_eq!(values(&server, "driver_fault"), [0.0; 0]);
        was_starting |= values(&server, "device_starting") == [1.0];
        values(&server, "device_up").pop()
    });
    assert!(was_starting);
    assert_eq!(values(&server, "device_up"), [1.0]);
    server.wait_for("nvidia:0 is active").unwrap();
    assert_has(&server.said, "the nvidia driver is starting");
}

#[test]
fn each_change_of_state_is_logged_once() {
    let (machine, fake) = (Machine::empty(), FakeNvml::with(2, |_| {}));
    let mut server = serve_fake(&machine, &fake, "100ms");
    until_up(&server, &[1.0; 2]);
    fake.change(|scenario| scenario["gpus"][1]["errors"] = json!({"*": 999}));
    until_up(&server, &[1.0, 0.0]);
    fake.change(|scenario| scenario["gpus"][0]["celsius"] = json!(77));
    eventually("another sample is taken", || {
        (values(&server, "temperature_celsius") == [77.0]).then_some(())
    });
    fake.change(|scenario| scenario["gpus"][1]["errors"] = json!({}));
    server.wait_for("nvidia:1 is failed: ").unwrap();
    server.said.clear();
    server.wait_for("\n").unwrap();
    assert_eq!(server.said, "accelinfo: nvidia:1 is active\n");
}

#[test]
fn a_card_that_is_not_ours_is_withheld_and_not_down() {
    let (machine, fake) = (Machine::empty(), FakeNvml::with(1, |_| {}));
    machine.add("pci 0000:1a:00.0 10de:2330 030200 nvidia");
    machine.add("pci 0000:1b:00.0 10de:2330 030200 nvidia");
    machine.add("pci 0000:1c:00.0 10de:2330 030200 vfio-pci");
    let server = serve_fake(&machine, &fake, "100ms");
    until_up(&server, &[1.0]);
    let page = get(server.address(), "/metrics");
    assert_has(page.text(), "kind=\"device_withheld\"} 1");
    assert_has(page.text(), "kind=\"other_driver\"} 1");
}

#[test]
fn a_card_that_the_driver_cannot_start_on_a_bare_host_is_down() {
    let (machine, fake) = (Machine::empty(), FakeNvml::with(1, |_| {}));
    machine.add("nodes nvidiactl\npci 0000:1a:00.0 10de:2330 030200 nvidia");
    machine.add("pci 0000:1b:00.0 10de:2330 030200 nvidia");
    let server = serve_fake(&machine, &fake, "100ms");
    until_up(&server, &[1.0, 0.0]);
}

#[test]
fn unified_memory_is_the_machine_s_and_not_the_exporter_s_cgroup_s() {
    let machine = Machine::of(&["host", "jetson-orin"]);
    machine.add("proc/self/cgroup = 0::/pod\n[/sys/fs/cgroup/pod]\nmemory.max = 268435456\nmemory.current = 0");
    let own = on_machine(&machine, &["status", "--json"]).exits(0).json();
    assert_eq!(own["host"]["memory_available_bytes"], 256 << 20);
    let server = on_machine(&machine, &SERVE).serving().unwrap();
    until_up(&server, &[1.0]);
    assert_eq!(
        values(&server, "memory_available_bytes"),
        [(24u64 << 30) as f64]
    );
}

#[test]
fn a_late_driver_is_picked_up() {
    let (machine, fake) = (
        Machine::empty(),
        FakeNvml::with(1, |scenario| scenario["errors"] = json!({"*": 9})),
    );
    let server = serve_fake(&machine, &fake, "100ms");
    assert_eq!(values(&server, "device_up"), [0.0; 0]);
    fake.change(|scenario| scenario["errors"] = json!({}));
    until_up(&server, &[1.0]);
}

#[test]
fn a_sleeping_card_stays_asleep() {
    let (machine, fake) = (Machine::empty(), FakeNvml::with(1, |_| {}));
    machine.add("pci 0000:1a:00.0 10de:2860 030000 nvidia\npower/runtime_status = suspended");
    let server = serve_fake(&machine, &fake, "100ms");
    until_up(&server, &[1.0]);
    assert_eq!(
        (values(&server, "device_suspended"), fake.take_calls()),
        (vec![1.0], vec![])
    );
}

#[test]
fn processes_are_opt_in_and_their_names_stay_text() {
    let machine = Machine::of(&["host", "nvidia-smi"]);
    machine.write("/proc/4242/comm", "a\"} 1\nfake\\\x1b\n");
    let pages = |arguments: &[&str]| {
        let server = on_machine(&machine, &SERVE)
            .args(arguments)
            .serving()
            .unwrap();
        until_up(&server, &[1.0; 2]);
        ["/metrics", "/v1/snapshot"]
            .map(|path| get(server.address(), path).text().to_owned())
            .concat()
    };
    assert!(!pages(&[]).contains("4242"));
    let with = pages(&["--processes"]);
    assert_has(
        &with,
        "command=\"a\\\"} 1\\nfake\\\\\u{fffd}\",container=\"\",slurm_job=\"77\",pod=\"\",namespace=\"\"} 2097152000",
    );
    assert!(!with.contains("secret-word"));
}

#[test]
fn a_token_guards_all_but_healthz() {
    let token = tempfile::NamedTempFile::new().unwrap();
    assert_has(
        on_rig("mig", &SERVE)
            .args(["--token-file", text(token.path())])
            .exits(2)
            .stderr,
        "empty",
    );
    std::fs::write(&token, "\u{feff}sesame\r\n").unwrap();
    let server = on_rig("mig", &SERVE)
        .args(["--token-file", text(token.path())])
        .serving()
        .unwrap();
    let status = |path, credentials| {
        try_get(
            server.address(),
            path,
            &format!("Authorization: {credentials}\r\n"),
        )
        .unwrap()
        .status
    };
    for path in ["/metrics", "/v1/snapshot", "/other"] {
        assert_eq!(
            ["Bearer sesam", "Bearer sesame2", "Basic sesame", ""]
                .map(|credentials| status(path, credentials)),
            [401; 4]
        );
    }
    assert_eq!(
        [
            status("/healthz", ""),
            status("/metrics", "bearer sesame"),
            status("/other", "Bearer sesame")
        ],
        [200, 200, 404]
    );
}

#[test]
fn gzip_is_sent_only_when_asked() {
    let server = on_rig("mig", &SERVE).serving().unwrap();
    let reply = |codings| {
        try_get(
            server.address(),
            "/metrics",
            &format!("Accept-Encoding: {codings}\r\n"),
        )
        .unwrap()
    };
    assert_has(
        std::io::read_to_string(flate2::read::GzDecoder::new(
            &reply("br, gzip;q=0.5").body[..],
        ))
        .unwrap(),
        "accelinfo_simulated 1",
    );
    assert!(!reply("gzip;q=0").head.contains("content-encoding"));
}

#[test]
fn slow_idle_and_oversized_requests_are_cut_off() {
    let server = on_rig("mig", &SERVE).serving().unwrap();
    let address = server.address();
    let [idle, mut slow] = [(); 2].map(|()| connect(address).unwrap());
    slow.write_all(b"GET /metrics HTTP/1.1\r\nHost:").unwrap();
    assert!(
        try_get(
            address,
            "/metrics",
            &format!("X: {}\r\n", "x".repeat(40_000))
        )
        .is_none_or(|reply| reply.status == 431)
    );
    assert_eq!(
        send(
            address,
            "GET /metrics HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n"
        )
        .unwrap()
        .status,
        413
    );
    assert_eq!(
        send(address, "POST /metrics HTTP/1.0\r\n\r\n")
            .unwrap()
            .status,
        405
    );
    for mut stream in [idle, slow] {
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn addresses_are_checked_and_an_open_one_is_warned_of() {
    let server = on_rig("mig", &SERVE).serving().unwrap();
    assert!(!server.said.contains("warning"));
    assert_has(
        on_rig("mig", &["serve", "--listen", server.address()])
            .exits(3)
            .stderr,
        "in use",
    );
    assert_has(
        on_rig("mig", &["serve", "--listen", "9777"])
            .exits(2)
            .stderr,
        "127.0.0.1:9777",
    );
    assert_has(
        &on_rig("mig", &["serve", "--listen", ":0"])
            .serving()
            .unwrap()
            .said,
        "no --token-file",
    );
}
