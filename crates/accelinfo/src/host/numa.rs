//! The machine's NUMA nodes.

use std::collections::BTreeMap;

use crate::system::Files;
use crate::text::cpu_list;

/// Each node's CPUs, by its number. The memory of a Grace's GPU makes nodes that have none.
pub(crate) fn nodes(files: &Files) -> BTreeMap<u32, Vec<u32>> {
    let mut nodes = BTreeMap::new();
    for (number, dir) in files.numbered("/sys/devices/system/node", "node", "") {
        let cpus = files
            .text(dir.join("cpulist"))
            .and_then(|list| cpu_list::parse(&list));
        nodes.insert(number, cpus.unwrap_or_default());
    }
    nodes
}
