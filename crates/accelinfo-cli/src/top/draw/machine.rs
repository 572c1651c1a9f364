//! One machine: devices, charts, and a pane of processes, details, notes or leases.

use std::time::SystemTime;

use accelinfo::{Note, Snapshot};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::paint::{arrangement, highlight, put, put_rows, put_rule, take_rows, window};
use super::{charts, detail, leases};
use crate::output::leases::Jobs;
use crate::output::text::{Line, Tone};
use crate::output::{cluster, devices, machine, notes, processes, units};
use crate::sources::Node;
use crate::top::state::{App, Pane};

/// From this width there is room for load bars, and for the details beside the processes.
const WIDE: u16 = 120;
const SIDE_DETAIL_WIDTH: u16 = 56;

/// A rule, titles and two rows.
const SMALLEST_PANE: usize = 4;

/// A rule, titles and five jobs.
const USUAL_LEASES: usize = 7;

/// A chart's height, its rule included. One that cannot have the least is left out.
const LEAST_CHART: usize = 2;
const USUAL_CHART: usize = 3;
const TALLEST_CHART: usize = 9;

pub fn draw(buffer: &mut Buffer, mut area: Rect, app: &App, now: SystemTime) {
    let width = usize::from(area.width);
    if app.is_cluster
        && let Some(node) = app.open_node()
    {
        put_rows(buffer, &mut area, &[node_heading(node, now)]);
    }
    let Some(snapshot) = app.snapshot() else {
        let waiting = if app.is_cluster {
            "No data. Esc goes back."
        } else {
            "Reading the devices…"
        };
        put(buffer, area, &[Line::toned(waiting, Tone::Dim)]);
        return;
    };
    put_rows(buffer, &mut area, &machine::heading(snapshot, width));
    if snapshot.devices.is_empty() {
        let mut lines = vec![Line::default(), machine::no_devices(snapshot)];
        lines.extend(notes::section(&snapshot.notes, width));
        put(buffer, area, &lines);
        return;
    }
    device_table(buffer, &mut area, app, snapshot);
    let queue_length = app.open_node().map_or(0, |node| node.queue_length);
    if app.pane == Pane::Processes {
        let most_rows = lease_height(area.height.into());
        leases::draw(buffer, &mut area, snapshot, queue_length, most_rows);
    }
    let chart_height = chart_height(app, area.height.into());
    if chart_height >= LEAST_CHART {
        charts::draw(buffer, take_rows(&mut area, chart_height), app);
    }
    match app.pane {
        Pane::Notes => notes_pane(buffer, area, app, snapshot),
        Pane::Leases => lease_pane(buffer, area, app, snapshot, queue_length),
        Pane::Detail => {
            // The details begin with the device's own findings.
            first_notes(buffer, &mut area, &snapshot.notes);
            detail_pane(buffer, area, app, app.scroll);
        }
        Pane::Processes => {
            first_notes(buffer, &mut area, &notes::with_findings(snapshot));
            processes_and_detail(buffer, area, app, snapshot);
        }
    }
}

fn node_heading(node: &Node, now: SystemTime) -> Line {
    let address = Line::toned(&node.address, Tone::Accent).and_spaces(2);
    if node.is_up() {
        address
    } else {
        address.then(cluster::absence(node, now))
    }
}

/// Takes its rows off the top of `area`. Devices scroll if they would leave no room for a pane.
fn device_table(buffer: &mut Buffer, area: &mut Rect, app: &App, snapshot: &Snapshot) {
    let count = snapshot.devices.len();
    let lines = devices::live_grid(snapshot, area.width >= WIDE).lines(area.width.into());
    let (titles, rest) = lines.split_at(1);
    let (rows, totals) = rest.split_at(count);

    let reserved = titles.len() + totals.len() + SMALLEST_PANE;
    let room = usize::from(area.height).saturating_sub(reserved).max(1);
    let selected = app.device_row();
    let shown = window(count, selected, room);

    let table = [titles, &rows[shown.clone()], totals].concat();
    let table_area = take_rows(area, table.len());
    put(buffer, table_area, &table);
    let selected_line = titles.len() + selected - shown.start;
    highlight(buffer, table_area, selected_line, id_width(snapshot));

    if shown.len() < count {
        let first = shown.start + 1;
        let hint = format!("rows {first} to {} of {count}; ↑↓ scroll", shown.end);
        put_rows(buffer, area, &[Line::toned(hint, Tone::Dim)]);
    }
}

/// The width of the widest id. A partition's is indented by one.
fn id_width(snapshot: &Snapshot) -> usize {
    let mut widest = 0;
    for status in &snapshot.devices {
        let indent = usize::from(status.device.parent.is_some());
        widest = widest.max(indent + status.device.id.to_string().len());
    }
    widest
}

