//! One machine: devices, charts, and a pane of processes, details or notes.

use std::time::SystemTime;

use accelinfo::Snapshot;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::{arrangement, charts, detail, highlight, put, put_rows, rule, take_rows, window};
use crate::output::text::{Line, Tone};
use crate::output::{cluster, devices, machine, notes, processes, units};
use crate::top::state::{App, Pane};

/// From this width there is room for load bars, and for the details beside the processes.
const WIDE: u16 = 120;

/// A rule, titles and two rows.
const SMALLEST_PANE: usize = 4;

pub fn draw(buffer: &mut Buffer, mut area: Rect, app: &App, now: SystemTime) {
    let width = area.width.into();
    if let Some(node) = app.open_node().filter(|_| app.is_cluster) {
        let absence = if node.is_up() {
            Line::default()
        } else {
            cluster::absence(node, now)
        };
        put_rows(
            buffer,
            &mut area,
            &[Line::toned(&node.address, Tone::Accent)
                .and("  ", Tone::Plain)
                .then(absence)],
        );
    }
    let Some(snapshot) = app.snapshot() else {
        let waiting = if app.is_cluster {
            "No data. Esc goes back."
        } else {
            "Reading the devices…"
        };
        return put(buffer, area, &[Line::toned(waiting, Tone::Dim)]);
    };
    put_rows(buffer, &mut area, &machine::heading(snapshot, width));
    if snapshot.devices.is_empty() {
        return put(
            buffer,
            area,
            &[
                vec![Line::default(), machine::no_devices(snapshot)],
                notes::section(&snapshot.notes, width),
            ]
            .concat(),
        );
    }
    device_table(buffer, &mut area, app, snapshot);

    let pane_wants = if app.pane == Pane::Processes {
        2 + app.listed_processes().len().clamp(2, 5)
    } else {
        area.height.into()
    };
    let spare = usize::from(area.height).saturating_sub(pane_wants.min(if area.height >= 24 {
        16
    } else {
        usize::MAX
    }));
    let chart_height = spare
        .min((usize::from(area.height) / 3).min(9))
        .max(spare.min(3));
    if chart_height >= 2 {
        charts::draw(buffer, take_rows(&mut area, chart_height), app);
    }
    panes(buffer, area, app, snapshot);
}

fn device_table(buffer: &mut Buffer, area: &mut Rect, app: &App, snapshot: &Snapshot) {
    let lines = devices::live_grid(snapshot, area.width >= WIDE).lines(area.width.into());
    let count = snapshot.devices.len();
    let (titles, rows, totals) = (&lines[..1], &lines[1..=count], &lines[count + 1..]);
    let room = usize::from(area.height)
        .saturating_sub(titles.len() + totals.len() + SMALLEST_PANE)
        .max(1);
    let shown = window(count, app.device_row(), room);
    let table = take_rows(area, titles.len() + shown.len() + totals.len());
    put(
        buffer,
        table,
        &[titles, &rows[shown.clone()], totals].concat(),
    );
    if shown.len() < count {
        put_rows(
            buffer,
            area,
            &[Line::toned(
                format_args!(
                    "rows {} to {} of {count}; ↑↓ scroll",
                    shown.start + 1,
                    shown.end
                ),
                Tone::Dim,
            )],
        );
    }
    let id_width = snapshot
        .devices
        .iter()
        .map(|status| {
            status.device.id.to_string().len() + usize::from(status.device.parent.is_some())
        })
        .max();
    highlight(
        buffer,
        table,
        1 + app.device_row() - shown.start,
        id_width.unwrap_or(0),
    );
}

fn panes(buffer: &mut Buffer, mut area: Rect, app: &App, snapshot: &Snapshot) {
    let notes = notes::lines(&snapshot.notes, area.width.into());
    if app.pane == Pane::Notes {
        let lines = if snapshot.notes.is_empty() {
            vec![Line::plain("Nothing to report.")]
        } else {
            notes
        };
        return pane(buffer, area, "notes", &[], &lines, app.scroll);
    }
    // The first notes are always in sight.
    let notes_height = notes
        .len()
        .min(usize::from(area.height) / 4)
        .max(usize::from(!notes.is_empty() && area.height > 3));
    let above_notes = usize::from(area.height) - notes_height;
    let upper = take_rows(&mut area, above_notes);
    put(buffer, area, &notes);

    let show_detail = |buffer: &mut Buffer, area: Rect, scroll| {
        if let Some(status) = app.device() {
            pane(
                buffer,
                area,
                &format!("{} {}", status.device.id, status.device.name),
                &[],
                &detail::lines(status, area.width.into()),
                scroll,
            );
        }
    };
    match app.pane {
        Pane::Detail => show_detail(buffer, upper, app.scroll),
        _ if upper.width < WIDE => process_pane(buffer, upper, app, snapshot),
        _ => {
            let [left, right] = Layout::horizontal([Constraint::Fill(1), Constraint::Length(56)])
                .spacing(2)
                .areas(upper);
            process_pane(buffer, left, app, snapshot);
            show_detail(buffer, right, 0);
        }
    }
}

fn process_pane(buffer: &mut Buffer, area: Rect, app: &App, snapshot: &Snapshot) {
    if snapshot
        .devices
        .iter()
        .all(|status| status.processes.is_none())
    {
        let why = if app.is_cluster {
            "None reported. An agent sends them with `serve --processes`."
        } else {
            "They cannot be read here."
        };
        return pane(
            buffer,
            area,
            &format!("processes: {}", units::UNKNOWN),
            &[],
            &[Line::toned(why, Tone::Dim)],
            0,
        );
    }
    let rows = app.listed_processes();
    let title = format!(
        "{}{}",
        if rows.len() == 1 {
            "1 process".to_owned()
        } else {
            format!("{} processes", rows.len())
        },
        arrangement(&app.processes)
    );
    let lines = processes::grid(&rows).lines(area.width.into());
    pane(buffer, area, &title, &lines[..1], &lines[1..], app.scroll);
}

/// A rule, `titles` that stay, and `lines` from `scroll` on.
fn pane(
    buffer: &mut Buffer,
    area: Rect,
    title: &str,
    titles: &[Line],
    lines: &[Line],
    scroll: usize,
) {
    let room = usize::from(area.height).saturating_sub(1 + titles.len());
    let start = scroll.min(lines.len().saturating_sub(room));
    let more = if lines.len() > start + room {
        format!(" (PgDn: {} more)", lines.len() - start - room)
    } else {
        String::new()
    };
    put(
        buffer,
        area,
        &[
            &[rule(&format!("{title}{more}"), area.width)],
            titles,
            &lines[start..],
        ]
        .concat(),
    );
}
