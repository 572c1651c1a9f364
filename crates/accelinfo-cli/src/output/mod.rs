//! What commands print. Outside text passes through [`text::printable`] on every way out.

pub mod cluster;
pub mod command_line;
pub mod csv;
pub mod devices;
pub mod fit;
pub mod grid;
pub mod health;
pub mod jobs;
pub mod leases;
pub mod machine;
pub mod notes;
pub mod odd;
pub mod processes;
pub mod text;
pub mod time;
pub mod topology;
pub mod torch;
pub mod units;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use crate::failure::Failure;
use text::Line;

/// `COLUMNS` if set, or the terminal's width, or 80.
pub fn width() -> usize {
    match columns_variable().or_else(terminal_columns) {
        None | Some(0) => 80,
        Some(columns) => columns.into(),
    }
}

fn columns_variable() -> Option<u16> {
    std::env::var("COLUMNS").ok()?.parse().ok()
}

fn terminal_columns() -> Option<u16> {
    if !io::stdout().is_terminal() {
        return None;
    }
    let (columns, _rows) = ratatui::crossterm::terminal::size().ok()?;
    Some(columns)
}

/// Whether anyone still reads the output. One who has left had what they wanted, which is no failure.
#[derive(PartialEq)]
pub enum Reader {
    Present,
    Gone,
}

fn write_to(mut stream: impl Write, bytes: &[u8]) -> Result<Reader, Failure> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Ok(()) => Ok(Reader::Present),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Reader::Gone),
        Err(error) => Err(Failure::cannot("write the output")(error)),
    }
}

/// Prints and flushes a part of an output that goes on.
pub fn print_part(bytes: &[u8]) -> Result<Reader, Failure> {
    write_to(io::stdout().lock(), bytes)
}

/// Colour reaches only a terminal, and none under `NO_COLOR`.
pub fn print_part_lines(lines: &[Line]) -> Result<Reader, Failure> {
    let text: String = lines.iter().map(|line| line.to_ansi() + "\n").collect();
    write_to(anstream::stdout().lock(), text.as_bytes())
}

pub fn print(bytes: &[u8]) -> Result<(), Failure> {
    print_part(bytes).map(drop)
}

pub fn print_lines(lines: &[Line]) -> Result<(), Failure> {
    print_part_lines(lines).map(drop)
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
    let mut escaped = String::new();
    for c in json.chars() {
        if c != '\n' && text::is_control(c) {
            escaped += &format!("\\u{:04x}", c as u32);
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Says something on stderr.
pub fn warn(message: impl Display) {
    let lines: Vec<String> = message.to_string().lines().map(text::printable).collect();
    let _ = writeln!(io::stderr(), "accelinfo: {}", lines.join("\n"));
}

/// For output that has no room of its own for the mark.
pub fn mark_simulated(is_simulated: bool) {
    if is_simulated {
        warn("these devices are simulated");
    }
}
