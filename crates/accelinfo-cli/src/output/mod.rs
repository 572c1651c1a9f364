//! What commands print. Outside text passes through [`text::printable`] on every way out.

pub mod cluster;
pub mod csv;
pub mod devices;
pub mod grid;
pub mod machine;
pub mod notes;
pub mod processes;
pub mod text;
pub mod units;

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};

use accelinfo::Snapshot;
use serde::Serialize;

use crate::failure::Failure;
use text::Line;

/// The version of the JSON documents that the binary defines.
pub const SCHEMA: u32 = 1;

/// `COLUMNS` if set, or the terminal's width, or 80.
pub fn width() -> usize {
    let of_terminal = || {
        io::stdout()
            .is_terminal()
            .then(|| ratatui::crossterm::terminal::size().ok())?
            .map(|(columns, _)| columns)
    };
    let columns: Option<u16> = std::env::var("COLUMNS")
        .ok()
        .and_then(|text| text.parse().ok());
    columns
        .or_else(of_terminal)
        .filter(|&columns| columns > 0)
        .unwrap_or(80)
        .into()
}

fn write_to(mut stream: impl Write, bytes: &[u8]) -> Result<(), Failure> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        // The reader has what it wanted.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.map_err(Failure::cannot("write the output")),
    }
}

pub fn print(bytes: &[u8]) -> Result<(), Failure> {
    write_to(io::stdout().lock(), bytes)
}

/// Colour reaches only a terminal, and none under `NO_COLOR`.
pub fn print_lines(lines: &[Line]) -> Result<(), Failure> {
    write_to(
        anstream::stdout().lock(),
        lines
            .iter()
            .map(|line| line.to_ansi() + "\n")
            .collect::<String>()
            .as_bytes(),
    )
}

pub fn print_json(document: &impl Serialize) -> Result<(), Failure> {
    let json = serde_json::to_string_pretty(document).map_err(Failure::cannot("write JSON"))?;
    print((escape_controls(json) + "\n").as_bytes())
}

/// JSON allows the control characters from U+007F up to stand raw, and terminals obey them.
pub fn escape_controls(json: String) -> String {
    if json.bytes().all(|byte| byte < 0x7f) {
        return json;
    }
    json.chars().fold(String::new(), |mut escaped, c| {
        let _ = if c != '\n' && text::is_control(c) {
            write!(escaped, "\\u{:04x}", c as u32)
        } else {
            escaped.write_char(c)
        };
        escaped
    })
}

/// Says something on stderr.
pub fn warn(message: impl Display) {
    let lines: Vec<String> = message.to_string().lines().map(text::printable).collect();
    let _ = writeln!(io::stderr(), "accelinfo: {}", lines.join("\n"));
}

/// For output that has no room of its own for the mark.
pub fn mark_simulated(snapshot: &Snapshot) {
    if snapshot.simulated {
        warn("these devices are simulated");
    }
}
