//! `accelinfo list`

use clap::Args;

use crate::args::{Machine, View};
use crate::failure::{Answer, Outcome};
use crate::output::{self, csv, machine};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    view: View,
}

pub fn run(Options { view }: &Options, machine: &Machine) -> Outcome {
    let survey = view.filter(
        machine
            .builder()
            .build()?
            .monitor()
            .survey_within(machine.wait()),
    );
    match view {
        View { json: true, .. } => output::print_json(&survey),
        View { csv: true, .. } => csv::print_report(&survey, csv::Columns::Static),
        _ => output::print_lines(&machine::survey_page(&survey, output::width())),
    }?;
    Ok(Answer::Yes)
}