/// How many of the `height` rows under the devices the leases may take. They come before the charts.
fn lease_height(height: usize) -> usize {
    let wanted = (height / 3).max(USUAL_LEASES);
    wanted.min(height.saturating_sub(SMALLEST_PANE))
}

/// How many of the `height` rows under the devices go to the charts: about a third, if the pane can
/// spare them.
fn chart_height(app: &App, height: usize) -> usize {
    let pane_height = match app.pane {
        // A rule, titles, and the first few processes.
        Pane::Processes => 2 + app.listed_processes().len().clamp(2, 5),
        // The other panes take all of a short screen.
        _ if height < 24 => height,
        _ => 16,
    };
    let spare = height.saturating_sub(pane_height);
    let wanted = (height / 3).clamp(USUAL_CHART, TALLEST_CHART);
    wanted.min(spare)
}

/// Keeps the first notes in sight, on up to a quarter of `area`, which it cuts off the bottom.
fn first_notes(buffer: &mut Buffer, area: &mut Rect, notes: &[Note]) {
    let lines = notes::lines(notes, area.width.into());
    let height = usize::from(area.height);
    let notes_height = lines.len().min(height / 4);
    let mut bottom = *area;
    *area = take_rows(&mut bottom, height - notes_height);
    put(buffer, bottom, &lines);
}

fn processes_and_detail(buffer: &mut Buffer, area: Rect, app: &App, snapshot: &Snapshot) {
    if area.width < WIDE {
        process_pane(buffer, area, app, snapshot);
    } else {
        let columns = [Constraint::Fill(1), Constraint::Length(SIDE_DETAIL_WIDTH)];
        let [left, right] = Layout::horizontal(columns).spacing(2).areas(area);
        process_pane(buffer, left, app, snapshot);
        detail_pane(buffer, right, app, 0);
    }
}

fn notes_pane(buffer: &mut Buffer, area: Rect, app: &App, snapshot: &Snapshot) {
    let notes = notes::with_findings(snapshot);
    let lines = if notes.is_empty() {
        vec![Line::plain("Nothing to report.")]
    } else {
        notes::lines(&notes, area.width.into())
    };
    pane(buffer, area, "notes", &[], &lines, app.scroll);
}

fn lease_pane(
    buffer: &mut Buffer,
    area: Rect,
    app: &App,
    snapshot: &Snapshot,
    queue_length: usize,
) {
    let jobs = Jobs::of(snapshot);
    let grid = jobs.grid(jobs.holders(), jobs.waiters());
    if grid.is_empty() {
        pane(
            buffer,
            area,
            "leases",
            &[],
            &[Line::plain("None reported.")],
            0,
        );
        return;
    }
    let lines = grid.lines(area.width.into());
    let (titles, lines) = lines.split_at(1);
    let title = leases::title(&jobs, queue_length);
    pane(buffer, area, &title, titles, lines, app.scroll);
}

fn detail_pane(buffer: &mut Buffer, area: Rect, app: &App, scroll: usize) {
    let (Some(status), Some(snapshot)) = (app.device(), app.snapshot()) else {
        return;
    };
    let title = format!("{} {}", status.device.id, status.device.name);
    let lines = detail::lines(status, snapshot, area.width.into());
    pane(buffer, area, &title, &[], &lines, scroll);
}

fn process_pane(buffer: &mut Buffer, area: Rect, app: &App, snapshot: &Snapshot) {
    let are_known = snapshot
        .devices
        .iter()
        .any(|status| status.processes.is_some());
    if !are_known {
        let title = format!("processes: {}", units::UNKNOWN);
        let why = if app.is_cluster {
            "None reported. An agent sends them with `serve --processes`."
        } else {
            "They cannot be read here."
        };
        pane(buffer, area, &title, &[], &[Line::toned(why, Tone::Dim)], 0);
        return;
    }
    let rows = app.listed_processes();
    let noun = if rows.len() == 1 {
        "process"
    } else {
        "processes"
    };
    let title = format!("{} {noun}{}", rows.len(), arrangement(&app.processes));
    let lines = processes::grid(&rows).lines(area.width.into());
    let (titles, lines) = lines.split_at(1);
    pane(buffer, area, &title, titles, lines, app.scroll);
}

/// A rule, `titles` that stay, and `lines` from `scroll` on.
fn pane(
    buffer: &mut Buffer,
    mut area: Rect,
    title: &str,
    titles: &[Line],
    lines: &[Line],
    scroll: usize,
) {
    let room = usize::from(area.height).saturating_sub(1 + titles.len());
    let last_start = lines.len().saturating_sub(room);
    let start = scroll.min(last_start);
    let title = match last_start - start {
        0 => title.to_owned(),
        below => format!("{title} (PgDn: {below} more)"),
    };
    put_rule(buffer, &mut area, &title);
    put_rows(buffer, &mut area, titles);
    put(buffer, area, &lines[start..]);
}
