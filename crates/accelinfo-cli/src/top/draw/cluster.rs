//! A cluster: totals, the heat map, idle devices, use by user, and the node list.

use std::time::SystemTime;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::heat_map;
use super::paint::{arrangement, highlight, put, put_rows, put_rule, take_rows, window};
use crate::output::text::{Line, Tone};
use crate::output::{cluster, units};
use crate::top::state::App;
use accelinfo::Summary;

/// On a screen shorter than this, the node list has all the room under the totals.
const OVERVIEW_HEIGHT: usize = 14;
const MOST_WARNINGS: usize = 2;

/// A table's rule and titles.
const TABLE_HEAD_ROWS: usize = 2;

pub fn draw(buffer: &mut Buffer, mut area: Rect, app: &App, now: SystemTime) {
    let width = usize::from(area.width);
    let height = usize::from(area.height);
    let total = cluster::total(&app.members);
    let heading = cluster::heading(&app.members, &total, width);
    put_rows(buffer, &mut area, &heading);
    for warning in app.warnings.iter().take(MOST_WARNINGS) {
        let lines = Line::wrapped(warning, Tone::Warn, "", "", width);
        put_rows(buffer, &mut area, &lines);
    }
    if height >= OVERVIEW_HEIGHT && !app.members.is_empty() {
        // The map and the tables each get about a sixth of the screen.
        let share = height / 6;
        heat_map::draw(buffer, &mut area, &app.members, share);
        let longer_table = total.models.len().max(total.users.len());
        let rows = longer_table.clamp(1, share + 1);
        let tables = take_rows(&mut area, TABLE_HEAD_ROWS + rows);
        models_and_users(buffer, tables, app, &total);
    }
    node_list(buffer, area, app, now);
}

fn models_and_users(buffer: &mut Buffer, area: Rect, app: &App, total: &Summary) {
    let any_idle = total
        .users
        .values()
        .any(|used| used.idle_memory_bytes.is_some());
    let users_width = match area.width {
        120.. => 40,
        _ if any_idle => 35,
        _ => 25,
    };
    let columns = [Constraint::Fill(1), Constraint::Length(users_width)];
    let [mut left, mut right] = Layout::horizontal(columns).spacing(2).areas(area);
    let rows = usize::from(area.height).saturating_sub(TABLE_HEAD_ROWS);

    let title = table_title("idle devices", rows, total.models.len());
    put_rule(buffer, &mut left, &title);
    let models = cluster::model_grid(&app.members, total, rows);
    put(buffer, left, &models.lines(left.width.into()));

    let title = table_title("use by user", rows, total.users.len());
    put_rule(buffer, &mut right, &title);
    put(buffer, right, &user_lines(total, rows, right.width.into()));
}

fn table_title(name: &str, room: usize, count: usize) -> String {
    if count > room {
        format!("{name} ({room} of {count})")
    } else {
        name.to_owned()
    }
}

fn user_lines(total: &Summary, most_rows: usize, width: usize) -> Vec<Line> {
    if total.users.is_empty() {
        let why = "none reported: agents need `serve --processes`";
        return Line::wrapped(why, Tone::Dim, "", "", width);
    }
    cluster::user_grid(total, most_rows).lines(width)
}

fn node_list(buffer: &mut Buffer, mut area: Rect, app: &App, now: SystemTime) {
    let listed = app.listed_nodes();
    let title = units::count(listed.len(), "node") + &arrangement(&app.nodes);
    put_rule(buffer, &mut area, &title);

    let selected = app.selected_row(&listed);
    let room_under_titles = usize::from(area.height).saturating_sub(1);
    let shown = window(listed.len(), selected, room_under_titles);
    let with_versions = cluster::versions_differ(&app.members);
    let lines = cluster::node_lines(
        &listed[shown.clone()],
        with_versions,
        now,
        area.width.into(),
    );
    put(buffer, area, &lines);
    if shown.contains(&selected) {
        let address_width = listed[selected].node.address.chars().count();
        highlight(buffer, area, 1 + selected - shown.start, address_width);
    }
}
