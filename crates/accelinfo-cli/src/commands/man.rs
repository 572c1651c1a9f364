//! `accelinfo man`

use std::io::{self, Write};

use clap::CommandFactory;
use clap_mangen::Man;

use super::Cli;
use crate::failure::{Answer, CommandResult, Failure};
use crate::output;

pub fn run() -> CommandResult {
    output::print(&page().map_err(Failure::cannot("write the manual page"))?)?;
    Ok(Answer::Yes)
}

/// One page for all commands, so that it can be installed as one file.
fn page() -> io::Result<Vec<u8>> {
    let (command, mut page) = (Cli::command(), Vec::new());
    let man = Man::new(command.clone());
    for section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
    ] {
        section(&man, &mut page)?;
    }
    for subcommand in command.get_subcommands() {
        let mut options = Vec::new();
        Man::new(subcommand.clone().disable_help_flag(true))
            .render_options_section(&mut options)?;
        writeln!(
            page,
            ".SH \"ACCELINFO {}\"\n{}.",
            subcommand.get_name().to_uppercase(),
            subcommand.get_about().unwrap_or_default()
        )?;
        for line in String::from_utf8_lossy(&options)
            .lines()
            .filter(|line| !line.starts_with(".SH"))
        {
            writeln!(page, "{line}")?;
        }
    }
    writeln!(
        page,
        ".SH EXAMPLES\n.nf\n{}\n.fi",
        command
            .get_after_help()
            .unwrap_or_default()
            .to_string()
            .trim_start_matches("Examples:\n")
    )?;
    Ok(page)
}
