//! xGMI, from the links between KFD's nodes.

use super::kfd::{self, Node};
use crate::model::{Device, Link, LinkLabel, Locality, PciAddress, Topology};
use crate::system::{Files, Pass};

const PCIE: u64 = 2;
const XGMI: u64 = 11;
const WEIGHT_OF_A_HOP: u64 = 15;
/// KFD gives this many MB/s for each link, whatever its speed.
const BANDWIDTH_OF_A_LINK: u64 = 50_000;
const NO_PEER_DMA: u64 = 1 << 4;

/// A board, by the first of its nodes.
struct Member<'a> {
    board: &'a Device,
    node: &'a Node,
    /// The properties of each of its links.
    links: Vec<String>,
}

pub(super) fn read(pass: &Pass, boards: &[&Device]) -> Topology {
    let nodes = kfd::Topology::read(&pass.files).nodes;
    let mut members = Vec::new();
    for board in boards {
        if let Some(node) = nodes.iter().find(|node| is_on(node, board)) {
            members.push(Member {
                board,
                node,
                links: links_of(&pass.files, node),
            });
        }
    }
    // KFD puts a GPU whose node it does not know on the first, so one node for all tells nothing.
    let knows_numa = members.iter().any(|member| member.cpu_node() > Some(0));
    let mut topology = Topology::default();
    for (position, one) in members.iter().enumerate() {
        topology.devices.push(Locality {
            numa_node: one.cpu_node().filter(|_| knows_numa),
            ..Locality::unknown(one.board.id)
        });
        for other in &members[position + 1..] {
            topology
                .links
                .extend(xgmi_between(one, other).or(across_numa_nodes(one, other)));
        }
    }
    topology
}

impl Member<'_> {
    /// KFD numbers the NUMA nodes first, and then the GPUs.
    fn cpu_node(&self) -> Option<u32> {
        let to_cpu = self
            .links
            .iter()
            .find(|properties| kfd::property(properties, "type") == Some(PCIE))?;
        kfd::property(to_cpu, "node_to")?.try_into().ok()
    }
}

fn across_numa_nodes(one: &Member, other: &Member) -> Option<Link> {
    let are_apart = one.cpu_node()? != other.cpu_node()?;
    are_apart.then(|| Link::new(one.board.id, other.board.id, Some(LinkLabel::Sys)))
}

/// A partition's number is written where the PCI function's would be.
fn is_on(node: &Node, board: &Device) -> bool {
    let whole = PciAddress {
        function: 0,
        ..node.location
    };
    board.pci_address == Some(node.location) || board.pci_address == Some(whole)
}

fn links_of(files: &Files, node: &Node) -> Vec<String> {
    let mut links = Vec::new();
    for (_, dir) in files.numbered(node.dir().join("io_links"), "", "") {
        links.extend(files.text(dir.join("properties")));
    }
    links
}

fn xgmi_between(one: &Member, other: &Member) -> Option<Link> {
    let mut link = Link::new(one.board.id, other.board.id, Some(LinkLabel::Xgmi));
    if one.links.is_empty() {
        let is_one_hive = one.node.hive_id.is_some() && one.node.hive_id == other.node.hive_id;
        return is_one_hive.then_some(link);
    }
    let properties = one.links.iter().find(|properties| {
        kfd::property(properties, "node_to") == Some(other.node.number.into())
            && kfd::property(properties, "type") == Some(XGMI)
    })?;
    if kfd::property(properties, "flags").is_some_and(|flags| flags & NO_PEER_DMA != 0) {
        return None;
    }
    let multiple = |key, unit: u64| {
        let times = kfd::property(properties, key)? / unit;
        u32::try_from(times).ok().filter(|&times| times > 0)
    };
    link.hops = multiple("weight", WEIGHT_OF_A_HOP);
    link.count = multiple("max_bandwidth", BANDWIDTH_OF_A_LINK);
    Some(link)
}
