//! `accelinfo completions`

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use crate::failure::{Answer, CommandResult};
use crate::output;

#[derive(Args)]
#[command(
    after_help = "Example:\n  accelinfo completions bash > ~/.local/share/bash-completion/completions/accelinfo"
)]
pub struct Options {
    /// The shell
    shell: Shell,
}

pub fn run(options: &Options) -> CommandResult {
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut Cli::command(), "accelinfo", &mut script);
    output::print(&script)?;
    Ok(Answer::Yes)
}
