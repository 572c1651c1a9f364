//! The text that `ioreg` prints.

use super::{Properties, RegistryEntry};

struct Text<'a>(&'a str);

/// Finds Apple's own GPU. Intel Macs list other makers' under the same parent class.
pub(super) fn parse(output: &str) -> Option<Properties> {
    for entry in output.split("+-o ") {
        let heading = entry.lines().next().unwrap_or_default();
        if heading.contains("<class AGXAccelerator") {
            return Some(Text(entry).properties());
        }
    }
    None
}

/// Drops the lines that name the GPU's processes.
pub(super) fn without_clients(output: &str) -> String {
    crate::text::keep_lines(output, |line| !line.contains("IOUserClientCreator"))
}

impl Text<'_> {
    /// Top-level pairs have spaces round the `=`, and nested ones have none.
    fn value(&self, key: &str) -> Option<&str> {
        let start = format!("\"{key}\" = ");
        for line in self.0.lines() {
            if let Some(value) = line.trim_start_matches([' ', '|']).strip_prefix(&start) {
                return Some(value.trim());
            }
        }
        None
    }
}

impl RegistryEntry for Text<'_> {
    fn text(&self, key: &str) -> Option<String> {
        match self.value(key)?.trim_matches(['<', '>', '"']) {
            "" => None,
            text => Some(text.to_owned()),
        }
    }

    fn number(&self, group: Option<&str>, key: &str) -> Option<u64> {
        let value = match group {
            Some(group) => {
                let (_, after_key) = self.value(group)?.split_once(&format!("\"{key}\"="))?;
                after_key
            }
            None => self.value(key)?,
        };
        let digits = value.split([',', '}']).next()?;
        digits.parse().ok()
    }
}
