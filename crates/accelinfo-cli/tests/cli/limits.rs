//! Input past each limit is refused within a cap on memory and on CPU time.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use serde_json::json;
use testkit::Machine;

use crate::http::stub;
use crate::support::*;

/// 256 MiB of data and 20 CPU seconds. Thread stacks count as data, so they are kept small.
fn capped(arguments: &[&str]) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .env_clear()
        .env("RUST_MIN_STACK", "262144")
        .args([
            "-c",
            "ulimit -d 262144; ulimit -t 20; exec \"$@\"",
            "sh",
            BINARY,
        ])
        .args(arguments);
    command
}

#[test]
fn files_that_users_name() {
    let dir = tempfile::TempDir::new().unwrap();
    let file = dir.path().join("file");
    let refuses = |flag, cause| assert_has(capped(&[flag, text(&file)]).exits(2).stderr, cause);
    File::create(&file).unwrap().set_len(1 << 40).unwrap();
    refuses("--simulate", "limit of 16 MiB");
    refuses("--hostfile", "limit of 4 MiB");
    fs::write(&file, "[".repeat(1 << 20)).unwrap();
    refuses("--simulate", "recursion limit");
    fs::write(&file, format!("[{}0]", "0,".repeat(8_000_000))).unwrap();
    refuses("--simulate", "limit");
    fs::write(&file, "n[1-9999]\n".repeat(100_000)).unwrap();
    refuses("--hostfile", "limit of 10000 hosts");

    fs::remove_file(&file).unwrap();
    Command::new("mkfifo").arg(&file).exits(0);
    refuses("--simulate", "empty");
    assert_has(
        capped(&["--simulate", "/dev/zero"]).exits(2).stderr,
        "limit",
    );
}

#[test]
fn ranges_and_counts() {
    assert_has(
        capped(&["--hosts", "n[1-999999999999]"]).exits(2).stderr,
        "limit of 10000 hosts",
    );
    assert_has(
        capped(&["--simulate", r#"[{"vendor":"amd","count":1e14}]"#])
            .exits(0)
            .stdout,
        "more than 256",
    );
}

#[test]
fn text_that_a_count_multiplies() {
    let dir = tempfile::TempDir::new().unwrap();
    let file = dir.path().join("rig.json");
    let arguments = ["--simulate", text(&file), "list", "--json"];
    let huge = "x".repeat(15 << 20);
    for key in ["name", "uuid", "arch"] {
        let rig = format!(r#"[{{"vendor": "intel", "count": 256, "{key}": "{huge}"}}]"#);
        fs::write(&file, rig).unwrap();
        assert_has(
            capped(&arguments).exits(2).stderr,
            &format!("devices[0].{key}: it is longer than the limit of 1024 bytes"),
        );
    }

    let longest = "x".repeat(1024);
    let rig = json!([
        {"vendor": "intel", "count": 256, "name": longest, "uuid": longest, "arch": longest},
        {"vendor": "apple", "name": "x".repeat(1025)},
    ]);
    fs::write(&file, rig.to_string()).unwrap();
    let survey = capped(&arguments).exits(0).json();
    assert_eq!(survey["devices"].as_array().unwrap().len(), 257);
}

#[test]
fn machines_and_tools() {
    let machine = Machine::of(&["host", "nvidia-smi"]);
    File::create(machine.tool("nvidia-smi", "exec yes").path("/proc/meminfo"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    let flags = [
        "--sysroot",
        text(&machine.root()),
        "--tools",
        text(&machine.tools()),
        "--timeout",
        "60s",
    ]
    .map(str::to_owned);
    assert_has(capped(&[]).args(flags).exits(0).stdout, "more than 16 MiB");
}

#[test]
fn http_bodies() {
    let endless = stub(|stream| {
        stream
            .write_all(b"HTTP/1.1 200 OK\r\n\r\n{")
            .and_then(|()| (0..8192).try_for_each(|_| stream.write_all(&[b' '; 65536])))
    });
    assert_has(
        capped(&["--hosts", &endless, "--timeout", "60s"])
            .exits(3)
            .stdout,
        "limit is 4 MiB",
    );
}
