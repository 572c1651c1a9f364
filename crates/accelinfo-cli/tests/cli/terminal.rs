//! The binary in a real terminal.

use std::io::{Read, Write};
use std::process::Command;

use tempfile::TempDir;
use testkit::eventually;

use crate::http::{mock, stub};
use crate::support::*;

/// A private tmux server with one pane.
struct Tmux(TempDir);

impl Tmux {
    /// The pane records the binary's pid, and afterwards says whether the terminal's modes are as before.
    fn running(environment: &str, arguments: &str) -> Self {
        Self::running_after("true", environment, arguments)
    }

    fn running_after(setup: &str, environment: &str, arguments: &str) -> Self {
        let job = format!(
            "sh -c 'echo $$ > pid; exec env -i TERM=$TERM {environment} {BINARY} {arguments}'"
        );
        let script = format!(
            "{setup}; before=$(stty -g); {job}; code=$?; [ \"$before\" = \"$(stty -g)\" ] && echo \"restored, exit $code\"; exec sleep 120"
        );
        Self::with_script(&script)
    }

    fn with_script(script: &str) -> Self {
        let tmux = Self(TempDir::new().unwrap());
        tmux.command(&[
            "new-session",
            "-d",
            "-x",
            "80",
            "-y",
            "24",
            "-c",
            text(tmux.0.path()),
            "sh",
            "-c",
            script,
        ]);
        tmux
    }

    fn command(&self, arguments: &[&str]) -> String {
        Command::new("tmux")
            .args([
                "-u",
                "-f",
                "/dev/null",
                "-S",
                text(&self.0.path().join("socket")),
            ])
            .args(arguments)
            .exits(0)
            .stdout
    }

    /// The screen with its colours, once it shows `wanted`.
    fn showing(&self, wanted: &str) -> String {
        eventually(&format!("the screen shows {wanted}"), || {
            self.command(&["capture-pane", "-p"])
                .contains(wanted)
                .then_some(())
        });
        self.command(&["capture-pane", "-p", "-e"])
    }

    fn assert_restored(&self) {
        self.showing("restored, exit 0");
        assert_eq!(
            self.command(&["display-message", "-p", "#{alternate_on} #{cursor_flag}"]),
            "0 1\n"
        );
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        self.command(&["kill-server"]);
    }
}

#[test]
#[ignore = "needs tmux"]
fn colour_is_for_a_terminal_without_no_color() {
    let is_coloured = |environment| {
        Tmux::running(environment, "--simulate dgx-h100")
            .showing("restored")
            .contains('\x1b')
    };
    assert_eq!(["", "NO_COLOR=1"].map(is_coloured), [true, false]);
}

#[test]
#[ignore = "needs tmux"]
fn top_survives_any_size_and_restores_the_terminal_on_quit_and_on_signals() {
    for ending in ["q", "C-c", "TERM", "INT", "HUP"] {
        let tmux = Tmux::running("", "--simulate dgx-h100 top");
        tmux.showing("nvidia:7");
        tmux.command(&["resize-window", "-x", "1", "-y", "1"]);
        tmux.command(&["send-keys", "?"]);
        tmux.command(&["resize-window", "-x", "160", "-y", "50"]);
        tmux.showing("Everywhere");
        match ending {
            "q" | "C-c" => drop(tmux.command(&["send-keys", ending])),
            signal => drop(
                Command::new("sh")
                    .args(["-c", &format!("kill -{signal} $(cat pid)")])
                    .current_dir(&tmux.0)
                    .exits(0),
            ),
        }
        tmux.assert_restored();
    }
}

#[test]
#[ignore = "needs tmux"]
fn top_ends_when_its_terminal_is_closed() {
    let tmux = Tmux::running("", "--simulate dgx-h100 top");
    tmux.showing("nvidia:7");
    let pid = std::fs::read_to_string(tmux.0.path().join("pid")).unwrap();
    drop(tmux);
    // An orphan that has ended can stay listed, but no longer has a program.
    eventually("it ends", || {
        std::fs::read_link(format!("/proc/{}/exe", pid.trim())).err()
    });
}

#[test]
#[ignore = "needs tmux"]
fn top_opens_a_node_and_shows_when_it_was_last_seen() {
    let fleet = mock(5, &["--failing", "2", "--processes"]);
    let tmux = Tmux::running(
        "",
        &format!(
            "top --interval 300ms --timeout 60s --hostfile {}",
            fleet.hostfile
        ),
    );
    // The node that never answers is still pending, and has held up no other.
    tmux.showing("3/5 nodes up");
    tmux.showing("connecting");
    tmux.command(&["send-keys", "Down", "Enter"]);
    tmux.showing("dgx-h100-0002");
    drop(fleet);
    tmux.showing("down, last seen");
    tmux.command(&["send-keys", "q"]);
    tmux.assert_restored();
}

#[test]
#[ignore = "needs tmux"]
fn top_reads_more_hosts_than_it_has_descriptors() {
    let fleet = mock(1500, &["--simulate", "apu-laptop"]);
    let arguments = format!("top --timeout 60s --hostfile {}", fleet.hostfile);
    Tmux::running_after("ulimit -n 1024", "", &arguments).showing("1500/1500 nodes up");
}

#[test]
#[ignore = "needs tmux"]
fn top_keeps_its_connections_to_a_fleet_that_fits() {
    let agent = stub(|stream| {
        let mut name = "first-answer";
        loop {
            let body = format!(r#"{{"schema":1,"host":{{"name":"{name}"}},"devices":[]}}"#);
            let length = body.len();
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n{body}"
            )?;
            if stream.read(&mut [0; 8192])? == 0 {
                return Ok(());
            }
            name = "kept-alive";
        }
    });
    let arguments = format!("top --interval 100ms --hosts {agent}");
    Tmux::running_after("ulimit -n 1024", "", &arguments).showing("kept-alive");
}
