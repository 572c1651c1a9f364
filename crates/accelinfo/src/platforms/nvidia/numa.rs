//! GPU memory that the kernel counts as the host's RAM, as with Grace Hopper and POWER9.

use std::collections::BTreeSet;

use super::board::Board;
use super::procfs;
use crate::model::{Note, NoteKind};
use crate::system::Files;
use crate::text;

pub(super) fn note(files: &Files, boards: &[Board]) -> Option<Note> {
    let mut nodes = BTreeSet::new();
    for board in boards.iter().filter(|board| !board.asleep) {
        nodes.extend(
            board
                .address()
                .and_then(|address| procfs::online_numa_node(files, address)),
        );
    }
    let list: Vec<String> = nodes.iter().map(u32::to_string).collect();
    let place = match &list[..] {
        [] => return None,
        [only] => format!("NUMA node {only}"),
        _ => format!("NUMA nodes {}", list.join(", ")),
    };
    let message = match total_bytes(files, &nodes) {
        Some(bytes) => {
            let gibibytes = bytes as f64 / f64::from(1 << 30);
            format!(
                "the host's RAM includes {gibibytes:.0} GiB of GPU memory, which is online as {place}"
            )
        }
        None => format!("the host's RAM includes GPU memory, which is online as {place}"),
    };
    Some(Note::new(NoteKind::Info, message))
}

fn total_bytes(files: &Files, nodes: &BTreeSet<u32>) -> Option<u64> {
    let mut total: u64 = 0;
    for node in nodes {
        let meminfo = files.text(format!("/sys/devices/system/node/node{node}/meminfo"))?;
        let size = text::field(&meminfo, &format!("Node {node} MemTotal"), ':')?;
        total = total.checked_add(text::bytes(size)?)?;
    }
    Some(total)
}
