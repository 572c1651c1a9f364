//! The diagnosis for people. Devices that fare alike share a row, so that it fits a screen.

use accelinfo::{DeviceId, Snapshot};

use super::diagnosis::{Checks, Diagnosis};
use crate::output::grid::{Column, Grid};
use crate::output::text::{Line, Tone};
use crate::output::{machine, notes, units};

pub fn lines(snapshot: &Snapshot, diagnosis: &Diagnosis, width: usize) -> Vec<Line> {
    let mut lines = machine::heading(snapshot, width);
    if !snapshot.devices.is_empty() {
        lines.push(Line::default());
        lines.extend(checks(snapshot, diagnosis).lines(width));
    }
    lines.extend(notes::section(&diagnosis.notes, width));
    lines.push(Line::default());
    lines.extend(verdict(snapshot, diagnosis, width));
    lines
}

fn checks(snapshot: &Snapshot, diagnosis: &Diagnosis) -> Grid {
    let mut groups: Vec<((&str, Checks), Vec<DeviceId>)> = Vec::new();
    for (status, examined) in snapshot.devices.iter().zip(&diagnosis.devices) {
        let key = (status.device.short_name(), examined.checks);
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, ids)) => ids.push(examined.id),
            None => groups.push((key, vec![examined.id])),
        }
    }
    let columns = [
        Column::left("DEVICE").shrinks_to(14),
        Column::left("NAME").shrinks_to(8),
    ];
    let mut grid = Grid::new(
        columns
            .into_iter()
            .chain(["DRIVER", "VERSIONS", "ACCESS", "MASK", "BUILD", "HEALTH"].map(Column::left)),
    );
    for ((name, checks), ids) in groups {
        let cell = |check: Option<bool>, failure, tone| match check {
            Some(true) => Line::toned("ok", Tone::Good),
            Some(false) => Line::toned(failure, tone),
            None => Line::toned(units::UNKNOWN, Tone::Dim),
        };
        grid.push([
            Line::plain(units::ids(&ids)),
            Line::plain(name),
            cell(checks.driver, "none", Tone::Bad),
            cell(checks.versions, "differ", Tone::Bad),
            cell(checks.access, "denied", Tone::Bad),
            cell(checks.mask, "hidden", Tone::Warn),
            checks
                .vendor
                .map_or_else(Line::default, |_| cell(checks.vendor, "other", Tone::Warn)),
            cell(checks.health, "failed", Tone::Bad),
        ]);
    }
    grid
}

fn verdict(snapshot: &Snapshot, diagnosis: &Diagnosis, width: usize) -> Vec<Line> {
    let installed = snapshot.leaves().count();
    let sentence = match diagnosis.visible.len() {
        0 if diagnosis.ok => {
            "No accelerator was found, so a process started here will see none.".to_owned()
        }
        0 => "A process started here will see no accelerator.".to_owned(),
        count => format!(
            "A process started here will see {count} of {}:",
            units::count(installed, "device")
        ),
    };
    let mut lines = Line::wrapped(
        &sentence,
        if diagnosis.ok { Tone::Good } else { Tone::Bad },
        "",
        "",
        width,
    );
    let device = |id| {
        snapshot
            .devices
            .iter()
            .map(|status| &status.device)
            .find(|device| device.id == id)
    };
    let seen: Vec<_> = diagnosis
        .visible
        .iter()
        .copied()
        .filter_map(device)
        .collect();
    for runtime in seen.chunk_by(|a, b| (a.vendor, a.kind) == (b.vendor, b.kind)) {
        let name = runtime[0].backend.map_or_else(
            || runtime[0].vendor.to_string(),
            |backend| backend.to_string(),
        );
        let ordinals: Vec<String> = runtime
            .iter()
            .enumerate()
            .map(|(ordinal, device)| format!("{ordinal}={}", device.id))
            .collect();
        lines.extend(Line::wrapped(
            &format!("{name}: {}", ordinals.join("  ")),
            Tone::Plain,
            "  ",
            "    ",
            width,
        ));
    }
    lines
}
