//! Finding the fewest devices that hold a model, by asking as `pick` does.

use super::answer::FitRequest;
use super::split::{Group, MIB, Margin};
use crate::judge::placement::{Placement, Refusal, Rejection, RejectionKind, Request};
use crate::model::{Device, DeviceId, Kind, Note, Snapshot};

/// Chooses devices as `pick` would now, among all or among those listed.
pub(crate) type Place<'a> = &'a dyn Fn(&Request, Option<&[DeviceId]>) -> Result<Placement, Refusal>;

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

impl Room<'_> {
    /// What a job could have of it now.
    pub fn usable_bytes(&self) -> Option<u64> {
        self.available_bytes.filter(|_| !self.is_taken)
    }
}

/// Devices that hold the model now, and the command that takes them.
pub(super) struct Choice<'a> {
    pub group: Group<'a>,
    pub command: Vec<String>,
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
        let Err(refusal) = search.ask(snapshot.devices.len() + 1, None, None) else {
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

    pub fn ask(
        &self,
        count: usize,
        memory_bytes: Option<u64>,
        among: Option<&[DeviceId]>,
    ) -> Result<Placement, Refusal> {
        let request = Request::new(count)
            .memory(memory_bytes)
            .vendor(self.request.vendor)
            .busy(self.request.busy);
        (self.place)(&request, among)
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
        let roomiest = Group::nearest(self.groups(margin, |room| room.usable_bytes()), bytes);
        if !roomiest.holds(bytes) {
            return None;
        }
        let (count, memory_bytes) = (roomiest.0.len(), roomiest.request_for(bytes, margin));
        let attempt = |among: Option<&[DeviceId]>| {
            let placement = self.ask(count, Some(memory_bytes), among).ok()?;
            let chosen = |room: &Room| {
                room.usable_bytes()
                    .filter(|_| placement.devices.contains(&room.device.id))
            };
            let mut group = self
                .groups(margin, chosen)
                .pop()
                .filter(|group| group.0.len() == count)?;
            group.0.sort_by_key(|(device, _)| {
                placement.devices.iter().position(|id| *id == device.id)
            });
            let mut command = Vec::new();
            if among.is_some() && !placement.env.is_empty() {
                command.push("env".to_owned());
                command.extend(
                    placement
                        .env
                        .iter()
                        .map(|(name, value)| format!("{name}={value}")),
                );
            }
            command.extend(self.command(&group, memory_bytes, false));
            Some(Choice {
                group,
                command,
                notes: placement.notes,
            })
        };
        // `run` asks the same of each device, so for unequal parts a mask must keep it to the right ones.
        let by_pick = if roomiest.is_even_for(bytes) {
            attempt(None)
        } else {
            None
        };
        by_pick.or_else(|| attempt(Some(&roomiest.ids())))
    }
}
