//! Spans of time as people type them.

use std::time::Duration;

use crate::Error;

const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// Reads a span of time as `--wait` does: `2s`, `500ms` or `1h 30m`. A bare number is seconds.
///
/// # Errors
///
/// If it is malformed, zero, or longer than a year.
pub fn parse_duration(text: &str) -> Result<Duration, Error> {
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    match duration {
        Some(duration) if !duration.is_zero() && duration <= LONGEST => Ok(duration),
        _ => Err(Error::invalid(
            "write a time above zero and up to a year, such as 2s, 500ms or 1h",
        )),
    }
}
