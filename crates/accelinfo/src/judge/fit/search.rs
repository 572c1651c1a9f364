//! Finding the fewest devices that hold a model, by asking as `pick` does.

use super::answer::FitRequest;
use super::split::{Group, MIB, Margin};
use crate::judge::placement::{Placement, Refusal, Rejection, RejectionKind, Request};
use crate::model::{Device, Kind, Note, Snapshot};

/// Chooses devices as `pick` would now.
pub(crate) type Place<'a> = &'a dyn Fn(&Request) -> Result<Placement, Refusal>;

/// The devices that a job could have, now or once others' work ends.
pub(super) struct Search<'a> {
    request: &'a FitRequest,
    place: Place<'a>,
    pub rooms: Vec<Room<'a>>,
    /// What stands against each device for a job of any size.
    pub rejections: Vec<Rejection>,
}

pub(super) struct Room<'a> {
    pub device: &'a Device,
    pub available_bytes: Option<u64>,
    /// What would be free with nothing else on it.
    pub idle_bytes: Option<u64>,
    /// Whether other work or a lease keeps a job off it.
    pub is_taken: bool,
}

/// Devices that `run` would take now, and what it must ask of each.
pub(super) struct Choice<'a> {
    pub group: Group<'a>,
    pub memory_bytes: u64,
    pub notes: Vec<Note>,
}

impl<'a> Search<'a> {
    pub fn new(snapshot: &'a Snapshot, request: &'a FitRequest, place: Place<'a>) -> Self {
        use RejectionKind::{Busy, Held, Leased, Queued, TooFew, Unreadable};

        let mut search = Self {
            request,
            place,
            rooms: Vec::new(),
            rejections: Vec::new(),
        };
        // A request for too many devices is told what stands against each.
        let Err(refusal) = search.ask(snapshot.devices.len() + 1, None) else {
            return search;
        };
        for status in snapshot.leaves() {
            let id = status.device.id;
            let Some(memory) = refusal.memory.0.iter().find(|memory| memory.device == id) else {
                continue;
            };
            let rejection = refusal
                .rejections
                .iter()
                .find(|rejection| rejection.device == id);
            let (available_bytes, is_taken) = match rejection.map(|rejection| rejection.kind) {
                Some(TooFew) => (memory.available_bytes, false),
                Some(Unreadable) => (None, false),
                Some(Busy | Held | Leased | Queued) => (memory.available_bytes, true),
                _ => continue,
            };
            let idle_bytes = memory.most_ever_free.or(available_bytes);
            search.rooms.push(Room {
                device: &status.device,
                available_bytes,
                idle_bytes,
                is_taken,
            });
        }
        // A laptop's NPU tells no size, and must not leave the answer for its GPU in doubt.
        if search
            .rooms
            .iter()
            .any(|room| room.device.kind == Kind::Gpu)
        {
            search
                .rooms
                .retain(|room| room.device.kind == Kind::Gpu || room.idle_bytes.is_some());
        }
        search.rejections = refusal.rejections;
        search
    }

    pub fn ask(&self, count: usize, memory_bytes: Option<u64>) -> Result<Placement, Refusal> {
        (self.place)(
            &Request::new(count)
                .memory(memory_bytes)
                .vendor(self.request.vendor)
                .busy(self.request.busy),
        )
    }

    /// The groups of those devices for which `bytes` gives a size.
    pub fn groups(&self, margin: Margin, bytes: impl Fn(&Room) -> Option<u64>) -> Vec<Group<'a>> {
        Group::all(
            self.rooms
                .iter()
                .filter_map(|room| Some((room.device, bytes(room)?))),
            margin,
        )
    }

    /// Whether a device that does not tell its free memory could make the difference.
    pub fn may_hold_unseen(&self, bytes: u64) -> bool {
        let is_unread = |room: &Room| !room.is_taken && room.available_bytes.is_none();
        let at_best = |room: &Room| {
            room.available_bytes
                .or(room.idle_bytes)
                .filter(|_| !room.is_taken)
        };
        self.rooms.iter().any(is_unread)
            && self
                .groups(Margin::Without, at_best)
                .iter()
                .any(|group| group.holds(bytes))
    }

    /// The start of the command that takes `group`.
    pub fn command(&self, group: &Group, memory_bytes: u64, must_wait: bool) -> Vec<String> {
        let wait = if must_wait { "--wait" } else { "" };
        let mut line = format!(
            "accelinfo run {wait} --count {} --memory {}M",
            group.0.len(),
            memory_bytes / MIB
        );
        if let Some((first, _)) = group.0.first()
            && (self.request.vendor.is_some()
                || self
                    .rooms
                    .iter()
                    .any(|room| room.device.vendor != first.vendor))
        {
            line += &format!(" --vendor {}", first.vendor);
        }
        if self.request.busy {
            line += " --busy";
        }
        line.split_whitespace()
            .chain(["--"])
            .map(str::to_owned)
            .collect()
    }

    pub fn fewest(&self, bytes: u64, margin: Margin) -> Option<Choice<'a>> {
        let mut groups = self.groups(margin, |room| {
            room.available_bytes.filter(|_| !room.is_taken)
        });
        groups.retain(|group| group.holds(bytes));
        let most = groups.iter().map(|group| group.0.len()).max()?;
        for count in Group::nearest(groups, bytes).0.len()..=most {
            let attempt = |memory_bytes| self.attempt(count, memory_bytes, bytes, margin);
            // For unequal parts, first see which devices `pick` prefers, and then that it keeps to them.
            let uneven = || {
                attempt(
                    attempt(margin.request_for(MIB))?
                        .group
                        .request_for(bytes, margin),
                )
            };
            if let Some(choice) =
                attempt(margin.request_for(bytes.div_ceil(count as u64))).or_else(uneven)
            {
                return Some(choice);
            }
        }
        None
    }

    fn attempt(
        &self,
        count: usize,
        memory_bytes: u64,
        bytes: u64,
        margin: Margin,
    ) -> Option<Choice<'a>> {
        let placement = self.ask(count, Some(memory_bytes)).ok()?;
        let is_chosen = |room: &Room| placement.devices.contains(&room.device.id);
        let mut groups = self.groups(margin, |room| {
            room.available_bytes.filter(|_| is_chosen(room))
        });
        let mut group = groups
            .pop()
            .filter(|group| group.0.len() == count && group.holds(bytes))?;
        group
            .0
            .sort_by_key(|(device, _)| placement.devices.iter().position(|id| *id == device.id));
        Some(Choice {
            group,
            memory_bytes,
            notes: placement.notes,
        })
    }
}
