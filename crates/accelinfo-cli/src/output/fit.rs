//! The page of `fit`.

use std::path::Path;

use accelinfo::{Device, DeviceId, Fit, FitPart, FitVerdict, Snapshot};

use super::grid::{Column, Grid};
use super::text::{Line, Tone};
use super::units::{self, size};
use super::{command_line, machine, notes};

const MARGIN: &str = "on each device, for the runtime's context and scratch. It was not measured here: it is the larger of the 1 GiB that llama.cpp leaves free and the 8% that vLLM does";

/// Each has its own mark, for a screen without colour.
const SEGMENTS: [(&str, &str, Tone); 4] = [
    ("in use", "×", Tone::Dim),
    ("weights", "■", Tone::Accent),
    ("cache", "▪", Tone::Good),
    ("margin", "□", Tone::Warn),
];

pub fn page(name: &Path, fit: &Fit, snapshot: &Snapshot, width: usize) -> Vec<Line> {
    let mut lines = machine::heading(snapshot, width);
    lines.push(Line::default());
    lines.extend(sizes(name, fit, width));
    if !fit.parts.is_empty() {
        lines.push(Line::default());
        lines.extend(bars(fit, snapshot, width));
    }
    lines.extend(notes::section(&fit.notes, width));
    lines.push(Line::default());
    lines.extend(verdict(fit, snapshot, width));
    lines
}

fn sizes(name: &Path, fit: &Fit, width: usize) -> Vec<Line> {
    let family = fit
        .family
        .as_ref()
        .map_or(String::new(), |family| format!(" ({family})"));
    let title = format!("{}{family}, for inference", name.display());
    let mut lines = Line::wrapped(&title, Tone::Strong, "", "", width);
    let source = match (fit.weights_bytes, fit.weights_computed) {
        (None, _) => "",
        (_, true) => ", computed from the model's shape",
        (_, false) => ", from the files' headers",
    };
    let sequences = units::count(fit.sequences as usize, "sequence");
    for (label, bytes, text) in [
        (
            "weights",
            fit.weights_bytes,
            format!("{}{source}", fit.dtype),
        ),
        (
            "cache",
            fit.cache_bytes,
            format!(
                "{}, for {sequences} with a context of {} tokens",
                fit.cache_type, fit.context
            ),
        ),
        ("margin", Some(fit.margin_bytes), MARGIN.to_owned()),
    ] {
        let start = format!(
            "{label:8}{:>9}  ",
            bytes.map_or("unknown".to_owned(), |_| size(bytes))
        );
        lines.extend(Line::wrapped(
            &text,
            Tone::Plain,
            &start,
            &" ".repeat(start.len()),
            width,
        ));
    }
    lines
}

fn device_of(snapshot: &Snapshot, id: DeviceId) -> Option<&Device> {
    snapshot
        .devices
        .iter()
        .map(|status| &status.device)
        .find(|device| device.id == id)
}

fn bars(fit: &Fit, snapshot: &Snapshot, width: usize) -> Vec<Line> {
    let bar_width = width.saturating_sub(52).clamp(8, 48);
    let mut grid = Grid::new([
        Column::left("DEVICE"),
        Column::left("NAME").shrinks_to(8).optional(),
        Column::left("MEMORY"),
        Column::right("NEEDS"),
        Column::right("FREE"),
    ]);
    for part in &fit.parts {
        let device = device_of(snapshot, part.device);
        let known =
            part.weights_bytes.unwrap_or(0) + part.cache_bytes.unwrap_or(0) + part.margin_bytes;
        let more = if part.weights_bytes.and(part.cache_bytes).is_none() {
            ">"
        } else {
            ""
        };
        grid.push([
            Line::plain(part.device),
            Line::plain(device.map_or("", Device::short_name)),
            bar(
                part,
                device.and_then(|device| device.memory_total_bytes),
                bar_width,
            )
            .unwrap_or(Line::plain(units::UNKNOWN)),
            Line::plain(format!("{more}{}", size(Some(known)))),
            Line::plain(size(part.available_bytes)),
        ]);
    }
    let mut legend = Line::default();
    for (label, mark, tone) in SEGMENTS {
        legend = legend.and(mark, tone).and(format!(" {label}  "), Tone::Dim);
    }
    let mut lines = grid.lines(width);
    lines.push(legend.and("· free", Tone::Dim).truncated(width));
    lines
}

