//! The keys: a line at the foot, and a page behind `?`.

use crate::output::text::{Line, Tone};
use crate::top::state::{App, Screen};

/// A key or a word, and what it means.
struct Entry(&'static str, &'static str);

struct Section {
    title: &'static str,
    entries: &'static [Entry],
}

const SECTIONS: &[Section] = &[
    Section {
        title: "Everywhere",
        entries: &[
            Entry("↑ ↓ j k", "move; Home and End jump"),
            Entry("s, r", "sort by the next column; reverse"),
            Entry(
                "/",
                "filter by words, such as a user, a model or faulty; Esc clears",
            ),
            Entry("q", "quit"),
        ],
    },
    Section {
        title: "One machine",
        entries: &[
            Entry("Enter, d", "details of the selected device"),
            Entry("n", "all notes"),
            Entry("l", "all jobs that hold a lease or wait for one"),
            Entry(
                "PgUp PgDn",
                "scroll the processes, details, notes or leases",
            ),
        ],
    },
    Section {
        title: "A cluster",
        entries: &[
            Entry("Enter", "open the selected node; Esc goes back"),
            Entry("PgUp PgDn", "move ten nodes"),
        ],
    },
    Section {
        title: "Reading it",
        entries: &[
            Entry("-", "not reported, and left out of totals"),
            Entry(
                "hidden",
                "a mask keeps the device from processes started here",
            ),
            Entry("shared", "its memory is the host's RAM, and counts once"),
            Entry("idle", "no lease, no compute process and no real load"),
            Entry("unwell", "failed, or not answering"),
            Entry(
                "faulty",
                "a job would fail on it; a degraded one is slower or less safe",
            ),
        ],
    },
];

const CLUSTER_KEYS: [Entry; 4] = [
    Entry("↑↓", "node"),
    Entry("Enter", "open"),
    Entry("s", "sort"),
    Entry("/", "search"),
];

const MACHINE_KEYS: [Entry; 5] = [
    Entry("↑↓", "device"),
    Entry("Enter", "details"),
    Entry("s", "sort"),
    Entry("/", "filter"),
    Entry("n", "notes"),
];

pub fn page() -> Vec<Line> {
    let mut lines = Vec::new();
    for section in SECTIONS {
        if !lines.is_empty() {
            lines.push(Line::default());
        }
        lines.push(Line::toned(section.title, Tone::Strong));
        for Entry(key, meaning) in section.entries {
            let key = Line::toned(format!("  {key:11}"), Tone::Accent);
            lines.push(key.and(meaning, Tone::Plain));
        }
    }
    lines
}

pub fn footer(app: &App) -> Line {
    if app.typing {
        return Line::toned("/", Tone::Accent)
            .and(app.filter(), Tone::Strong)
            .and("█  Enter keeps it, Esc clears it", Tone::Dim);
    }
    let mut keys = vec![Entry("q", "quit"), Entry("?", "help")];
    if app.help {
        keys.push(Entry("any key", "back"));
    } else if app.screen == Screen::Cluster {
        keys.extend(CLUSTER_KEYS);
    } else {
        if app.is_cluster {
            keys.push(Entry("Esc", "back"));
        }
        keys.extend(MACHINE_KEYS);
    }
    let mut line = Line::default();
    for Entry(key, meaning) in keys {
        line = line
            .and(key, Tone::Accent)
            .and(format!(" {meaning}  "), Tone::Dim);
    }
    line
}
