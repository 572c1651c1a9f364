//! The pages of `list` and `status` for one machine.

use std::collections::BTreeMap;

use accelinfo::{Device, Host, Report, Snapshot, Survey};

use super::grid::Grid;
use super::text::{Line, Tone};
use super::{devices, notes, processes, units};

pub fn survey_page(survey: &Survey, width: usize) -> Vec<Line> {
    [
        heading(survey, width),
        device_section(survey, &devices::static_grid(survey), width),
        notes::section(&survey.notes, width),
    ]
    .concat()
}

pub fn snapshot_page(snapshot: &Snapshot, width: usize) -> Vec<Line> {
    let mut lines = [
        heading(snapshot, width),
        device_section(snapshot, &devices::live_grid(snapshot, false), width),
    ]
    .concat();
    let rows = processes::rows(snapshot);
    if !rows.is_empty() {
        lines.push(Line::default());
        lines.extend(processes::grid(&rows).lines(width));
    }
    [lines, notes::section(&snapshot.notes, width)].concat()
}

fn device_section<D>(report: &Report<D>, grid: &Grid, width: usize) -> Vec<Line> {
    let table = if report.devices.is_empty() {
        vec![no_devices(report)]
    } else {
        grid.lines(width)
    };
    [vec![Line::default()], table].concat()
}

pub fn no_devices<D>(report: &Report<D>) -> Line {
    let some_were_dropped = report.notes.iter().any(|note| note.device.is_some());
    Line::plain(if some_were_dropped {
        "No accelerator is left in this view."
    } else {
        "No accelerator found."
    })
}

/// The host and the drivers, on as few lines as fit.
pub fn heading<D: AsRef<Device>>(report: &Report<D>, width: usize) -> Vec<Line> {
    let name = report
        .host
        .name
        .as_ref()
        .map(|name| Line::toned(name, Tone::Strong));
    let mark = report
        .simulated
        .then(|| Line::toned("SIMULATED", Tone::Warn));
    let sockets = report
        .host
        .cpu_packages
        .filter(|_| report.devices.is_empty())
        .map(|count| units::count(count as usize, "CPU package"));
    let facts = stacks(report)
        .chain(sockets)
        .chain(host_memory(&report.host))
        .map(Line::plain);
    let parts: Vec<Line> = name.into_iter().chain(mark).chain(facts).collect();
    if parts.is_empty() {
        vec![Line::toned("unknown host", Tone::Dim)]
    } else {
        flow(parts, width)
    }
}

/// Joins `parts` with dots, starting a new line where the next would not fit.
pub fn flow(parts: Vec<Line>, width: usize) -> Vec<Line> {
    const SEPARATOR: &str = " · ";
    let mut lines: Vec<Line> = Vec::new();
    for part in parts {
        let joined =
            lines.pop_if(|line| line.width() + SEPARATOR.chars().count() + part.width() <= width);
        lines.push(
            joined
                .map_or_else(Line::default, |line| line.and(SEPARATOR, Tone::Dim))
                .then(part.truncated(width)),
        );
    }
    lines
}

fn host_memory(host: &Host) -> impl Iterator<Item = String> {
    let memory = host
        .memory_total_bytes
        .map(|total| match host.memory_available_bytes {
            Some(available) => format!("RAM {} free", units::fill(Some(available), Some(total))),
            None => format!("RAM {}", units::size(Some(total))),
        });
    let limit = host
        .memory_limit_bytes
        .map(|limit| format!("cgroup limit {}", units::size(Some(limit))));
    memory.into_iter().chain(limit)
}

/// `nvidia 590.48.01, cuda 13.1` for each vendor that tells a version.
fn stacks<D: AsRef<Device>>(report: &Report<D>) -> impl Iterator<Item = String> {
    let mut stacks = BTreeMap::new();
    for device in report.devices.iter().map(AsRef::as_ref) {
        let driver = device
            .driver_version
            .as_ref()
            .map(|version| format!("{} {version}", device.vendor));
        if let Some(stack) = units::joined([driver, library(device)]) {
            stacks.entry(device.vendor).or_insert(stack);
        }
    }
    stacks.into_values()
}

/// The backend with its version, where both are known.
pub fn library(device: &Device) -> Option<String> {
    Some(format!(
        "{} {}",
        device.backend?,
        device.library_version.as_ref()?
    ))
}
