//! A cluster: totals, the heat map, idle devices, use by user, and the node list.

use std::time::SystemTime;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::{arrangement, heat_map, highlight, put, put_rows, rule, take_rows, window};
use crate::output::text::{Line, Tone};
use crate::output::{cluster, units};
use crate::top::state::App;
use accelinfo::Summary;

pub fn draw(buffer: &mut Buffer, mut area: Rect, app: &App, now: SystemTime) {
    let (total, width, height) = (
        cluster::total(&app.members),
        area.width.into(),
        usize::from(area.height),
    );
    put_rows(
        buffer,
        &mut area,
        &cluster::heading(&app.members, &total, width),
    );
    for warning in app.warnings.iter().take(2) {
        put_rows(
            buffer,
            &mut area,
            &Line::wrapped(warning, Tone::Warn, "", "", width),
        );
    }
    // On a short screen the list matters most.
    if height >= 14 && !app.members.is_empty() {
        let map = heat_map::lines(&app.members, area.width, height / 6);
        put_rows(buffer, &mut area, &map);
        let rows = total
            .models
            .len()
            .max(total.users.len())
            .clamp(1, height / 6 + 1);
        models_and_users(buffer, take_rows(&mut area, rows + 2), app, &total);
    }
    node_list(buffer, area, app, now);
}

fn models_and_users(buffer: &mut Buffer, area: Rect, app: &App, total: &Summary) {
    let [left, right] = Layout::horizontal([
        Constraint::Fill(1),
        Constraint::Length(if area.width < 120 { 25 } else { 40 }),
    ])
    .spacing(2)
    .areas(area);
    let rows = usize::from(area.height).saturating_sub(2);
    let title = |name: &str, count: usize| {
        if count > rows {
            format!("{name} ({rows} of {count})")
        } else {
            name.to_owned()
        }
    };
    let models = cluster::model_grid(&app.members, total, rows).lines(left.width.into());
    put(
        buffer,
        left,
        &[
            vec![rule(&title("idle devices", total.models.len()), left.width)],
            models,
        ]
        .concat(),
    );
    let users = match total.users.is_empty() {
        true => Line::wrapped(
            "none reported: agents need `serve --processes`",
            Tone::Dim,
            "",
            "",
            right.width.into(),
        ),
        false => cluster::user_grid(total, rows).lines(right.width.into()),
    };
    put(
        buffer,
        right,
        &[
            vec![rule(&title("use by user", total.users.len()), right.width)],
            users,
        ]
        .concat(),
    );
}

fn node_list(buffer: &mut Buffer, mut area: Rect, app: &App, now: SystemTime) {
    let listed = app.listed_nodes();
    let title = rule(
        &format!(
            "{}{}",
            units::count(listed.len(), "node"),
            arrangement(&app.nodes)
        ),
        area.width,
    );
    put_rows(buffer, &mut area, &[title]);
    let selected = app.selected_row(&listed);
    let shown = window(
        listed.len(),
        selected,
        usize::from(area.height).saturating_sub(1),
    );
    put(
        buffer,
        area,
        &cluster::node_lines(&listed[shown.clone()], now, area.width.into()),
    );
    if shown.contains(&selected) {
        highlight(
            buffer,
            area,
            1 + selected - shown.start,
            listed[selected].node.address.chars().count(),
        );
    }
}
