//! Tables about many machines, shared by `status` and `top`.

use std::cmp::Reverse;
use std::time::SystemTime;

use super::grid::{Cell, Column, Grid};
use super::text::{Line, Tone};
use super::{devices, machine, units};
use crate::sources::Node;
use accelinfo::Summary;

/// A node with its totals, which are worked out once an update.
pub struct Member {
    pub node: Node,
    pub summary: Summary,
}

impl From<Node> for Member {
    fn from(node: Node) -> Self {
        Self {
            summary: node
                .snapshot
                .as_deref()
                .map(Summary::of)
                .unwrap_or_default(),
            node,
        }
    }
}

pub fn total(members: &[Member]) -> Summary {
    members
        .iter()
        .fold(Summary::default(), |mut total, member| {
            total.add(&member.summary);
            total
        })
}

pub fn page(nodes: &[Node], width: usize) -> Vec<Line> {
    let members: Vec<Member> = nodes.iter().cloned().map(Member::from).collect();
    let total = total(&members);
    let tables = [
        (!members.is_empty()).then(|| {
            node_lines(
                &members.iter().collect::<Vec<_>>(),
                SystemTime::now(),
                width,
            )
        }),
        (!total.models.is_empty()).then(|| model_grid(&members, &total, usize::MAX).lines(width)),
        (!total.users.is_empty()).then(|| user_grid(&total, usize::MAX).lines(width)),
    ];
    let mut sections = vec![heading(&members, &total, width)];
    sections.extend(tables.into_iter().flatten());
    sections.join(&Line::default())
}

pub fn heading(members: &[Member], total: &Summary, width: usize) -> Vec<Line> {
    if members.is_empty() {
        return vec![Line::toned("no nodes", Tone::Strong)];
    }
    let up = members.iter().filter(|member| member.node.is_up()).count();
    let down = members
        .iter()
        .filter(|member| member.node.error.is_some())
        .count();
    let memory = total
        .memory
        .map(|fill| units::fill(Some(fill.used_bytes), Some(fill.total_bytes)));
    let parts = [
        Some(Line::toned(
            format_args!("{up}/{} nodes up", members.len()),
            Tone::Strong,
        )),
        total
            .simulated
            .then(|| Line::toned("SIMULATED", Tone::Warn)),
        (down > 0).then(|| Line::toned(format_args!("{down} down"), Tone::Bad)),
        Some(
            Line::plain(format_args!("{}, ", units::count(total.devices, "device")))
                .and(format_args!("{} idle", total.idle), Tone::Good),
        ),
        (total.unwell > 0).then(|| Line::toned(format_args!("{} unwell", total.unwell), Tone::Bad)),
        Some(Line::plain(format_args!(
            "load {}",
            units::percent(total.load_percent())
        ))),
        Some(Line::plain(format_args!(
            "memory {}",
            units::or_unknown(memory)
        ))),
        Some(Line::plain(format_args!(
            "power {}",
            units::power(total.power_watts, None)
        ))),
    ];
    machine::flow(parts.into_iter().flatten().collect(), width)
}

