//! The keys: a line at the foot, and a page behind `?`.

use crate::output::text::{Line, Tone};
use crate::top::state::{App, Screen};

/// A key or a word, and what it means.
struct Entry(&'static str, &'static str);

struct Section {
    title: &'static str,
    entries: &'static [Entry],
}

const EVERYWHERE: Section = Section {
    title: "Everywhere",
    entries: &[
        Entry("↑ ↓ j k", "move; g and G jump; PgUp and PgDn scroll"),
        Entry("s, r", "sort by the next column; reverse"),
        Entry(
            "/",
            "filter by a user, command, job, model or finding; Esc clears",
        ),
        Entry(
            "Enter",
            "open the selected node, device or process; Esc goes back",
        ),
    ],
};

const ONE_MACHINE: Section = Section {
    title: "One machine",
    entries: &[
        Entry("Tab, p", "select among the processes, or the devices again"),
        Entry(
            "I, T, K",
            "send the selected process INT, TERM or KILL, after asking",
        ),
        Entry(
            "d, n, l",
            "the device's details; all notes; all leases and the queue",
        ),
    ],
};

const REPLAY: Section = Section {
    title: "A replay",
    entries: &[
        Entry("Space + -", "pause; play faster; play slower"),
        Entry("← → , .", "seek ten seconds of play; step one reading"),
        Entry(
            "0-9",
            "go to that tenth of the log; Home and End go to its ends",
        ),
    ],
};

const READING_IT: Section = Section {
    title: "Reading it",
    entries: &[
        Entry("-", "not reported, and left out of totals"),
        Entry(
            "hidden",
            "a mask keeps the device from processes started here",
        ),
        Entry("shared", "its memory is the host's RAM, and counts once"),
        Entry(
            "idle",
            "no lease, job or load; or a process that holds memory in vain",
        ),
        Entry("unwell", "failed, or not answering"),
        Entry(
            "faulty",
            "a job would fail on it; a degraded one is slower or less safe",
        ),
    ],
};

const CLUSTER_KEYS: [Entry; 4] = [
    Entry("↑↓", "node"),
    Entry("Enter", "open"),
    Entry("s", "sort"),
    Entry("/", "search"),
];

const DEVICE_KEYS: [Entry; 6] = [
    Entry("↑↓", "device"),
    Entry("Tab", "processes"),
    Entry("Enter", "details"),
    Entry("/", "filter"),
    Entry("n", "notes"),
    Entry("s", "sort"),
];

const PROCESS_KEYS: [Entry; 5] = [
    Entry("↑↓", "process"),
    Entry("Enter", "details"),
    Entry("I T K", "signal"),
    Entry("Tab", "devices"),
    Entry("s", "sort"),
];

const REPLAY_KEYS: [Entry; 4] = [
    Entry("Space", "pause"),
    Entry("←→", "seek"),
    Entry("+-", "speed"),
    Entry("End", "last"),
];

pub fn page(app: &App) -> Vec<Line> {
    let mut sections = vec![EVERYWHERE, ONE_MACHINE];
    if app.player.is_some() {
        sections.push(REPLAY);
    }
    sections.push(READING_IT);
    let mut lines = Vec::new();
    for section in sections {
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

/// The keys that fit in `width`, unless there is a question or a message.
pub fn footer(app: &App, width: usize) -> Line {
    if let Some(request) = &app.unconfirmed {
        return request.question(width);
    }
    if let Some(message) = &app.message {
        return message.clone();
    }
    if app.typing {
        return Line::toned("/", Tone::Accent)
            .and(app.filter(), Tone::Strong)
            .and("█  Enter keeps it, Esc clears it", Tone::Dim);
    }
    let mut keys = vec![Entry("q", "quit"), Entry("?", "help")];
    if app.help {
        keys.push(Entry("any key", "back"));
    } else {
        if app.player.is_some() {
            keys.extend(REPLAY_KEYS);
        }
        if app.is_cluster && app.screen == Screen::Machine {
            keys.push(Entry("Esc", "back"));
        }
        match app.screen {
            Screen::Cluster => keys.extend(CLUSTER_KEYS),
            Screen::Machine if app.selected_process.is_some() => keys.extend(PROCESS_KEYS),
            Screen::Machine => keys.extend(DEVICE_KEYS),
        }
    }
    let mut line = Line::default();
    for Entry(key, meaning) in keys {
        let gap = if line.width() == 0 { 0 } else { 2 };
        let entry = Line::toned(key, Tone::Accent).and(format!(" {meaning}"), Tone::Dim);
        if gap > 0 && line.width() + gap + entry.width() > width {
            break;
        }
        line = line.and_spaces(gap).then(entry);
    }
    line
}
