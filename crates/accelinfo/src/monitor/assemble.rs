//! Puts what the catalogs hold just now together, as the devices and notes of a report.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::catalog::Catalog;
use super::outcome::{Outcome, failed_note};
use super::people::People;
use super::slot::Slot;
use super::verdict::Patience;
use crate::discovery::{Roster, Source};
use crate::model::{Device, DeviceStatus, Note, State};
use crate::system::Pass;

pub(super) struct Statuses {
    pub devices: Vec<DeviceStatus>,
    pub notes: Vec<Note>,
    pub rates_pending: bool,
}

pub(super) fn static_facts(
    catalogs: &[Arc<Catalog>],
    pass: &Pass,
    patience: Patience,
) -> (Vec<Device>, Vec<Note>) {
    // Only a device that is not yet described has something to explain here.
    let roster = roster(catalogs, pass, patience, |slot| {
        slot.instruments.sensor.is_none()
    });
    let mut notes = roster.notes;
    for (device, outcome) in roster.devices.iter().zip(roster.companions) {
        notes.extend(
            outcome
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
    patience: Patience,
    time_left: Duration,
) -> Statuses {
    let roster = roster(catalogs, pass, patience, |_| true);
    let mut outcomes = roster.companions;
    if !pass.processes {
        for outcome in &mut outcomes {
            outcome.holders = None;
        }
    }
    let people = pass.kept::<People>();
    people.learn(
        pass,
        outcomes
            .iter()
            .flat_map(|outcome| outcome.holders.iter().flatten()),
        time_left,
    );

    let mut statuses = Statuses {
        devices: Vec::new(),
        notes: roster.notes,
        rates_pending: false,
    };
    for (device, outcome) in roster.devices.into_iter().zip(outcomes) {
        statuses.rates_pending |= outcome.rates_pending;
        for note in outcome.notes {
            statuses.notes.push(note.with_device(device.id));
        }
        let age = outcome
            .taken
            .map(|taken| pass.now().saturating_duration_since(taken));
        let named = |holder| people.named(holder, pass);
        statuses.devices.push(DeviceStatus {
            device,
            state: outcome.state,
            sample: outcome.sample,
            sample_age_seconds: age.map(|age| age.as_millis() as f64 / 1e3),
            processes: outcome
                .holders
                .map(|holders| holders.into_iter().map(named).collect()),
        });
    }
    statuses.notes = without_repeats(statuses.notes);
    statuses
}

/// Every device, with the outcome of each that is `wanted`, and its visibility in the environment as it is now.
fn roster(
    catalogs: &[Arc<Catalog>],
    pass: &Pass,
    patience: Patience,
    wanted: impl Fn(&Slot) -> bool,
) -> Roster<Outcome> {
    let mut roster = Roster::new();
    for catalog in catalogs {
        let inventory = catalog.latest();
        let listed = inventory
            .clone()
            .or_else(|| catalog.outline())
            .unwrap_or_default();
        let mut notes = listed.notes.clone();
        if inventory.is_none() {
            notes.push(patience.note_on_driver(catalog));
        }
        let mut entries = Vec::new();
        let mut failed_board = None;
        for slot in &listed.slots {
            let mut outcome = if wanted(slot) {
                patience.outcome_of(slot, inventory.as_deref(), catalog)
            } else {
                Outcome::unread(State::Unavailable, None, None)
            };
            if slot.device.parent.is_some() && slot.device.parent == failed_board {
                outcome = slot.unread(State::Failed, failed_note("its board has failed"));
            } else if outcome.state == State::Failed && !matches!(catalog.source, Source::Rig(_)) {
                failed_board = Some(slot.device.id);
            }
            entries.push((slot.device.clone(), outcome));
        }
        roster.add(entries, notes);
    }
    roster.apply_masks(&pass.env);
    roster
}

fn without_repeats(mut notes: Vec<Note>) -> Vec<Note> {
    let mut seen = HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    notes
}
