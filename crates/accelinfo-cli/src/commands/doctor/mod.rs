//! `accelinfo doctor`

mod page;

use accelinfo::Vendor;
use clap::Args;

use crate::args::Machine;
use crate::failure::Outcome;
use crate::output;
use crate::sources::Wait;

const AFTER_HELP: &str = "\
Exits 1 when accelerators are installed but none is visible, or a visible one has failed.

Example, run where the job runs:
  srun --gpus 2 accelinfo doctor --vendor nvidia";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// The vendor that your build is for
    #[arg(long, value_name = "NAME")]
    vendor: Option<Vendor>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options, machine: &Machine) -> Outcome {
    let probe = machine.builder().wake(true).processes(false).build()?;
    let snapshot = Wait::for_verdict(machine).snapshot(&probe.monitor());
    let diagnosis = snapshot.diagnose(options.vendor);
    if options.json {
        output::print_json(&diagnosis)?;
    } else {
        output::print_lines(&page::lines(&snapshot, &diagnosis, output::width()))?;
    }
    Ok(diagnosis.ok.into())
}
