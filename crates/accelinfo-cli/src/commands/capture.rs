//! `accelinfo capture`

use std::path::PathBuf;

use accelinfo::Probe;
use clap::Args;

use crate::args::Machine;
use crate::failure::{Answer, Outcome};
use crate::output::text::Line;
use crate::output::{self, units};

#[derive(Args)]
#[command(
    after_help = "Example:\n  accelinfo capture my-machine && tar -czf my-machine.tar.gz my-machine"
)]
pub struct Options {
    /// A new or empty folder
    dir: PathBuf,
}

pub fn run(Options { dir }: &Options, machine: &Machine) -> Outcome {
    let snapshot = machine.builder().build()?.capture(dir)?;
    let devices = units::count(
        snapshot.devices.len(),
        if snapshot.simulated {
            "simulated device"
        } else {
            "device"
        },
    );
    // What came from a tool or a library is not in the files.
    let from_files = Probe::builder()
        .sysroot(dir.join("root"))
        .build()?
        .survey()
        .devices;
    let files_suffice = !snapshot.simulated
        && from_files
            .iter()
            .map(|device| (device.id, device.memory_total_bytes))
            .eq(snapshot
                .devices
                .iter()
                .map(|status| (status.device.id, status.device.memory_total_bytes)));
    let mut lines = vec![
        format!("Saved {devices} in {}.", dir.display()),
        "The host name, users, serial numbers and process names are replaced; UUIDs are not."
            .to_owned(),
        "Look it over before you share it. To replay it:".to_owned(),
        format!(
            "  accelinfo --simulate {}",
            dir.join("snapshot.json").display()
        ),
    ];
    lines.extend(
        files_suffice.then(|| format!("  accelinfo --sysroot {}", dir.join("root").display())),
    );
    output::print_lines(&lines.iter().map(Line::plain).collect::<Vec<_>>())?;
    Ok(Answer::Yes)
}
