//! Drawing. It reads the state and changes nothing.

mod charts;
mod cluster;
mod detail;
mod heat_map;
mod help;
mod machine;

use std::time::SystemTime;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Modifier, Style};

use super::state::{App, List, Screen};
use crate::output::text::{Line, Tone};

pub fn screen(frame: &mut Frame, app: &App, now: SystemTime) {
    let [body, footer] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
    let buffer = frame.buffer_mut();
    match app.screen {
        _ if app.help => put(buffer, body, &help::page()),
        Screen::Cluster => cluster::draw(buffer, body, app, now),
        Screen::Machine => machine::draw(buffer, body, app, now),
    }
    put(
        buffer,
        footer,
        &[help::footer(app).truncated(footer.width.into())],
    );
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Dim => Style::new().dim(),
        Tone::Strong => Style::new().bold(),
        Tone::Accent => Style::new().cyan(),
        Tone::Good => Style::new().green(),
        Tone::Warn => Style::new().yellow(),
        Tone::Bad => Style::new().red(),
    }
}

/// Writes as many lines as fit.
fn put(buffer: &mut Buffer, area: Rect, lines: &[Line]) {
    for (line, y) in lines.iter().zip(area.top()..area.bottom()) {
        let mut x = area.left();
        for (text, tone) in line.spans() {
            if x < area.right() {
                x = buffer
                    .set_stringn(x, y, text, (area.right() - x).into(), style(tone))
                    .0;
            }
        }
    }
}

/// Cuts up to `height` rows off the top of `area`.
fn take_rows(area: &mut Rect, height: usize) -> Rect {
    let taken = Rect {
        height: height.min(area.height.into()) as u16,
        ..*area
    };
    *area = Rect {
        y: taken.bottom(),
        height: area.height - taken.height,
        ..*area
    };
    taken
}

fn put_rows(buffer: &mut Buffer, area: &mut Rect, lines: &[Line]) {
    put(buffer, take_rows(area, lines.len()), lines);
}

/// A rule with a title in it.
fn rule(title: &str, width: u16) -> Line {
    let start = Line::toned("─ ", Tone::Dim)
        .and(title, Tone::Strong)
        .and(" ", Tone::Plain);
    let rest = usize::from(width).saturating_sub(start.width());
    start
        .and("─".repeat(rest), Tone::Dim)
        .truncated(width.into())
}

/// The rows of a list of `length` to show in `room`, so that `selected` is among them.
fn window(length: usize, selected: usize, room: usize) -> std::ops::Range<usize> {
    let start = selected
        .saturating_sub(room / 2)
        .min(length.saturating_sub(room));
    start..length.min(start + room)
}

/// Marks the first `width` columns of a row. Reversing all of it would turn its bars inside out.
fn highlight(buffer: &mut Buffer, area: Rect, row: usize, width: usize) {
    let mark = Rect {
        y: area.y.saturating_add(row as u16),
        height: 1,
        width: width as u16,
        ..area
    };
    buffer.set_style(
        mark.intersection(area),
        Style::new().add_modifier(Modifier::REVERSED),
    );
}

/// `, by idle, matching "h100"`
fn arrangement<Order: std::fmt::Debug + Default + PartialEq>(list: &List<Order>) -> String {
    let order =
        (list.order != Order::default()).then(|| format!(", by {:?}", list.order).to_lowercase());
    let filter = (!list.filter.is_empty()).then(|| format!(", matching \"{}\"", list.filter));
    [
        order,
        list.reversed.then(|| ", reversed".to_owned()),
        filter,
    ]
    .into_iter()
    .flatten()
    .collect()
}
