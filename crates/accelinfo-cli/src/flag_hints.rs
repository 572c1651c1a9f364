//! The library's fixes name its settings. The command's users know those as flags.

use accelinfo::Note;

/// Each fix as the library writes it, and as the command does. Only a whole fix is replaced, so
/// that the notes of a user's rig stay as they were written.
const FIXES: &[(&str, &str)] = &[
    ("set `wake`", "pass --wake"),
    (
        "set `idle` to take only idle devices",
        "pass --idle to take only idle devices",
    ),
    (
        "name the job's vendor with `vendor`",
        "name the job's vendor with --vendor",
    ),
    ("set `wake` to read it", "pass --wake to read it"),
    ("if it sleeps, set `wake`", "if it sleeps, pass --wake"),
    (
        "wait, or allow more time with `timeout`",
        "wait, or allow more time with --timeout",
    ),
    (
        "look in `dmesg` for a hung driver, or allow more time with `timeout`",
        "look in `dmesg` for a hung driver, or allow more time with --timeout",
    ),
    (
        "install the driver's tools, or name their folder with `tools`",
        "install the driver's tools, or name their folder with --tools",
    ),
];

pub fn name_flags(notes: &mut [Note]) {
    for note in notes {
        let Some(fix) = &mut note.fix else { continue };
        // A platform may add advice of its own after a semicolon.
        let end = fix.find(';').unwrap_or(fix.len());
        if let Some((_, with_flag)) = FIXES.iter().find(|(known, _)| *known == &fix[..end]) {
            fix.replace_range(..end, with_flag);
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;
    use std::path::Path;

    use accelinfo::NoteKind;

    use super::*;

    #[test]
    fn a_user_s_own_fix_is_left_alone() {
        let own = "raise `timeout` in your `tools`";
        let mut notes = [own, "set `wake`"].map(|fix| Note::new(NoteKind::Info, "").with_fix(fix));
        name_flags(&mut notes);
        assert_eq!(notes.map(|note| note.fix.unwrap()), [own, "pass --wake"]);
    }

    #[test]
    fn the_table_has_every_text_of_the_library_that_names_a_setting() {
        let library = Path::new(env!("CARGO_MANIFEST_DIR")).join("../accelinfo/src");
        let mut written = BTreeSet::new();
        for file in testkit::Machine::files_under(&library) {
            for line in fs::read_to_string(file).unwrap().lines() {
                let names_a_setting = ["`wake`", "`timeout`", "`tools`", "`idle`", "with `vendor`"]
                    .iter()
                    .any(|name| line.contains(name));
                if names_a_setting && !line.trim().starts_with("//") {
                    written.insert(line.split('"').nth(1).unwrap_or(line).to_owned());
                }
            }
        }
        let listed = FIXES.iter().map(|(fix, _)| fix.to_string()).collect();
        assert_eq!(written, listed);
    }
}
