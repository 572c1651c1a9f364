//! Which PyTorch to install, for people.

use accelinfo::TorchAdvice;

use super::text::{Line, Tone};
use super::units;

/// The build in a sentence, and then the commands. They are not wrapped, so that they can be copied.
pub fn commands(advice: &TorchAdvice, width: usize) -> Vec<Line> {
    let table = format!(
        "By the table of {} for {}",
        advice.table_date, advice.platform
    );
    let Some(build) = &advice.torch else {
        let sentence = format!("{table}, no build can be advised.");
        return Line::wrapped(&sentence, Tone::Bad, "", "", width);
    };
    let torch = format!("torch {} with {}", build.version, build.flavour);
    let sentence = if advice.devices.is_empty() {
        format!("{table}, {torch} is the one to install. It uses no GPU:")
    } else {
        format!(
            "{table}, {torch} is the one for {}:",
            units::ids(&advice.devices)
        )
    };
    let mut lines = Line::wrapped(&sentence, Tone::Plain, "", "", width);
    for command in advice.pip_command.iter().chain(&advice.uv_command) {
        lines.push(Line::toned(format!("  {command}"), Tone::Good));
    }
    for (name, value) in &advice.env {
        lines.push(Line::plain("As a workaround, set this before each job:"));
        lines.push(Line::toned(format!("  export {name}={value}"), Tone::Warn));
    }
    lines
}
