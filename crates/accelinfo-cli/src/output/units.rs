//! Numbers for people.

use std::fmt::Display;
use std::time::Duration;

use accelinfo::DeviceId;

use super::text::{Line, Tone};

pub const UNKNOWN: &str = "-";

pub fn or_unknown(value: Option<impl Display>) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), |value| value.to_string())
}

/// The unit that suits `bytes`, and its size.
fn unit_for(bytes: u64) -> (&'static str, f64) {
    match bytes >> 30 {
        0 => ("MiB", (1u64 << 20) as f64),
        1..10_000 => ("GiB", (1u64 << 30) as f64),
        _ => ("TiB", (1u64 << 40) as f64),
    }
}

fn scaled(bytes: u64, (name, size): (&str, f64)) -> String {
    let value = bytes as f64 / size;
    format!("{value:.*}", usize::from(value < 99.95 && name != "MiB"))
}

pub fn size(bytes: Option<u64>) -> String {
    or_unknown(
        bytes.map(|bytes| format!("{} {}", scaled(bytes, unit_for(bytes)), unit_for(bytes).0)),
    )
}

/// `12.5/79.6 GiB`
pub fn fill(used: Option<u64>, total: Option<u64>) -> String {
    match total {
        Some(total) => {
            format!(
                "{}/{}",
                or_unknown(used.map(|used| scaled(used, unit_for(total)))),
                size(Some(total))
            )
        }
        None if used.is_some() => format!("{}/{UNKNOWN}", size(used)),
        None => UNKNOWN.to_owned(),
    }
}

pub fn percent(value: Option<f64>) -> String {
    or_unknown(value.map(|value| format!("{value:.0}%")))
}

pub fn temperature(celsius: Option<f64>) -> Line {
    let tone = celsius.map_or(Tone::Plain, |celsius| {
        by_level(celsius, 80.0, 88.0, Tone::Plain)
    });
    Line::toned(
        or_unknown(celsius.map(|celsius| format!("{celsius:.0}°C"))),
        tone,
    )
}

/// `434/700 W`
pub fn power(watts: Option<f64>, limit: Option<f64>) -> String {
    let limit = limit
        .map(|limit| format!("/{limit:.0}"))
        .unwrap_or_default();
    or_unknown(watts.map(|watts| match watts {
        10_000.0.. => format!("{:.1} kW", watts / 1e3),
        _ => format!("{watts:.*}{limit} W", usize::from(watts < 9.95)),
    }))
}

pub fn age(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds => format!("{}h", seconds / 3600),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn by_level(value: f64, warn: f64, bad: f64, usual: Tone) -> Tone {
    [(bad, Tone::Bad), (warn, Tone::Warn)]
        .into_iter()
        .find(|(level, _)| value >= *level)
        .map_or(usual, |(_, tone)| tone)
}

pub fn fullness_tone(percent: f64) -> Tone {
    by_level(percent, 70.0, 90.0, Tone::Good)
}

pub fn bar(percent: f64, width: usize) -> Line {
    let filled = ((percent / 100.0 * width as f64).round() as usize)
        .max(usize::from(percent >= 1.0))
        .min(width);
    Line::toned("█".repeat(filled), fullness_tone(percent))
        .and("░".repeat(width - filled), Tone::Dim)
}

/// `nvidia:0-3,6 amd:0.0-7`
pub fn ids(ids: &[DeviceId]) -> String {
    let place = |id: &DeviceId| id.partition.unwrap_or(id.index);
    let same_list = |a: &DeviceId, b: &DeviceId| {
        a.vendor == b.vendor && a.partition.map(|_| a.index) == b.partition.map(|_| b.index)
    };
    let lists = ids.chunk_by(same_list).map(|list| {
        let runs = list
            .chunk_by(|a, b| place(a).checked_add(1) == Some(place(b)))
            .map(|run| match run {
                [first, .., last] => format!("{}-{}", place(first), place(last)),
                _ => place(&run[0]).to_string(),
            });
        let board = list[0]
            .partition
            .map(|_| format!("{}.", list[0].index))
            .unwrap_or_default();
        format!(
            "{}:{board}{}",
            list[0].vendor,
            runs.collect::<Vec<_>>().join(",")
        )
    });
    lists.collect::<Vec<_>>().join(" ")
}

/// The known parts, with commas between; `None` if there are none.
pub fn joined(parts: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    parts
        .into_iter()
        .flatten()
        .reduce(|first, second| format!("{first}, {second}"))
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
