use std::io::Write;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use crate::documents::assert_conforms;
use crate::http::*;
use crate::support::*;

#[test]
fn a_mock_fleet_is_read_in_every_format() {
    let fleet = mock(6, &["--failing", "3", "--processes"]);
    let status = |format: &[&str]| {
        accelinfo(&["status", "--hostfile", &fleet.hostfile, "--timeout", "2s"])
            .args(format)
            .exits(0)
    };
    let document = status(&["--json"]).json();
    assert_conforms("cluster", &document);
    assert_eq!(
        column(&document["nodes"], "address"),
        json!(fleet.addresses)
    );
    assert_eq!(
        column(&document["nodes"], "error"),
        json!([
            null,
            null,
            null,
            "connection refused",
            "timed out after 2s",
            "it sent HTML, not JSON"
        ])
    );
    let uuid = |node: usize| &document["nodes"][node]["snapshot"]["devices"][0]["uuid"];
    assert_ne!(uuid(0), uuid(1));

    assert_eq!(status(&["--csv"]).stdout.lines().count(), 1 + 3 * 8 + 3);
    let page = status(&[]).stdout;
    for said in [
        "3/6 nodes up",
        "SIMULATED",
        "24 devices",
        "down: connection refused",
        "MOST IDLE ON",
        "USER",
    ] {
        assert_has(&page, said);
    }
}

#[test]
fn versions_are_shown_while_they_differ() {
    let fleet = mock(2, &[]);
    let ours = fleet.addresses.join(",");
    let page = |hosts: &str| {
        accelinfo(&["--timeout", "60s", "--hosts", hosts])
            .exits(0)
            .stdout
    };
    assert!(!page(&ours).contains("VERSION"));

    let unnumbered = stub_with(
        200,
        include_str!("../../../accelinfo/tests/stored/schema-1.json"),
    );
    let page = page(&format!("{ours},{unnumbered}"));
    assert_has(&page, "VERSION");
    assert_eq!(page.matches(env!("CARGO_PKG_VERSION")).count(), 2, "{page}");
}

#[test]
fn neither_a_redirect_nor_a_proxy_is_followed() {
    let fleet = mock(1, &[]);
    let agent: &str = fleet.addresses[0].clone().leak();
    let moved = stub(move |stream| {
        write!(
            stream,
            "HTTP/1.1 302 Found\r\nLocation: http://{agent}/v1/snapshot\r\nContent-Length: 0\r\n\r\n"
        )
    });
    let document = accelinfo(&[
        "--json",
        "--timeout",
        "60s",
        "--hosts",
        &format!("{moved},{agent}"),
    ])
    .env("http_proxy", format!("http://{}", stub_with(500, "")))
    .exits(0)
    .json();
    assert_eq!(
        column(&document["nodes"], "error"),
        json!(["HTTP 302 Found", null])
    );
}

#[test]
#[ignore = "takes long"]
fn a_mock_holds_a_thousand_nodes() {
    let fleet = mock(1000, &[]);
    assert_has(
        accelinfo(&["--hostfile", &fleet.hostfile, "--timeout", "60s"])
            .exits(0)
            .stdout,
        "1000/1000 nodes up · SIMULATED · 8000 devices",
    );
}

/// Port numbers are scarce, and a stub answers at any path.
fn hosts_at(address: &str, count: usize) -> String {
    let hosts = (0..count).map(|number| format!("http://{address}/{number}"));
    hosts.collect::<Vec<_>>().join(",")
}

fn nodes_read_with(descriptors: u32, arguments: &[&str]) -> serde_json::Value {
    let script = format!("ulimit -n {descriptors}; exec \"$@\"");
    let finished = Command::new("/bin/sh")
        .env_clear()
        .args(["-c", &script, "sh", BINARY, "status", "--json"])
        .args(arguments)
        .exits(0);
    finished.json()["nodes"].take()
}

#[test]
#[ignore = "takes long"]
fn more_hosts_than_descriptors_are_all_read() {
    let fleet = mock(1500, &["--simulate", "apu-laptop"]);
    let nodes = nodes_read_with(1024, &["--hostfile", &fleet.hostfile, "--timeout", "60s"]);
    assert_eq!(column(&nodes, "error"), json!(vec![(); 1500]));
}

#[test]
fn the_wait_behind_silent_hosts_is_not_held_against_a_healthy_one() {
    let silent = stub(|stream| std::io::copy(stream, &mut std::io::sink()).map(drop));
    let fleet = mock(1, &[]);
    // 64 descriptors give 20 permits, so the last host waits for three timeouts.
    let hosts = format!("{},{}", hosts_at(&silent, 60), fleet.addresses[0]);
    let nodes = nodes_read_with(64, &["--hosts", &hosts, "--timeout", "2s"]);
    let mut errors = vec![Some("timed out after 2s"); 60];
    errors.push(None);
    assert_eq!(column(&nodes, "error"), json!(errors));
}

