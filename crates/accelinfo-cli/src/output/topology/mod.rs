//! The topology for people.

mod sentence;

use std::collections::BTreeMap;

use accelinfo::{DeviceId, LinkLabel, Locality, Survey, Topology};

use super::grid::{Column, Grid};
use super::text::{Line, Tone};
use super::{machine, notes, units};

const GAP: usize = 2;

pub fn page(survey: &Survey, topology: &Topology, width: usize) -> Vec<Line> {
    let mut lines = machine::heading(survey, width);
    lines.push(Line::default());
    if topology.devices.is_empty() {
        lines.push(machine::no_devices(survey));
    } else {
        let mut boards: Vec<DeviceId> = topology.devices.iter().map(|device| device.id).collect();
        boards.retain(|id| id.partition.is_none());
        if boards.len() > 1 {
            lines.extend(matrix(topology, &boards, width));
        }
        lines.extend(Line::wrapped(
            &sentence::of(topology, &boards),
            Tone::Strong,
            "",
            "",
            width,
        ));
        lines.extend(legend(topology, width));
        lines.push(Line::default());
        lines.extend(localities(topology, width));
    }
    lines.extend(notes::section(&topology.notes, width));
    lines
}

/// `NV12 to nvidia:1, SYS to nvidia:2-3`: the known links of a board, those of one label together.
pub fn links_of(topology: &Topology, board: DeviceId) -> Option<String> {
    let mut groups: Vec<(LinkLabel, Vec<DeviceId>)> = Vec::new();
    for link in &topology.links {
        let (Some(peer), Some(label)) = (link.peer_of(board), link.label) else {
            continue;
        };
        match groups.iter_mut().find(|(known, _)| *known == label) {
            Some((_, peers)) => peers.push(peer),
            None => groups.push((label, vec![peer])),
        }
    }
    groups.sort_by_key(|(label, _)| !label.is_linked());
    units::joined(
        groups
            .iter()
            .map(|(label, peers)| Some(format!("{label} to {}", units::ids(peers)))),
    )
}

/// `mlx5_0,mlx5_1 (PIX)`
pub fn nics_of(locality: &Locality) -> Option<String> {
    let names = locality.nics.as_ref()?.join(",");
    Some(match locality.nic_label {
        _ if names.is_empty() => "none".to_owned(),
        Some(label) => format!("{names} ({label})"),
        None => names,
    })
}

/// Columns that do not fit go on in another block, and each block ends with a blank line.
fn matrix(topology: &Topology, boards: &[DeviceId], width: usize) -> Vec<Line> {
    let mut labels = BTreeMap::new();
    for link in &topology.links {
        labels.insert((link.a, link.b), link.label);
    }
    let has_one_vendor = boards.iter().all(|id| id.vendor == boards[0].vendor);
    let title = |id: &DeviceId| {
        if has_one_vendor {
            id.index.to_string()
        } else {
            id.to_string()
        }
    };
    let longest = |texts: Vec<String>| texts.iter().map(String::len).max().unwrap_or(0);
    let side = longest(boards.iter().map(DeviceId::to_string).collect()).max("DEVICE".len());
    let longest_label = longest(
        labels
            .values()
            .map(|label| units::or_unknown(*label))
            .collect(),
    );
    let cell = GAP + longest(boards.iter().map(title).collect()).max(longest_label);

    let mut lines = Vec::new();
    for columns in boards.chunks((width.saturating_sub(side) / cell).max(1)) {
        let mut header = format!("{:side$}", "DEVICE");
        for column in columns {
            header += &format!("{:>cell$}", title(column));
        }
        lines.push(Line::toned(header, Tone::Dim));
        for row in boards {
            let mut line = Line::plain(format!("{row:side$}"));
            for column in columns {
                let (text, tone) = match labels.get(&(*row.min(column), *row.max(column))) {
                    _ if row == column => ("X".to_owned(), Tone::Dim),
                    Some(Some(label)) if label.is_linked() => (label.to_string(), Tone::Good),
                    Some(Some(label)) => (label.to_string(), Tone::Plain),
                    _ => (units::UNKNOWN.to_owned(), Tone::Dim),
                };
                line = line.and(format!("{text:>cell$}"), tone);
            }
            lines.push(line);
        }
        lines.push(Line::default());
    }
    lines
}

/// It explains only the labels that are there.
fn legend(topology: &Topology, width: usize) -> Vec<Line> {
    let between_boards = topology.links.iter().map(|link| link.label);
    let to_nics = topology.devices.iter().map(|device| device.nic_label);
    let mut meanings = Vec::new();
    for label in between_boards.chain(to_nics).flatten() {
        let meaning = match label {
            LinkLabel::NvLink(_) => "NV#: so many NVLinks",
            LinkLabel::Xgmi => "XGMI: AMD's own link",
            LinkLabel::Pix => "PIX: one PCIe switch",
            LinkLabel::Pxb => "PXB: several PCIe switches",
            LinkLabel::Phb => "PHB: through a CPU's host bridge",
            LinkLabel::Node => "NODE: through two host bridges",
            LinkLabel::Sys => "SYS: across NUMA nodes",
            _ => continue,
        };
        if !meanings.contains(&meaning) {
            meanings.push(meaning);
        }
    }
    if meanings.is_empty() {
        return Vec::new();
    }
    machine::flow(
        meanings
            .iter()
            .map(|meaning| Line::toned(meaning, Tone::Dim))
            .collect(),
        width,
    )
}

/// Boards that have the same things near them share a row.
fn localities(topology: &Topology, width: usize) -> Vec<Line> {
    let mut rows: Vec<(Locality, Vec<DeviceId>)> = Vec::new();
    for locality in topology
        .devices
        .iter()
        .filter(|locality| locality.id.partition.is_none())
    {
        let is_alike = |first: &Locality| {
            let mut renamed = locality.clone();
            renamed.id = first.id;
            renamed == *first
        };
        match rows.iter_mut().find(|(first, _)| is_alike(first)) {
            Some((_, ids)) => ids.push(locality.id),
            None => rows.push((locality.clone(), vec![locality.id])),
        }
    }
    let mut grid = Grid::new([
        Column::left("DEVICE").shrinks_to(14),
        Column::left("NUMA"),
        Column::left("NEAREST CPUS").shrinks_to(16),
        Column::left("NEAREST NICS").shrinks_to(16),
        Column::left("FABRIC CLIQUE").shrinks_to(14),
    ]);
    for (locality, ids) in rows {
        let fabric = locality
            .fabric
            .as_ref()
            .map(|fabric| format!("{} of {}", fabric.clique_id, fabric.cluster_uuid));
        grid.push([
            Line::plain(units::ids(&ids)),
            Line::plain(units::or_unknown(locality.numa_node)),
            Line::plain(units::or_unknown(
                locality.cpus.as_deref().map(units::ranges),
            )),
            Line::plain(units::or_unknown(nics_of(&locality))),
            fabric.map(Line::plain).unwrap_or_default(),
        ]);
    }
    grid.lines(width)
}