/// The whole of a device's memory. If more is needed, a line marks where the memory ends.
fn bar(part: &FitPart, total: Option<u64>, width: usize) -> Option<Line> {
    let free = part.available_bytes?;
    let total = total.unwrap_or(free).max(free).max(1);
    let sizes = [
        total - free,
        part.weights_bytes.unwrap_or(0),
        part.cache_bytes.unwrap_or(0),
        part.margin_bytes,
    ];
    let needed = sizes.into_iter().fold(0, u64::saturating_add);
    let cells_of =
        |bytes: u64| (bytes as f64 / total.max(needed) as f64 * width as f64).round() as usize;
    let mut cells = Vec::new();
    for (position, (bytes, (_, mark, tone))) in sizes.into_iter().zip(SEGMENTS).enumerate() {
        // A little of the model must look different from nothing.
        let count = cells_of(bytes).max(usize::from(position > 0 && bytes > 0));
        cells.extend(std::iter::repeat_n((mark, tone), count));
    }
    // What rounding has added comes off the start.
    cells.drain(..cells.len().saturating_sub(width));
    let filler = if needed > total {
        cells[cells.len() - 1]
    } else {
        ("·", Tone::Dim)
    };
    cells.resize(width, filler);
    if needed > total {
        cells.insert(cells_of(total).min(width - 1), ("|", Tone::Bad));
    }
    Some(
        cells
            .into_iter()
            .fold(Line::default(), |line, (mark, tone)| line.and(mark, tone)),
    )
}

fn verdict(fit: &Fit, snapshot: &Snapshot, width: usize) -> Vec<Line> {
    let devices = format!(
        "{} ({})",
        units::count(fit.devices.len(), "device"),
        units::ids(&fit.devices)
    );
    let is_sized = fit.weights_bytes.and(fit.cache_bytes).is_some();
    let (tone, mut text) = match fit.verdict {
        FitVerdict::Fits => (Tone::Good, format!("it fits on {devices}.")),
        FitVerdict::Tight => (
            Tone::Warn,
            format!("it fits on {devices} only without the margin."),
        ),
        FitVerdict::No if fit.parts.is_empty() => (
            Tone::Bad,
            "there is no device that a job could take.".to_owned(),
        ),
        FitVerdict::No if fit.fits_when_idle == Some(false) => {
            (Tone::Bad, "it does not fit on this machine.".to_owned())
        }
        FitVerdict::No => (Tone::Bad, "it does not fit now.".to_owned()),
        _ if is_sized => (
            Tone::Warn,
            "how much memory is free cannot be told.".to_owned(),
        ),
        _ => (
            Tone::Warn,
            "the model's whole size cannot be told.".to_owned(),
        ),
    };
    if fit.verdict != FitVerdict::Fits && fit.fits_when_idle == Some(true) {
        text += " An idle machine would do.";
    }
    let mut lines = Line::wrapped(&format!("{}: {text}", fit.verdict), tone, "", "", width);
    if let Some(command) = &fit.command {
        let words: Vec<_> = command
            .iter()
            .map(|word| command_line::quoted(word))
            .collect();
        lines.push(Line::plain(format!("  {} COMMAND", words.join(" "))));
    }

    let like = fit
        .parts
        .first()
        .and_then(|part| device_of(snapshot, part.device))
        .map_or("", Device::short_name);
    let ways = [
        fit.longest_context
            .map(|context| format!("--context {context}")),
        fit.smaller_cache_type
            .map(|format| format!("--cache-type {format}")),
        fit.devices_needed.map(|count| format!("{count} × {like}")),
    ];
    if ways.iter().any(Option::is_some) {
        lines.push(Line::plain(
            "On idle devices it would fit with any one of these:",
        ));
        lines.extend(
            ways.into_iter()
                .flatten()
                .map(|way| Line::plain(format!("  {way}"))),
        );
    }
    lines
}
