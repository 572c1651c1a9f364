//! Stand-ins for private values. Equal values get equal ones, and nothing of the value is in them.

use std::collections::HashMap;

use crate::readers::TENSTORRENT_SERIAL_TYPE_BITS;
use crate::text::hex;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Secret {
    Host,
    User,
    Process,
    Serial,
    /// A part of a cgroup's path.
    Group,
    /// Its board type is kept, as the reader needs it.
    TenstorrentSerial,
}

#[derive(Default)]
pub(super) struct Pseudonyms(HashMap<Secret, HashMap<String, usize>>);

impl Pseudonyms {
    pub fn of(&mut self, secret: Secret, value: &str) -> String {
        let value = value.trim();
        // A number in place of a user's name is no name, and is also in the process's status.
        if value.is_empty()
            || value == "N/A"
            || (secret == Secret::User && value.parse::<u32>().is_ok())
        {
            return value.to_owned();
        }
        let known = self.0.entry(secret).or_default();
        let next = known.len() + 1;
        let number = *known.entry(value.to_owned()).or_insert(next);
        match secret {
            Secret::Host => format!("host{number}"),
            Secret::User => format!("user{number}"),
            Secret::Process => format!("process{number}"),
            Secret::Group => format!("group{number}"),
            Secret::Serial => format!("SERIAL{number:04}"),
            Secret::TenstorrentSerial => {
                format!(
                    "{:016X}",
                    hex(value).unwrap_or(0) & TENSTORRENT_SERIAL_TYPE_BITS
                        | 0xf << 60
                        | number as u64
                )
            }
        }
    }

    pub fn replace(&mut self, secret: Secret, value: &mut Option<String>) {
        *value = value.as_ref().map(|value| self.of(secret, value));
    }
}
