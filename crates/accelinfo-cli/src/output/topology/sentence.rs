//! What a matrix of links comes to, in one sentence.

use accelinfo::{DeviceId, Link, Topology};

use crate::output::units;

pub fn of(topology: &Topology, boards: &[DeviceId]) -> String {
    let groups = topology.linked_groups();
    if boards.len() == 1 {
        return "There is one board, and so no link.".to_owned();
    }
    if groups.is_empty() {
        return without_links(topology).to_owned();
    }
    let has_one_vendor = boards.iter().all(|id| id.vendor == boards[0].vendor);
    let name = |ids: &[DeviceId]| {
        let indices: Vec<u32> = ids.iter().map(|id| id.index).collect();
        if has_one_vendor {
            units::ranges(&indices)
        } else {
            units::ids(ids)
        }
    };
    let names: Vec<String> = groups.iter().map(|group| name(group)).collect();
    let linked: Vec<&Link> = topology
        .links
        .iter()
        .filter(|link| link.is_linked())
        .collect();

    let mut sentence = match &names[..] {
        [earlier @ .., last] if !earlier.is_empty() => format!(
            "{} and {last} are {} fully linked groups",
            earlier.join(", "),
            in_words(names.len())
        ),
        _ => format!("{} are fully linked", names[0]),
    };
    if linked.iter().all(|link| link.switched == Some(true)) {
        sentence += " through switches";
    }
    let is_within_a_group = |link: &&Link| {
        groups
            .iter()
            .any(|group| group.contains(&link.a) && group.contains(&link.b))
    };
    if !linked.iter().all(is_within_a_group) {
        sentence += ", and some other pairs are linked too";
    }
    let mut alone = boards.to_vec();
    alone.retain(|board| linked.iter().all(|link| link.peer_of(*board).is_none()));
    if !alone.is_empty() {
        sentence += &format!("; no such link is known for {}", name(&alone));
    }
    sentence + "."
}

fn without_links(topology: &Topology) -> &'static str {
    if topology.links.iter().all(|link| link.label.is_none()) {
        "No NVLink or xGMI is known, nor how far apart the devices are on PCIe."
    } else if topology.notes.is_empty() && topology.links.iter().all(|link| link.label.is_some()) {
        "No NVLink or xGMI joins these devices."
    } else {
        "No NVLink or xGMI is known to join these devices."
    }
}

fn in_words(count: usize) -> String {
    match count {
        2 => "two".to_owned(),
        3 => "three".to_owned(),
        4 => "four".to_owned(),
        _ => count.to_string(),
    }
}
