//! Puts what the catalogs hold just now together, as the devices and notes of a report.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::catalog::Catalog;
use super::examine;
use super::owners::ProcessOwners;
use super::poll::Goal;
use super::read_result::{ReadResult, failed_note, gone_note, hung_note};

use super::timeouts::Timeouts;
use crate::discovery::{Roster, Source};
use crate::model::{Device, DeviceStatus, Note, NoteKind, State, Xid, XidCount};
use crate::system::Pass;

pub(super) struct Statuses {
    pub devices: Vec<DeviceStatus>,
    pub notes: Vec<Note>,
    pub rates_pending: bool,
}

pub(super) fn static_facts(
    catalogs: &[Arc<Catalog>],
    pass: &Pass,
    timeouts: Timeouts,
) -> (Vec<Device>, Vec<Note>) {
    let roster = roster(catalogs, pass, timeouts, Goal::StaticFacts);
    let mut notes = roster.notes;
    for (device, result) in roster.devices.iter().zip(roster.companions) {
        notes.extend(
            result
                .notes
                .into_iter()
                .map(|note| note.with_device(device.id)),
        );
    }
    (roster.devices, without_repeats(notes))
}

/// `time_left` is for finding out who the processes are.
pub(super) fn statuses(
    catalogs: &[Arc<Catalog>],
    pass: &Arc<Pass>,
    timeouts: Timeouts,
    time_left: Duration,
) -> Statuses {
    let roster = roster(catalogs, pass, timeouts, Goal::Readings);
    let mut results = roster.companions;
    if !pass.processes {
        for result in &mut results {
            result.holders = None;
        }
    }
    let owners = pass.kept::<ProcessOwners>();
    owners.learn(
        pass,
        results
            .iter()
            .flat_map(|result| result.holders.iter().flatten()),
        time_left,
    );

    let healths = examine::health_of_all(&roster.devices, &results);

    let mut statuses = Statuses {
        devices: Vec::new(),
        notes: roster.notes,
        rates_pending: false,
    };
    for ((device, result), health) in roster.devices.into_iter().zip(results).zip(healths) {
        statuses.rates_pending |= result.rates_pending;
        for note in result.notes {
            statuses.notes.push(note.with_device(device.id));
        }
        for holder in result.holders.iter().flatten() {
            if holder.process.memory_bytes > Some(0) && owners.is_gone(holder, pass) {
                statuses.notes.push(gone_note(&device, holder.process.pid));
            }
        }
        let age = result
            .taken
            .map(|taken| pass.now().saturating_duration_since(taken));
        let named = |holder| owners.named(holder, pass);
        statuses.devices.push(DeviceStatus {
            device,
            state: result.state,
            sample: result.sample,
            sample_age_seconds: age.map(|age| age.as_millis() as f64 / 1e3),
            processes: result
                .holders
                .map(|holders| holders.into_iter().map(named).collect()),
            health,
            leases: None,
            xids: result.signals.xids.as_deref().map(counts_of),
        });
    }
    statuses.notes = without_repeats(statuses.notes);
    statuses
}

fn counts_of(xids: &[Xid]) -> Vec<XidCount> {
    xids.iter()
        .map(|&Xid { code, count, .. }| XidCount { code, count })
        .collect()
}

/// Every device, with its result and its visibility in the environment as it is now.
fn roster(
    catalogs: &[Arc<Catalog>],
    pass: &Pass,
    timeouts: Timeouts,
    goal: Goal,
) -> Roster<ReadResult> {
    let mut roster = Roster::new();
    for catalog in catalogs {
        let inventory = catalog.latest();
        let listed = inventory
            .clone()
            .or_else(|| catalog.outline())
            .unwrap_or_default();
        let mut notes = listed.notes.clone();
        notes.extend(timeouts.note_on_driver(catalog, inventory.is_some()));
        let mut entries = Vec::new();
        for slot in &listed.slots {
            // Without readings, only a device that is not yet described has something to explain.
            let mut result = if goal == Goal::Readings || slot.instruments.sensor.is_none() {
                timeouts.result_of(slot, inventory.as_deref(), catalog)
            } else {
                ReadResult::unread(State::Unavailable, None, None)
            };
            if let Source::Platform(platform) = catalog.source
                && goal == Goal::Readings
            {
                result.signals.xids = (platform.xids)(pass, &slot.device, &mut notes);
            }
            entries.push((slot.device.clone(), result));
        }
        // A rig says of each device what it wants said.
        if !matches!(catalog.source, Source::Rig(_)) {
            share_the_boards_fate(&mut entries);
        }
        roster.add(entries, notes);
    }
    roster.apply_masks(&pass.env);
    roster
}

/// A partition has no sensors of its own, and can go on answering when its board has failed or hangs.
fn share_the_boards_fate(entries: &mut [(Device, ReadResult)]) {
    for family in entries.chunk_by_mut(|(a, _), (b, _)| a.id.board() == b.id.board()) {
        let [(_, board), partitions @ ..] = family else {
            continue;
        };
        let note = if board.state == State::Failed {
            failed_note("its board has failed")
        } else if board
            .notes
            .iter()
            .any(|note| note.kind == NoteKind::Timeout)
        {
            hung_note("its board does not answer")
        } else {
            continue;
        };
        for (_, partition) in partitions {
            *partition = ReadResult::unread(board.state, Some(note.clone()), board.taken);
        }
    }
}

fn without_repeats(mut notes: Vec<Note>) -> Vec<Note> {
    let mut seen = HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    notes
}
