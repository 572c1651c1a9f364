//! The text that `ioreg` prints.

use super::{Entry, Properties};

struct Text<'a>(&'a str);

/// Finds Apple's own GPU. Intel Macs list other makers' under the same parent class.
pub(super) fn parse(output: &str) -> Option<Properties> {
    let is_apple = |entry: &&str| {
        entry
            .lines()
            .next()
            .is_some_and(|heading| heading.contains("<class AGXAccelerator"))
    };
    output
        .split("+-o ")
        .find(is_apple)
        .map(|entry| Text(entry).properties())
}

/// Drops the lines that name the GPU's processes.
pub(super) fn without_clients(output: &str) -> String {
    crate::text::keep_lines(output, |line| !line.contains("IOUserClientCreator"))
}

impl Text<'_> {
    /// Top-level pairs have spaces round the `=`, and nested ones have none.
    fn value(&self, key: &str) -> Option<&str> {
        let start = format!("\"{key}\" = ");
        self.0
            .lines()
            .find_map(|line| line.trim_start_matches([' ', '|']).strip_prefix(&start))
            .map(str::trim)
    }
}

impl Entry for Text<'_> {
    fn text(&self, key: &str) -> Option<String> {
        Some(self.value(key)?.trim_matches(['<', '>', '"']).to_owned())
            .filter(|text| !text.is_empty())
    }

    fn number(&self, group: Option<&str>, key: &str) -> Option<u64> {
        let value = match group {
            Some(group) => self.value(group)?.split_once(&format!("\"{key}\"="))?.1,
            None => self.value(key)?,
        };
        value.split([',', '}']).next()?.parse().ok()
    }
}
