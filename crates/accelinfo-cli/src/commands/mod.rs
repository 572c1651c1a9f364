//! One module a subcommand.

mod capture;
mod check;
mod cli;
mod completions;
mod doctor;
mod fit;
mod help;
mod jobs;
mod list;
mod man;
mod mock;
mod pick;
mod run;
#[cfg(all(test, feature = "schema"))]
mod schema;
mod serve;
mod status;
mod targets;
mod top;
mod topo;

pub use cli::Cli;
use cli::Command;

use crate::debug;
use crate::failure::{CommandResult, Failure};

pub fn dispatch(
    Cli {
        command,
        status: bare_options,
        machine,
    }: Cli,
) -> CommandResult {
    if machine.debug {
        debug::start();
    }
    let Some(command) = command else {
        return status::run(&bare_options, &machine);
    };
    if bare_options != status::Options::default() {
        return Err(Failure::Input(
            "put a command's own options after its name, as in `accelinfo list --json`".to_owned(),
        ));
    }
    match command {
        Command::Status(options) => status::run(&options, &machine),
        Command::List(options) => list::run(&options, &machine),
        Command::Doctor(options) => doctor::run(&options, &machine),
        Command::Check(options) => check::run(options, &machine),
        Command::Targets(options) => targets::run(options, &machine),
        Command::Topo(options) => topo::run(&options, &machine),
        Command::Fit(options) => fit::run(&options, &machine),
        Command::Pick(options) => pick::run(&options, &machine),
        Command::Run(options) => run::run(&options, &machine),
        Command::Jobs(options) => jobs::run(&options, &machine),
        Command::Top(options) => top::run(&options, &machine),
        Command::Serve(options) => serve::run(&options, &machine),
        Command::Mock(options) => mock::run(&options, &machine),
        Command::Capture(options) => capture::run(&options, &machine),
        Command::Completions(options) => completions::run(&options),
        Command::Man => man::run(),
    }
}
