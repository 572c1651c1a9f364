//! Dividing a model among devices, with a margin on each.

use std::cmp::Reverse;

use crate::model::{Device, DeviceId};

pub(super) const MIB: u64 = 1 << 20;
/// What llama.cpp leaves free on each device by default.
const LEAST_MARGIN: u64 = 1 << 30;
/// vLLM by default takes this much of each device, and leaves the rest.
const USABLE_PERCENT: u64 = 92;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Margin {
    With,
    Without,
}

impl Margin {
    /// What a device needs beside a part of the model.
    pub fn beside(self, part: u64) -> u64 {
        match self {
            Self::With => LEAST_MARGIN.max(part / USABLE_PERCENT * (100 - USABLE_PERCENT)),
            Self::Without => 0,
        }
    }

    /// The largest part that `room` holds. Requests are for whole MiB.
    pub fn part_in(self, room: u64) -> u64 {
        let room = room / MIB * MIB;
        match self {
            Self::With => room
                .saturating_sub(LEAST_MARGIN)
                .min(room / 100 * USABLE_PERCENT),
            Self::Without => room,
        }
    }

    /// The free memory to ask for, for a part.
    pub fn request_for(self, part: u64) -> u64 {
        (part + self.beside(part)).next_multiple_of(MIB)
    }
}

/// Devices that one job can use together, each with the largest part of a model that it holds.
#[derive(Clone, Default)]
pub(super) struct Group<'a>(pub Vec<(&'a Device, u64)>);

impl<'a> Group<'a> {
    /// Sorts devices into groups, with the roomiest first in each. A pool that several share counts once.
    pub fn all(rooms: impl Iterator<Item = (&'a Device, u64)>, margin: Margin) -> Vec<Self> {
        let mut rooms: Vec<_> = rooms.collect();
        rooms.sort_by_key(|&(_, room)| Reverse(room));
        let mut groups: Vec<Self> = Vec::new();
        for (device, room) in rooms {
            let member = (device, margin.part_in(room));
            match groups
                .iter_mut()
                .find(|group| group.0.iter().all(|(other, _)| can_join(device, other)))
            {
                Some(group) => group.0.push(member),
                None => groups.push(Self(vec![member])),
            }
        }
        groups
    }

    /// The fewest of one group's devices that hold `bytes`, or else the group that holds the most.
    pub fn nearest(groups: Vec<Self>, bytes: u64) -> Self {
        let fewest = groups.into_iter().map(|mut group| {
            while group.0.len() > 1 && group.capacity() - group.0[group.0.len() - 1].1 >= bytes {
                group.0.pop();
            }
            group
        });
        let best =
            fewest.min_by_key(|group| (bytes.saturating_sub(group.capacity()), group.0.len()));
        best.unwrap_or_default()
    }

    pub fn ids(&self) -> Vec<DeviceId> {
        self.0.iter().map(|(device, _)| device.id).collect()
    }

    pub fn capacity(&self) -> u64 {
        self.0
            .iter()
            .fold(0, |sum, &(_, part)| sum.saturating_add(part))
    }

    pub fn holds(&self, bytes: u64) -> bool {
        !self.0.is_empty() && self.capacity() >= bytes
    }

    pub fn is_even_for(&self, bytes: u64) -> bool {
        let count = self.0.len() as u64;
        self.capacity() == 0
            || self
                .0
                .iter()
                .all(|&(_, part)| part >= bytes.div_ceil(count))
    }

    /// Equal parts of `bytes` where every device has room for one, and otherwise parts by their room.
    pub fn parts(&self, bytes: u64) -> Vec<u64> {
        let (is_even, capacity) = (self.is_even_for(bytes), self.capacity());
        let part = |&(_, room): &(&Device, u64)| match is_even {
            true => bytes.div_ceil(self.0.len() as u64),
            false => scaled(bytes, room, capacity),
        };
        self.0.iter().map(part).collect()
    }

    /// What `run` must ask of each device: enough for the smallest part.
    pub fn request_for(&self, bytes: u64, margin: Margin) -> u64 {
        margin.request_for(self.parts(bytes).into_iter().min().unwrap_or(bytes))
    }
}

/// MIG instances cannot reach each other's memory, so no runtime splits a model over them.
fn can_join(one: &Device, other: &Device) -> bool {
    one.shares_runtime_with(other)
        && !one.shares_memory_with(other)
        && one.mig.is_none()
        && other.mig.is_none()
}

/// `bytes` times `part` over `whole`, rounded up.
pub(super) fn scaled(bytes: u64, part: u64, whole: u64) -> u64 {
    (u128::from(bytes) * u128::from(part)).div_ceil(whole.max(1).into()) as u64
}
