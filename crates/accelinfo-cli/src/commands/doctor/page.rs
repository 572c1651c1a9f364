//! The diagnosis for people. Devices that fare alike share a row, so that it fits a screen.

use accelinfo::{Checks, Device, DeviceId, Diagnosis, NoteKind, Snapshot};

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

/// Devices of one model whose checks came out alike.
struct Row<'a> {
    name: &'a str,
    checks: Checks,
    ids: Vec<DeviceId>,
}

fn checks(snapshot: &Snapshot, diagnosis: &Diagnosis) -> Grid {
    let mut rows: Vec<Row> = Vec::new();
    for (status, examined) in snapshot.devices.iter().zip(&diagnosis.devices) {
        let name = status.device.short_name();
        match rows
            .iter_mut()
            .find(|row| row.name == name && row.checks == examined.checks)
        {
            Some(row) => row.ids.push(examined.id),
            None => rows.push(Row {
                name,
                checks: examined.checks,
                ids: vec![examined.id],
            }),
        }
    }
    let mut columns = vec![
        Column::left("DEVICE").shrinks_to(14),
        Column::left("NAME").shrinks_to(8),
    ];
    columns.extend(["DRIVER", "VERSIONS", "ACCESS", "MASK", "BUILD", "HEALTH"].map(Column::left));
    let mut grid = Grid::new(columns);
    for Row { name, checks, ids } in rows {
        // An empty column is left out, as this one is when no vendor was named.
        let build = match checks.vendor {
            Some(_) => cell(checks.vendor, "other", Tone::Warn),
            None => Line::default(),
        };
        grid.push([
            Line::plain(units::ids(&ids)),
            Line::plain(name),
            cell(checks.driver, "none", Tone::Bad),
            cell(checks.versions, "differ", Tone::Bad),
            cell(checks.access, "denied", Tone::Bad),
            cell(checks.mask, "hidden", Tone::Warn),
            build,
            cell(checks.health, "failed", Tone::Bad),
        ]);
    }
    grid
}

fn cell(check: Option<bool>, failure: &str, tone: Tone) -> Line {
    match check {
        Some(true) => Line::toned("ok", Tone::Good),
        Some(false) => Line::toned(failure, tone),
        None => Line::toned(units::UNKNOWN, Tone::Dim),
    }
}

fn verdict(snapshot: &Snapshot, diagnosis: &Diagnosis, width: usize) -> Vec<Line> {
    let is_starting = diagnosis
        .notes
        .iter()
        .any(|note| note.kind == NoteKind::Starting);
    if is_starting && !diagnosis.ok {
        let sentence = "The driver is still starting, so it is too early to say. \
                        Without --timeout, doctor waits.";
        return Line::wrapped(sentence, Tone::Warn, "", "", width);
    }

    let installed = units::count(snapshot.leaves().count(), "device");
    let sentence = match diagnosis.visible.len() {
        0 if diagnosis.ok => {
            "No accelerator was found, so a process started here will see none.".to_owned()
        }
        0 => "A process started here will see no accelerator.".to_owned(),
        count => format!("A process started here will see {count} of {installed}:"),
    };
    let tone = if diagnosis.ok { Tone::Good } else { Tone::Bad };
    let mut lines = Line::wrapped(&sentence, tone, "", "", width);

    let mut seen: Vec<&Device> = Vec::new();
    for id in &diagnosis.visible {
        let status = snapshot
            .devices
            .iter()
            .find(|status| status.device.id == *id);
        seen.extend(status.map(|status| &status.device));
    }
    for devices in seen.chunk_by(|a, b| a.shares_runtime_with(b)) {
        lines.extend(Line::wrapped(
            &ordinals(devices),
            Tone::Plain,
            "  ",
            "    ",
            width,
        ));
    }
    lines
}

/// `cuda: 0=nvidia:3  1=nvidia:1`, for the devices of one runtime.
fn ordinals(devices: &[&Device]) -> String {
    let runtime = match devices[0].backend {
        Some(backend) => backend.to_string(),
        None => devices[0].vendor.to_string(),
    };
    let mut pairs = Vec::new();
    for (ordinal, device) in devices.iter().enumerate() {
        pairs.push(format!("{ordinal}={}", device.id));
    }
    format!("{runtime}: {}", pairs.join("  "))
}
