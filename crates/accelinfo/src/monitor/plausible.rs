//! Drops readings that cannot be true.

use crate::model::{Note, NoteKind};
use crate::platforms::{Reading, Usage};

pub(super) fn usage(usage: Usage, total_bytes: Option<u64>) -> Usage {
    let fits = |bytes: &u64| total_bytes.is_none_or(|total| *bytes <= total);
    Usage {
        used: usage.used.filter(fits),
        available: usage.available.filter(fits),
    }
}

pub(super) fn drop_impossible(reading: &mut Reading, total_bytes: Option<u64>) {
    let given = reading.usage();
    let kept = usage(given, total_bytes);
    reading.set_usage(kept);
    for (name, given, kept) in [
        ("used", given.used, kept.used),
        ("free", given.available, kept.available),
    ] {
        if let (Some(bytes), None) = (given, kept) {
            let message = format!(
                "dropped an impossible reading of {bytes} bytes {name}, which is more than its total"
            );
            reading.notes.push(Note::new(NoteKind::BadReading, message));
        }
    }
    reading.notes.extend(reading.sample.drop_implausible());
}
