//! The selected device's recent load and memory.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::widgets::{RenderDirection, Sparkline, Widget};

use super::{put_rows, rule, style};
use crate::output::text::Tone;
use crate::output::units;
use crate::top::history::{Level, Point};
use crate::top::state::App;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &App) {
    let Some((id, points)) = app
        .device()
        .and_then(|status| Some((status.device.id, app.history()?.of(status.device.id)?)))
    else {
        return;
    };
    let mut chart = |mut area: Rect, name, level: fn(&Point) -> Level, tone| {
        let newest_first: Vec<Option<u64>> = points
            .iter()
            .rev()
            .map(|point| level(point).percent())
            .collect();
        let now = units::percent(
            newest_first
                .first()
                .copied()
                .flatten()
                .map(|percent| percent as f64),
        );
        let title = rule(&format!("{id} {name} {now}"), area.width);
        put_rows(buffer, &mut area, &[title]);
        // Zero keeps the lowest mark, so that idle looks different from unknown.
        let lowest = 100u64.div_ceil(8 * u64::from(area.height.max(1)));
        let bars = newest_first
            .into_iter()
            .map(|percent| percent.map(|percent| percent.max(lowest)));
        Sparkline::default()
            .data(bars)
            .max(100)
            .direction(RenderDirection::RightToLeft)
            .style(style(tone))
            .render(area, buffer);
    };
    let [left, right] = Layout::horizontal([Constraint::Fill(1); 2])
        .spacing(2)
        .areas(area);
    chart(left, "load", |point| point.load, Tone::Accent);
    chart(right, "memory", |point| point.memory, Tone::Good);
}
