//! The commands and their help.

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use super::{
    capture, check, completions, doctor, fit, help, jobs, list, mock, pick, run, serve, status,
    targets, top, topo,
};
use crate::args::Machine;

const EXAMPLES: &str = "\
Examples:
  accelinfo                                   what the devices are doing, and who uses them
  accelinfo --simulate dgx-h100 top           try it without a GPU
  accelinfo doctor                            why does my job see no GPU?
  accelinfo check --expect 8                  is this node fit for work?
  accelinfo fit model.gguf --context 32768    will this model fit, and on which GPUs?
  accelinfo run --wait -- python a.py         queue for a free GPU, and launch on it
  accelinfo --hosts ssh://a,ssh://b           what is free on machines that I can ssh to?

Exit codes: 0 done, 1 the answer is no, 2 bad usage or input, 3 the work failed.";

/// What GPUs and NPUs are installed, what will run and fit on them, and what they are doing
#[derive(Parser)]
#[command(name = "accelinfo", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub status: status::Options,
    #[command(flatten)]
    pub machine: Machine,
}

impl Cli {
    /// Exits after the help, or for bad usage.
    pub fn from_arguments() -> Self {
        let matches = help::grouped(Self::command())
            .try_get_matches()
            .unwrap_or_else(|error| {
                // Nagios would take the usual code for bad usage to mean that the node is critical.
                if error.use_stderr() && std::env::args_os().any(|argument| argument == "--nagios")
                {
                    let _ = error.print();
                    std::process::exit(3);
                }
                error.exit()
            });
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

// Only the chosen command has its options built, which makes `status` start sooner.
// A doc comment on a struct of options would then replace the command's own, so those have none.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show live values, processes and notes (the default)
    Status(status::Options),
    /// Show static facts only
    List(list::Options),
    /// Check drivers, access, masks, runtimes and health, and give the fix
    Doctor(doctor::Options),
    /// Say in one line whether this node, or each of a fleet, may take jobs
    Check(check::Options),
    /// Say what to build or download for this machine
    Targets(targets::Options),
    /// Show how the devices are linked, and the CPUs and NICs near each
    Topo(topo::Options),
    /// Say whether a model fits for inference, and on which devices
    Fit(fit::Options),
    /// Choose devices, and print the variables that select them
    Pick(pick::Options),
    /// Run a job on devices that no other `run` gets until it ends
    Run(run::Options),
    /// List the jobs that run or wait, or cancel yours
    Jobs(jobs::Options),
    /// Watch this machine or a cluster
    Top(top::Options),
    /// Serve Prometheus metrics and JSON
    Serve(serve::Options),
    /// Run many simulated agents
    Mock(mock::Options),
    /// Save this machine as a folder that replays elsewhere
    Capture(capture::Options),
    /// Print a shell's completion script
    Completions(completions::Options),
    /// Print the manual page
    Man,
}

#[cfg(test)]
mod tests {
    use accelinfo::Vendor;

    use super::*;

    #[test]
    fn the_help_names_every_preset_and_vendor() {
        Cli::command().debug_assert();
        let help = Cli::command().render_help().to_string();
        for name in accelinfo::PRESETS
            .iter()
            .copied()
            .chain(Vendor::KNOWN.iter().map(Vendor::as_str))
        {
            assert!(help.contains(name), "{name}");
        }
    }
}
