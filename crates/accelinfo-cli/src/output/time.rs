//! Times of day, all in UTC.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The formatter panics outside the years 1970 to 9999.
fn printable(time: SystemTime) -> SystemTime {
    const LAST_SECOND: Duration = Duration::from_secs(253_402_300_799);
    time.clamp(UNIX_EPOCH, UNIX_EPOCH + LAST_SECOND)
}

/// `2026-03-04T05:06:07Z`
pub fn in_seconds(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(printable(time)).to_string()
}

/// `2026-03-04T05:06:07.089Z`
pub fn in_milliseconds(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(printable(time)).to_string()
}

/// `2026-03-04 05:06:07 UTC`
pub fn for_people(time: SystemTime) -> String {
    in_seconds(time).replace('T', " ").replace('Z', " UTC")
}
