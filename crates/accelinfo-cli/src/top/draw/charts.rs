//! Recent load and memory: of the selected device, or on a large screen of every device and the host.

use std::collections::VecDeque;
use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::widgets::{RenderDirection, Sparkline, Widget};

use super::paint::{put, put_rule, style, take_rows, window};
use crate::output::text::{Line, Tone};
use crate::output::units;
use crate::top::history::{History, Level, Point};
use crate::top::state::App;

/// The titles above the strips, and the time axis below.
const FRAME_ROWS: usize = 2;
const TALLEST_STRIP: usize = 12;

/// Enough for `tenstorrent:0`.
const NAME_WIDTH: u16 = 13;
const FIGURE_WIDTH: u16 = 5;
const COLUMNS_PER_TICK: usize = 15;

pub fn of_selected_device(buffer: &mut Buffer, area: Rect, app: &App) {
    let (Some(status), Some(history)) = (app.device(), app.history()) else {
        return;
    };
    let id = status.device.id;
    let Some(points) = history.of(id) else {
        return;
    };
    for (mut half, chart) in halves(area).into_iter().zip(Chart::BOTH) {
        let title = format!("{id} {} {}", chart.name, chart.newest(points));
        put_rule(buffer, &mut half, &title);
        chart.draw(buffer, half, points);
    }
}

/// Takes up to `most_rows` off the top of `area`. With too many devices, those near the selected one are shown.
pub fn of_all(buffer: &mut Buffer, area: &mut Rect, app: &App, most_rows: usize) {
    let (Some(snapshot), Some(history)) = (app.snapshot(), app.history()) else {
        return;
    };
    let room = most_rows.saturating_sub(FRAME_ROWS);
    if room < 2 {
        return;
    }
    let mut strips = Vec::new();
    for row in window(snapshot.devices.len(), app.device_row(), room - 1) {
        let id = snapshot.devices[row].device.id;
        if let Some(points) = history.of(id).filter(|points| has_any_level(points)) {
            strips.push((Line::toned(id, Tone::Accent), points));
        }
    }
    strips.push((Line::toned("host CPU/RAM", Tone::Strong), &history.host));
    let strip_height = (room / strips.len()).min(TALLEST_STRIP);

    let titles = Columns::of(take_rows(area, 1));
    for (mut half, chart) in titles.halves.into_iter().zip(Chart::BOTH) {
        put_rule(buffer, &mut half, &format!("{}, 0 to 100%", chart.name));
    }
    for (name, points) in strips {
        let strip = Columns::of(take_rows(area, strip_height));
        put(buffer, last_row(strip.name), &[name]);
        for (half, chart) in strip.halves.into_iter().zip(Chart::BOTH) {
            let [plot, figure] = plot_and_figure(half);
            chart.draw(buffer, plot, points);
            let newest = Line::plain(format!("{:>5}", chart.newest(points)));
            put(buffer, last_row(figure), &[newest]);
        }
    }
    for half in Columns::of(take_rows(area, 1)).halves {
        let [plot, _figure] = plot_and_figure(half);
        put(buffer, plot, &[time_axis(history, plot.width.into())]);
    }
}

fn has_any_level(points: &VecDeque<Point>) -> bool {
    let is_known = |point: &Point| point.load.percent().or(point.memory.percent()).is_some();
    points.iter().any(is_known)
}

struct Columns {
    name: Rect,
    halves: [Rect; 2],
}

impl Columns {
    fn of(area: Rect) -> Self {
        let columns = [Constraint::Length(NAME_WIDTH), Constraint::Fill(1)];
        let [name, charts] = Layout::horizontal(columns).spacing(1).areas(area);
        Self {
            name,
            halves: halves(charts),
        }
    }
}

fn halves(area: Rect) -> [Rect; 2] {
    Layout::horizontal([Constraint::Fill(1); 2])
        .spacing(2)
        .areas(area)
}

fn plot_and_figure(half: Rect) -> [Rect; 2] {
    Layout::horizontal([Constraint::Fill(1), Constraint::Length(FIGURE_WIDTH)]).areas(half)
}

fn last_row(mut area: Rect) -> Rect {
    let rows_above = area.height.saturating_sub(1);
    take_rows(&mut area, rows_above.into());
    area
}

/// Each label ends in a tick, under the reading whose age it gives.
fn time_axis(history: &History, width: usize) -> Line {
    let ticks = width / COLUMNS_PER_TICK;
    let mut axis = "─".repeat(width % COLUMNS_PER_TICK);
    for tick in (0..ticks).rev() {
        let label = match history.age(tick * COLUMNS_PER_TICK) {
            _ if tick == 0 => " now ┘".to_owned(),
            Some(age) if age.as_secs() < 10 => format!(" -{:.1}s ┴", age.as_secs_f64()),
            Some(age) => format!(" -{} ┴", units::span(age + Duration::from_millis(500))),
            None => String::new(),
        };
        axis += &format!("{label:─>COLUMNS_PER_TICK$}");
    }
    Line::toned(axis, Tone::Dim)
}

struct Chart {
    name: &'static str,
    level: fn(&Point) -> Level,
    tone: Tone,
}

impl Chart {
    const BOTH: [Self; 2] = [
        Self {
            name: "load",
            level: |point| point.load,
            tone: Tone::Accent,
        },
        Self {
            name: "memory",
            level: |point| point.memory,
            tone: Tone::Good,
        },
    ];

    fn newest(&self, points: &VecDeque<Point>) -> String {
        let percent = points
            .back()
            .and_then(|point| (self.level)(point).percent());
        units::percent(percent.map(|percent| percent as f64))
    }

    /// The newest reading is at the right.
    fn draw(&self, buffer: &mut Buffer, area: Rect, points: &VecDeque<Point>) {
        const STEPS_PER_ROW: u64 = 8;
        /// A full chart stops short of the one above it.
        const HEADROOM_STEPS: u64 = 2;
        let steps = STEPS_PER_ROW * u64::from(area.height.max(1));
        // Zero keeps the lowest mark, so that idle looks different from unknown.
        let height = |percent: u64| 1 + (percent * (steps - HEADROOM_STEPS - 1) + 50) / 100;
        let mut bars = Vec::new();
        for point in points.iter().rev().take(area.width.into()) {
            bars.push((self.level)(point).percent().map(height));
        }
        Sparkline::default()
            .data(bars)
            .max(steps)
            .direction(RenderDirection::RightToLeft)
            .style(style(self.tone))
            .render(area, buffer);
    }
}
