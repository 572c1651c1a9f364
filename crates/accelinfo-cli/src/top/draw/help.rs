//! The keys: a line at the foot, and a page behind `?`.

use crate::output::text::{Line, Tone};
use crate::top::state::{App, Screen};

const SECTIONS: &[(&str, &[(&str, &str)])] = &[
    (
        "Everywhere",
        &[
            ("↑ ↓ j k", "move; Home and End jump"),
            ("s, r", "sort by the next column; reverse"),
            (
                "/",
                "filter by words, such as a user or a model; Esc clears",
            ),
            ("q", "quit"),
        ],
    ),
    (
        "One machine",
        &[
            ("Enter, d", "details of the selected device"),
            ("n", "all notes"),
            ("PgUp PgDn", "scroll the processes, details or notes"),
        ],
    ),
    (
        "A cluster",
        &[
            ("Enter", "open the selected node; Esc goes back"),
            ("PgUp PgDn", "move ten nodes"),
        ],
    ),
    (
        "Reading it",
        &[
            ("-", "not reported, and left out of totals"),
            (
                "hidden",
                "a mask keeps the device from processes started here",
            ),
            ("shared", "its memory is the host's RAM, and counts once"),
            ("idle", "under 5% load and memory, and not held"),
            ("unwell", "failed, or not answering"),
        ],
    ),
];

pub fn page() -> Vec<Line> {
    let sections = SECTIONS.iter().map(|(title, keys)| {
        let keys = keys.iter().map(|(key, meaning)| {
            Line::toned(format_args!("  {key:11}"), Tone::Accent).and(meaning, Tone::Plain)
        });
        [Line::toned(title, Tone::Strong)]
            .into_iter()
            .chain(keys)
            .collect()
    });
    sections.collect::<Vec<Vec<Line>>>().join(&Line::default())
}

pub fn footer(app: &App) -> Line {
    let on_cluster = app.screen == Screen::Cluster;
    if app.typing {
        let filter = if on_cluster {
            &app.nodes.filter
        } else {
            &app.processes.filter
        };
        return Line::toned("/", Tone::Accent)
            .and(filter, Tone::Strong)
            .and("█  Enter keeps it, Esc clears it", Tone::Dim);
    }
    let keys: &[(&str, &str)] = match app.screen {
        _ if app.help => &[("any key", "back")],
        Screen::Cluster => &[
            ("↑↓", "node"),
            ("Enter", "open"),
            ("s", "sort"),
            ("/", "search"),
        ],
        Screen::Machine => &[
            ("↑↓", "device"),
            ("Enter", "details"),
            ("s", "sort"),
            ("/", "filter"),
            ("n", "notes"),
        ],
    };
    let back = (app.is_cluster && !on_cluster && !app.help).then_some(&("Esc", "back"));
    let all = [&("q", "quit"), &("?", "help")]
        .into_iter()
        .chain(back)
        .chain(keys);
    all.fold(Line::default(), |line, (key, meaning)| {
        line.and(key, Tone::Accent)
            .and(format_args!(" {meaning}  "), Tone::Dim)
    })
}