/// The titles, then a line for each node. One that is down has its reason in place of figures.
pub fn node_lines(members: &[&Member], now: SystemTime, width: usize) -> Vec<Line> {
    let mut grid = Grid::new([
        Column::left("NODE").shrinks_to(21),
        Column::left("HOST").optional(),
        Column::left("DEVICES").shrinks_to(8),
        Column::right("IDLE"),
        Column::right("MEMORY"),
        Column::right("LOAD"),
        Column::right("TEMP"),
        Column::right("POWER").optional(),
    ]);
    for Member { node, summary } in members {
        let address = Line::toned(
            &node.address,
            if node.error.is_some() {
                Tone::Bad
            } else {
                Tone::Accent
            },
        );
        let Some(snapshot) = &node.snapshot else {
            grid.push([address]);
            continue;
        };

        let unwell = if summary.unwell > 0 {
            format!("{} unwell, ", summary.unwell)
        } else {
            String::new()
        };
        grid.push([
            Cell::from(address),
            snapshot
                .host
                .name
                .as_ref()
                .filter(|name| !node.address.starts_with(*name))
                .map(Line::plain)
                .unwrap_or_default()
                .into(),
            Line::toned(unwell, Tone::Bad)
                .and(equipment(summary), Tone::Plain)
                .into(),
            Line::toned(
                summary.idle,
                if summary.idle > 0 {
                    Tone::Good
                } else {
                    Tone::Plain
                },
            )
            .into(),
            devices::fill_cell(summary.memory),
            Line::plain(units::percent(summary.load_percent())).into(),
            units::temperature(summary.hottest_celsius).into(),
            Line::plain(units::power(summary.power_watts, None)).into(),
        ]);
    }
    let mut lines = grid.lines(width);
    let absent: Vec<_> = lines
        .iter_mut()
        .skip(1)
        .zip(members)
        .filter(|(_, member)| !member.node.is_up())
        .collect();
    let address_width = absent
        .iter()
        .map(|(line, _)| line.width())
        .max()
        .unwrap_or(0);
    for (line, member) in absent {
        // The reason is never cut: it is what the reader came for.
        let padding = " ".repeat(address_width - line.width() + 2);
        *line = std::mem::take(line)
            .and(padding, Tone::Plain)
            .then(absence(&member.node, now));
    }
    lines
}

/// `8× H100`, or a count where there are several models.
fn equipment(summary: &Summary) -> String {
    match summary.models.keys().collect::<Vec<_>>()[..] {
        [] => "none".to_owned(),
        [model] => format!("{}× {model}", summary.devices),
        ref models => format!("{}, in {} models", summary.devices, models.len()),
    }
}

pub fn absence(node: &Node, now: SystemTime) -> Line {
    let Some(error) = &node.error else {
        return Line::toned("connecting", Tone::Dim);
    };
    let seen = node.last_seen.map(|seen| {
        format!(
            ", last seen {} ago",
            units::age(now.duration_since(seen).unwrap_or_default())
        )
    });
    Line::toned(
        format_args!("down{}: ", seen.unwrap_or_default()),
        Tone::Bad,
    )
    .and(error, Tone::Plain)
}

/// For each model, how many are idle and which nodes have most of those.
pub fn model_grid(members: &[Member], total: &Summary, most_rows: usize) -> Grid {
    const MOST_PLACES: usize = 4;
    let rows_each = (most_rows / total.models.len().max(1)).clamp(1, MOST_PLACES);
    let mut grid = Grid::new([
        Column::left("MODEL").shrinks_to(14),
        Column::right("IDLE"),
        Column::left("MOST IDLE ON").shrinks_to(21),
    ]);
    let mut models: Vec<_> = total.models.iter().collect();
    models.sort_by_key(|(_, count)| Reverse((count.idle, count.devices)));
    for (model, count) in models.into_iter().take(most_rows) {
        let idle_on = members.iter().filter_map(|member| {
            Some((member.summary.models.get(model)?.idle, &member.node.address))
        });
        let mut places: Vec<_> = idle_on.filter(|(idle, _)| *idle > 0).collect();
        places.sort_by_key(|(idle, _)| Reverse(*idle));
        let mut places = places
            .iter()
            .map(|(idle, address)| Line::plain(format_args!("{idle} on {address}")));
        grid.push([
            Line::plain(model),
            Line::toned(count.idle, Tone::Good)
                .and(format_args!("/{}", count.devices), Tone::Plain),
            places.next().unwrap_or_default(),
        ]);
        places
            .take(rows_each - 1)
            .for_each(|place| grid.push([Line::default(), Line::default(), place]));
    }
    grid
}

pub fn user_grid(total: &Summary, most_rows: usize) -> Grid {
    let mut grid = Grid::new([
        Column::left("USER").shrinks_to(6),
        Column::right("DEVICES"),
        Column::right("MEMORY"),
    ]);
    let mut users: Vec<_> = total.users.iter().collect();
    users.sort_by_key(|(_, used)| Reverse((used.devices, used.memory_bytes)));
    for (user, used) in users.into_iter().take(most_rows) {
        grid.push([
            Line::plain(user),
            Line::plain(used.devices),
            Line::plain(units::size(used.memory_bytes)),
        ]);
    }
    grid
}
