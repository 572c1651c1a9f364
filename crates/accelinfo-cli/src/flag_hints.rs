//! The library's fixes name its settings. The command's users know those as flags.

use accelinfo::Note;

const FLAGS: [(&str, &str); 3] = [
    ("set `wake`", "pass --wake"),
    ("`timeout`", "--timeout"),
    ("`tools`", "--tools"),
];

pub fn name_flags(notes: &mut [Note]) {
    for note in notes {
        let Some(fix) = &mut note.fix else { continue };
        for (setting, flag) in FLAGS {
            *fix = fix.replace(setting, flag);
        }
    }
}
