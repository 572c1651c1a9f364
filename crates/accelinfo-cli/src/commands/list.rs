//! `accelinfo list`

use clap::Args;

use crate::args::{Machine, View};
use crate::failure::{Answer, CommandResult};
use crate::output::{self, csv, machine};
use crate::sources::Wait;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    view: View,
}

pub fn run(Options { view }: &Options, machine: &Machine) -> CommandResult {
    let monitor = machine.builder().build()?.monitor();
    let survey = view.filter(Wait::for_display(machine).survey(&monitor));
    if view.json {
        output::print_json(&survey)?;
    } else if view.csv {
        // The notes have no place in the table.
        for note in &survey.notes {
            output::warn(note);
        }
        csv::Table::of_survey(&survey).print(true)?;
    } else {
        output::print_lines(&machine::survey_page(&survey, output::width()))?;
    }
    Ok(Answer::Yes)
}
