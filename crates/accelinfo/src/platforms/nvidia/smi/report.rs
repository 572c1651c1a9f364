//! The indented reports of `nvidia-smi -q` and `-L`, which are the only ones to show MIG instances.

use crate::model::{MigInstance, PciAddress};
use crate::text;

pub(super) struct FullReport(pub String);

/// The lines under one heading.
#[derive(Clone, Copy)]
pub(super) struct Block<'a>(&'a str);

pub(super) struct ListedInstance<'a> {
    pub slot: u32,
    pub profile: &'a str,
    pub uuid: &'a str,
}

impl FullReport {
    fn gpu(&self, address: PciAddress) -> Option<&str> {
        self.0.split("\nGPU ").find(|section| {
            section
                .lines()
                .next()
                .is_some_and(|heading| heading.trim().parse() == Ok(address))
        })
    }

    pub fn instance(&self, address: PciAddress, slot: u32) -> Option<Block<'_>> {
        self.gpu(address)?
            .split("MIG Device")
            .skip(1)
            .map(Block)
            .find(|block| block.number("Index") == Some(slot))
    }

    /// Each process starts with the ids of the instance that it runs on.
    pub fn processes(&self, address: PciAddress) -> impl Iterator<Item = Block<'_>> {
        let listed = self
            .gpu(address)
            .and_then(|gpu| gpu.split_once("    Processes"))
            .map_or("", |(_, listed)| listed);
        listed
            .match_indices("GPU instance ID")
            .map(move |(start, _)| Block(&listed[start..]))
    }
}

impl<'a> Block<'a> {
    /// The key's capitals differ between sections.
    pub fn get(self, key: &str) -> Option<&'a str> {
        text::pairs(self.0, ':')
            .find(|(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value)
    }

    pub fn number(self, key: &str) -> Option<u32> {
        self.get(key)?.parse().ok()
    }

    pub fn memory(self, key: &str) -> Option<u64> {
        text::bytes(Self(self.0.split_once("FB Memory Usage")?.1).get(key)?)
    }

    pub fn mig_instance(self) -> Option<MigInstance> {
        Some(MigInstance {
            gpu_instance: self.number("GPU Instance ID")?,
            compute_instance: self.number("Compute Instance ID")?,
        })
    }
}

/// Reads the lines `MIG 3g.40gb Device 0: (UUID: MIG-...)` under the GPU with `board_uuid`.
pub(super) fn listed_instances<'a>(
    list: &'a str,
    board_uuid: &str,
) -> impl Iterator<Item = ListedInstance<'a>> {
    let below = list
        .lines()
        .skip_while(move |line| !line.contains(board_uuid))
        .skip(1);
    below
        .take_while(|line| line.starts_with(' '))
        .filter_map(
            |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["MIG", profile, "Device", slot, "(UUID:", uuid] => Some(ListedInstance {
                    slot: slot.strip_suffix(':')?.parse().ok()?,
                    profile,
                    uuid: uuid.strip_suffix(')')?,
                }),
                _ => None,
            },
        )
}
