//! A vendor's tool, and whatever it started, never outlives the command.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use testkit::{Machine, eventually};

use crate::support::*;

/// A wrapper that ignores polite signals, notes its own pid and its child's, and goes on with `then`.
fn wrapped(then: &str) -> Machine {
    let machine = Machine::of(&["nvidia-smi"]);
    let start = r#"trap '' HUP INT TERM; sleep 200 >/dev/null 2>&1 & echo $$ $! >> "$here/pids""#;
    machine.tool("nvidia-smi", &format!("{start}; {then}"));
    machine
}

fn started(machine: &Machine) -> String {
    eventually("the tool runs", || {
        let pids = fs::read_to_string(machine.path("/tools/pids")).ok()?;
        pids.ends_with('\n').then_some(pids)
    })
}

fn assert_all_end(pids: &str) {
    for pid in pids.split_whitespace() {
        // An orphan that has ended can stay listed, but no longer has a program.
        eventually(&format!("process {pid} ends"), || {
            fs::read_link(format!("/proc/{pid}/exe")).err()
        });
    }
}

#[test]
fn a_tool_that_hangs_ends_with_the_command() {
    let commands: [&[&str]; 4] = [
        &["list"],
        &["status"],
        &["doctor"],
        &["serve", "--listen", "127.0.0.1:0"],
    ];
    for arguments in commands {
        for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
            let machine = wrapped("wait");
            let running =
                Background::start(on_machine(&machine, arguments).args(["--timeout", "10m"]));
            let pids = started(&machine);
            kill_process(Pid::from_child(&running.child), signal).unwrap();
            assert_all_end(&pids);
        }
    }
}

#[test]
fn a_tool_that_ends_leaves_no_child() {
    let machine = wrapped("exit 1");
    on_machine(&machine, &["list"]).exits(0);
    assert_all_end(&started(&machine));
}
