//! The topologies of the presets.

use super::Member;
use crate::model::{Device, Link, LinkLabel, Locality, Topology};

pub(super) fn of(preset: &str, members: &[Member]) -> Topology {
    let mut topology = Topology::default();
    for (position, member) in members.iter().enumerate() {
        let device = &member.status.device;
        topology.devices.push(match preset {
            "dgx-h100" | "sick" => Locality {
                nics: Some(vec![format!("mlx5_{position}")]),
                nic_label: Some(LinkLabel::Pxb),
                ..on_a_socket(device, 56)
            },
            "a100-bridged" => on_a_socket(device, 52),
            _ => Locality::unknown(device.id),
        });
        for other in &members[position + 1..] {
            topology.links.extend(match preset {
                "dgx-h100" | "sick" => Some(switched(member, other)),
                "a100-bridged" => Some(bridged(device, &other.status.device)),
                _ => None,
            });
        }
    }
    topology
}

/// One of two sockets. Linux numbers each core's second thread after all the first ones.
fn on_a_socket(device: &Device, cores: u32) -> Locality {
    let is_near = |cpu: &u32| Some(cpu / cores % 2) == device.numa_node;
    Locality {
        cpus: Some((0..4 * cores).filter(is_near).collect()),
        nics: Some(Vec::new()),
        ..Locality::unknown(device.id)
    }
}

fn switched(one: &Member, other: &Member) -> Link {
    let links_up = |member: &Member| {
        let sample = member.status.sample.as_ref();
        sample.and_then(|sample| sample.nvlinks_up).unwrap_or(18)
    };
    let label = LinkLabel::NvLink(links_up(one).min(links_up(other)));
    Link {
        switched: Some(true),
        ..Link::new(one.status.device.id, other.status.device.id, Some(label))
    }
}

fn bridged(one: &Device, other: &Device) -> Link {
    if one.numa_node != other.numa_node {
        return Link::new(one.id, other.id, Some(LinkLabel::Sys));
    }
    Link {
        switched: Some(false),
        ..Link::new(one.id, other.id, Some(LinkLabel::NvLink(12)))
    }
}
