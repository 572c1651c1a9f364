//! The selected device's recent load and memory.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::widgets::{RenderDirection, Sparkline, Widget};

use super::paint::{put_rule, style};
use crate::output::text::Tone;
use crate::output::units;
use crate::top::state::App;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &App) {
    let (Some(status), Some(history)) = (app.device(), app.history()) else {
        return;
    };
    let id = status.device.id;
    let Some(points) = history.of(id) else {
        return;
    };
    let mut load = Vec::new();
    let mut memory = Vec::new();
    for point in points.iter().rev() {
        load.push(point.load.percent());
        memory.push(point.memory.percent());
    }
    let [left, right] = Layout::horizontal([Constraint::Fill(1); 2])
        .spacing(2)
        .areas(area);
    chart(buffer, left, &format!("{id} load"), &load, Tone::Accent);
    chart(buffer, right, &format!("{id} memory"), &memory, Tone::Good);
}

/// `percents` has the newest first, and it is drawn at the right.
fn chart(buffer: &mut Buffer, mut area: Rect, name: &str, percents: &[Option<u64>], tone: Tone) {
    const STEPS_PER_ROW: u64 = 8;
    let newest = percents.first().copied().flatten();
    let newest = units::percent(newest.map(|percent| percent as f64));
    put_rule(buffer, &mut area, &format!("{name} {newest}"));

    // Zero keeps the lowest mark, so that idle looks different from unknown.
    let steps = STEPS_PER_ROW * u64::from(area.height.max(1));
    let lowest = 100u64.div_ceil(steps);
    let mut bars = percents.to_vec();
    for percent in bars.iter_mut().flatten() {
        *percent = lowest.max(*percent);
    }
    Sparkline::default()
        .data(bars)
        .max(100)
        .direction(RenderDirection::RightToLeft)
        .style(style(tone))
        .render(area, buffer);
}
