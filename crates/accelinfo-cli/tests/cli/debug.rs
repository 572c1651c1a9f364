//! `--debug`

use testkit::Machine;

use crate::http::mock;
use crate::support::*;

#[test]
fn a_failure_is_told_on_one_harmless_line_and_only_on_request() {
    let machine = Machine::of(&["nvidia-smi"]);
    machine.tool("nvidia-smi", r"printf 'out of\033[2J\norder' >&2; exit 9");
    let plain = on_machine(&machine, &["list"]).exits(0);
    assert_eq!(plain.stderr, "");

    let told = on_machine(&machine, &["list", "--debug"]).exits(0);
    assert_eq!(told.stdout, plain.stdout);
    assert_has(&told.stderr, "out of");
    for line in told.stderr.lines() {
        assert!(
            line.starts_with("accelinfo: debug: ") && !line.contains('\x1b'),
            "{line:?}"
        );
    }
}

#[test]
fn it_holds_no_token_and_no_argument() {
    let machine = Machine::of(&["host", "amd-radeon"]);
    machine
        .write("/token", "hush")
        .write("/proc/4242/cmdline", "python\0--key\0hush\0");
    let token = machine.path("/token");
    let fleet = mock(1, &["--token-file", text(&token)]);
    let commands: [&[&str]; 3] = [
        &["status", "--json", "--arguments"],
        &["run", "--summary", "--", "true", "hush"],
        &["--hostfile", &fleet.hostfile, "--token-file", text(&token)],
    ];
    for arguments in commands {
        let told = on_machine(&machine, &["--debug"])
            .args(arguments)
            .exits(0)
            .stderr;
        assert_has(&told, "debug: ");
        assert!(!told.contains("hush"), "{told}");
    }
}
