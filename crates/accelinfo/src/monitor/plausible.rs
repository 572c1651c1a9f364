//! Drops readings that cannot be true.

use std::ops::RangeInclusive;

use crate::model::{Note, NoteKind, Sample};
use crate::platforms::{Reading, Usage};

pub(super) fn usage(usage: Usage, total_bytes: Option<u64>) -> Usage {
    let fits = |bytes: &u64| total_bytes.is_none_or(|total| *bytes <= total);
    Usage {
        used: usage.used.filter(fits),
        available: usage.available.filter(fits),
    }
}

pub(super) fn drop_impossible(reading: &mut Reading, total_bytes: Option<u64>) {
    let (given, kept) = (reading.usage(), usage(reading.usage(), total_bytes));
    reading.set_usage(kept);

    for (name, given, kept) in [
        ("used", given.used, kept.used),
        ("free", given.available, kept.available),
    ] {
        if let Some(bytes) = given.filter(|_| kept.is_none()) {
            reading.notes.push(dropped(format!(
                "reading of {bytes} bytes {name}, which is more than its total"
            )));
        }
    }

    reading.notes.extend(drop_out_of_range(&mut reading.sample));
}

/// Drops the gauges that no device could show, and returns a note for each.
pub fn drop_out_of_range(sample: &mut Sample) -> Vec<Note> {
    // Drivers write a limit of zero for none.
    sample.power_limit_watts.take_if(|watts| *watts == 0.0);
    let limits: [(&mut Option<f64>, &str, &str, RangeInclusive<f64>); 9] = [
        (&mut sample.utilization_percent, "load", "%", 0.0..=100.0),
        (
            &mut sample.temperature_celsius,
            "temperature",
            " °C",
            -60.0..=200.0,
        ),
        (&mut sample.power_watts, "power", " W", 0.0..=3500.0),
        (
            &mut sample.power_limit_watts,
            "power limit",
            " W",
            0.0..=3500.0,
        ),
        (&mut sample.energy_joules, "energy", " J", 0.0..=1e13),
        (
            &mut sample.core_clock_mhz,
            "core clock",
            " MHz",
            0.0..=50_000.0,
        ),
        (
            &mut sample.memory_clock_mhz,
            "memory clock",
            " MHz",
            0.0..=50_000.0,
        ),
        // NVML's figure is a share of the rated speed, which a fan may exceed.
        (&mut sample.fan_percent, "fan speed", "%", 0.0..=200.0),
        (&mut sample.fan_rpm, "fan speed", " rpm", 0.0..=50_000.0),
    ];
    let notes = limits.into_iter().filter_map(|(value, name, unit, range)| {
        let value = value.take_if(|value| !range.contains(value))?;
        Some(dropped(if value.abs() < 1e15 {
            format!("{name} of {value}{unit}")
        } else {
            format!("{name} of {value:e}{unit}")
        }))
    });
    notes.collect()
}

fn dropped(what: String) -> Note {
    Note::new(
        NoteKind::BadReading,
        format!("dropped an impossible {what}"),
    )
}