#[test]
fn each_bad_host_is_down_with_its_reason_and_none_up_is_exit_3() {
    let endless = stub(|stream| {
        stream
            .write_all(b"HTTP/1.1 200 OK\r\n\r\n{\"a\":\"")
            .and_then(|()| (0..4096).try_for_each(|_| stream.write_all(&[b'x'; 65536])))
    });
    let cases = [
        (endless, "too large"),
        (stub_with(401, ""), "unauthorised"),
        (stub_with(500, "oops"), "HTTP 500"),
        (stub_with(302, ""), "HTTP 302"),
        (stub_with(200, "{\"hello\":1}"), "not a snapshot"),
        (
            stub_with(
                200,
                format!(
                    "{{\"schema\":1,\"devices\":[{{\"x\":{}",
                    "[".repeat(100_000)
                ),
            ),
            "not a snapshot",
        ),
        (
            stub(|stream| stream.write_all(b"SSH-2.0-OpenSSH\r\n")),
            "invalid http",
        ),
    ];
    let hosts: Vec<&str> = cases.iter().map(|(address, _)| address.as_str()).collect();
    let document = accelinfo(&["--json", "--timeout", "60s", "--hosts", &hosts.join(",")])
        .exits(3)
        .json();
    for (node, (_, reason)) in document["nodes"].as_array().unwrap().iter().zip(&cases) {
        assert_eq!(
            (&node["state"], &node["snapshot"]),
            (&json!("down"), &json!(null))
        );
        assert_has(node["error"].as_str().unwrap(), reason);
    }
}

#[test]
fn a_newer_or_hostile_agent_is_shown_safely() {
    let device = json!({"id": "gaudi:0", "vendor": "gaudi", "kind": "dpu", "index": 0, "accessible": true, "name": "=1+1\x1b[2J", "state": "resting", "new": {}, "sample": {"power_watts": 1e300}});
    let agent = stub_with(
        200,
        json!({"schema": 1, "new": 1, "host": {"name": "\x1b]0;x\x07"}, "devices": [device]}),
    );
    let output = |format: &[&str]| {
        accelinfo(&["--hosts", &agent])
            .args(format)
            .env("CLICOLOR_FORCE", "1")
            .exits(0)
    };
    assert_eq!(
        output(&["--json"]).json()["nodes"][0]["snapshot"]["devices"][0]["vendor"],
        "gaudi"
    );
    assert_has(output(&[]).stdout, "power -");
    assert_has(output(&["--csv"]).stdout, ",'=1+1\u{fffd}[2J,");
    assert!(
        !["\x1b[2J", "\x07"]
            .iter()
            .any(|code| output(&[]).stdout.contains(code))
    );
}

#[test]
fn a_token_is_sent_and_a_windows_host_file_is_read() {
    let dir = TempDir::new().unwrap();
    let (token, hostfile) = (dir.path().join("token"), dir.path().join("hosts"));
    std::fs::write(&token, "sesame").unwrap();
    let fleet = mock(1, &["--token-file", text(&token)]);
    let lines = format!(
        "\u{feff}# nœuds\r\n\r\nhttp://{0}/ slots=8\r\n{0}\r\n",
        fleet.addresses[0]
    );
    std::fs::write(
        &hostfile,
        lines
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    )
    .unwrap();
    assert_has(
        accelinfo(&["--hostfile", text(&hostfile), "--token-file", text(&token)])
            .exits(0)
            .stdout,
        "1/1 nodes up",
    );
    assert_has(
        accelinfo(&["--hostfile", text(&hostfile)]).exits(3).stdout,
        "unauthorised",
    );

    std::fs::write(&hostfile, "localhost\nlocalhost:port\n").unwrap();
    assert_has(
        accelinfo(&["--hostfile", text(&hostfile)]).exits(2).stderr,
        "line 2",
    );
}

#[test]
fn prometheus_s_errors_warnings_and_empty_answers_are_told() {
    let ask = |status, body: serde_json::Value| {
        accelinfo(&["--prometheus", &stub_with(status, body)])
            .exits(3)
            .stderr
    };
    assert_has(
        ask(
            503,
            json!({"status": "error", "errorType": "timeout", "error": "query timed out"}),
        ),
        "(timeout): query timed out",
    );
    let empty = ask(
        200,
        json!({"status": "success", "warnings": ["a store is down"], "data": {"resultType": "vector", "result": []}}),
    );
    for said in ["a store is down", "no accelinfo metrics"] {
        assert_has(&empty, said);
    }
}

#[test]
#[ignore = "needs openssl"]
fn https_is_verified() {
    let dir = TempDir::new().unwrap();
    let openssl = |arguments: &str| {
        let mut command = Command::new("openssl");
        command
            .args(arguments.split(' '))
            .current_dir(&dir)
            .stdout(Stdio::null());
        command
    };
    for name in ["right", "wrong"] {
        let extensions =
            "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        openssl(&format!("req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.pem -subj /CN={name} {extensions}")).exits(0);
    }
    std::fs::create_dir(dir.path().join("v1")).unwrap();
    std::fs::write(
        dir.path().join("v1/snapshot"),
        on_rig("mig", &["--json"]).exits(0).stdout,
    )
    .unwrap();
    let mut command = openssl("s_server -WWW -accept 127.0.0.1:0 -cert right.pem -key right.key");
    let mut server = Background::start(command.stdout(Stdio::piped()));
    // It names its port once it listens.
    let mut said = BufReader::new(server.child.stdout.take().unwrap()).lines();
    let address = said
        .find_map(|line| Some(line.unwrap().strip_prefix("ACCEPT ")?.to_owned()))
        .unwrap();
    let status = |trusted, code| {
        accelinfo(&["--hosts", &format!("https://{address}")])
            .env("SSL_CERT_FILE", dir.path().join(trusted))
            .exits(code)
            .stdout
    };
    assert_has(status("right.pem", 0), "1/1 nodes up");
    assert_has(status("wrong.pem", 3), "certificate");
}
