//! What every screen draws with.

use std::fmt::Debug;
use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};

use crate::output::text::{Line, Tone};
use crate::top::list::List;

pub fn style(tone: Tone) -> Style {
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
pub fn put(buffer: &mut Buffer, area: Rect, lines: &[Line]) {
    for (line, y) in lines.iter().zip(area.top()..area.bottom()) {
        let mut x = area.left();
        for (text, tone) in line.spans() {
            if x >= area.right() {
                break;
            }
            let room = usize::from(area.right() - x);
            let (end, _) = buffer.set_stringn(x, y, text, room, style(tone));
            x = end;
        }
    }
}

/// Cuts up to `height` rows off the top of `area`, and returns them.
pub fn take_rows(area: &mut Rect, height: usize) -> Rect {
    let height = height.min(area.height.into()) as u16;
    let taken = Rect { height, ..*area };
    area.y += height;
    area.height -= height;
    taken
}

/// Writes `lines` at the top of `area`, and cuts their rows off it.
pub fn put_rows(buffer: &mut Buffer, area: &mut Rect, lines: &[Line]) {
    put(buffer, take_rows(area, lines.len()), lines);
}

/// Writes a rule with a title in it at the top of `area`, and cuts that row off it.
pub fn put_rule(buffer: &mut Buffer, area: &mut Rect, title: &str) {
    let width = usize::from(area.width);
    let start = Line::toned("─ ", Tone::Dim)
        .and(title, Tone::Strong)
        .and_spaces(1);
    let rest = width.saturating_sub(start.width());
    let rule = start.and("─".repeat(rest), Tone::Dim).truncated(width);
    put_rows(buffer, area, &[rule]);
}

/// The rows of a list of `length` to show in `room`, so that `selected` is among them.
pub fn window(length: usize, selected: usize, room: usize) -> Range<usize> {
    let centred_start = selected.saturating_sub(room / 2);
    let last_start = length.saturating_sub(room);
    let start = centred_start.min(last_start);
    start..length.min(start + room)
}

/// Marks the first `width` columns of a row. Reversing all of it would turn its bars inside out.
pub fn highlight(buffer: &mut Buffer, area: Rect, row: usize, width: usize) {
    let y = area.y.saturating_add(row as u16);
    let mark = Rect {
        y,
        height: 1,
        width: width as u16,
        ..area
    };
    let reversed = Style::new().add_modifier(Modifier::REVERSED);
    buffer.set_style(mark.intersection(area), reversed);
}

/// `, by idle, matching "h100"`
pub fn arrangement<Order: Debug + Default + PartialEq>(list: &List<Order>) -> String {
    let mut text = String::new();
    if list.order != Order::default() {
        text += &format!(", by {:?}", list.order).to_lowercase();
    }
    if list.reversed {
        text += ", reversed";
    }
    if !list.filter.is_empty() {
        text += &format!(", matching \"{}\"", list.filter);
    }
    text
}
