//! Numbers for people.

use std::fmt::Display;
use std::time::Duration;

use accelinfo::DeviceId;

use super::text::{Line, Tone};

pub const UNKNOWN: &str = "-";

pub fn or_unknown(value: Option<impl Display>) -> String {
    match value {
        Some(value) => value.to_string(),
        None => UNKNOWN.to_owned(),
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Unit {
    name: &'static str,
    bytes: u64,
}

const MIB: Unit = Unit {
    name: "MiB",
    bytes: 1 << 20,
};
const GIB: Unit = Unit {
    name: "GiB",
    bytes: 1 << 30,
};
const TIB: Unit = Unit {
    name: "TiB",
    bytes: 1 << 40,
};

impl Unit {
    fn suiting(bytes: u64) -> Self {
        match bytes / GIB.bytes {
            0 => MIB,
            1..10_000 => GIB,
            _ => TIB,
        }
    }

    /// `bytes` in this unit, without its name. Large units have a decimal below 100.
    fn number(self, bytes: u64) -> String {
        let value = bytes as f64 / self.bytes as f64;
        if self != MIB && value < 99.95 {
            format!("{value:.1}")
        } else {
            format!("{value:.0}")
        }
    }
}

pub fn size(bytes: Option<u64>) -> String {
    let Some(bytes) = bytes else {
        return UNKNOWN.to_owned();
    };
    let unit = Unit::suiting(bytes);
    format!("{} {}", unit.number(bytes), unit.name)
}

/// `8.2G` or `640M`, for a column that must be narrow.
pub fn short_size(bytes: Option<u64>) -> String {
    let Some(bytes) = bytes else {
        return UNKNOWN.to_owned();
    };
    let unit = Unit::suiting(bytes);
    let value = bytes as f64 / unit.bytes as f64;
    let decimals = usize::from(unit != MIB && value < 9.95);
    format!("{value:.decimals$}{}", &unit.name[..1])
}

/// `12.5/79.6 GiB`
pub fn fill(used: Option<u64>, total: Option<u64>) -> String {
    let used_text = match (used, total) {
        (None, None) => return UNKNOWN.to_owned(),
        (Some(used), Some(total)) => Unit::suiting(total).number(used),
        _ => size(used),
    };
    format!("{used_text}/{}", size(total))
}

pub fn percent(value: Option<f64>) -> String {
    or_unknown(value.map(|value| format!("{value:.0}%")))
}

pub fn temperature(celsius: Option<f64>) -> Line {
    let Some(celsius) = celsius else {
        return Line::plain(UNKNOWN);
    };
    let tone = match celsius {
        88.0.. => Tone::Bad,
        80.0.. => Tone::Warn,
        _ => Tone::Plain,
    };
    Line::toned(format!("{celsius:.0}°C"), tone)
}

/// `434/700 W`
pub fn power(watts: Option<f64>, limit: Option<f64>) -> String {
    let Some(watts) = watts else {
        return UNKNOWN.to_owned();
    };
    if watts >= 10_000.0 {
        return format!("{:.1} kW", watts / 1e3);
    }
    let decimals = if watts < 9.95 { 1 } else { 0 };
    match limit {
        Some(limit) => format!("{watts:.decimals$}/{limit:.0} W"),
        None => format!("{watts:.decimals$} W"),
    }
}

pub fn age(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds => format!("{}h", seconds / 3600),
    }
}

/// `2d 3h`, `3h 5m`, `5m 12s` or `12s`
pub fn span(time: Duration) -> String {
    let seconds = time.as_secs();
    let (minutes, hours) = (seconds / 60, seconds / 3600);
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m {}s", seconds % 60),
        3600..86_400 => format!("{hours}h {}m", minutes % 60),
        _ => format!("{}d {}h", hours / 24, hours % 24),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

pub fn fullness_tone(percent: f64) -> Tone {
    match percent {
        90.0.. => Tone::Bad,
        70.0.. => Tone::Warn,
        _ => Tone::Good,
    }
}

pub fn bar(percent: f64, width: usize) -> Line {
    let mut filled = (percent / 100.0 * width as f64).round() as usize;
    // A little must look different from nothing.
    if percent >= 1.0 {
        filled = filled.max(1);
    }
    filled = filled.min(width);
    // Marks that fill their cell would join the bars of neighbouring rows into one shape.
    Line::toned("■".repeat(filled), fullness_tone(percent))
        .and("·".repeat(width - filled), Tone::Dim)
}

/// `nvidia:0-3,6 amd:0.0-7`
pub fn ids(ids: &[DeviceId]) -> String {
    let mut lists = Vec::new();
    for list in ids.chunk_by(|a, b| id_stem(a) == id_stem(b)) {
        let numbers: Vec<u32> = list.iter().map(id_last_number).collect();
        lists.push(id_stem(&list[0]) + &ranges(&numbers));
    }
    lists.join(" ")
}

/// All of an id but its last number: `nvidia:` of a board, and `amd:0.` of a partition.
fn id_stem(id: &DeviceId) -> String {
    match id.partition {
        Some(_) => format!("{}:{}.", id.vendor, id.index),
        None => format!("{}:", id.vendor),
    }
}

fn id_last_number(id: &DeviceId) -> u32 {
    id.partition.unwrap_or(id.index)
}

/// `0-3,6`
pub fn ranges(numbers: &[u32]) -> String {
    let mut ranges = Vec::new();
    for run in numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b)) {
        ranges.push(match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
    }
    ranges.join(",")
}

/// The known parts, with commas between; `None` if there are none.
pub fn joined(parts: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    let known: Vec<String> = parts.into_iter().flatten().collect();
    if known.is_empty() {
        None
    } else {
        Some(known.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_ids_are_joined() {
        let list = [
            "nvidia:0", "nvidia:1", "nvidia:2", "nvidia:6", "amd:0.0", "amd:0.1", "amd:1.0",
        ]
        .map(|id| id.parse().unwrap());
        assert_eq!(ids(&list), "nvidia:0-2,6 amd:0.0-1 amd:1.0");
    }

    #[test]
    fn unknown_is_never_zero() {
        assert_eq!(
            [
                fill(None, Some(12 << 30)),
                fill(Some(5 << 20), None),
                fill(None, None),
                power(None, Some(300.0))
            ],
            ["-/12.0 GiB", "5 MiB/-", "-", "-"]
        );
    }
}
