//! Stand-ins for private values. Equal values get equal ones, and nothing of the value is in them.

use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Secret {
    Host,
    User,
    Process,
    Serial,
    /// A part of a cgroup's path.
    Group,
}

#[derive(Default)]
pub(crate) struct Pseudonyms(HashMap<Secret, HashMap<String, usize>>);

impl Pseudonyms {
    pub fn of(&mut self, secret: Secret, value: &str) -> String {
        let Some(number) = self.number_of(secret, value) else {
            return value.trim().to_owned();
        };
        match secret {
            Secret::Host => format!("host{number}"),
            Secret::User => format!("user{number}"),
            Secret::Process => format!("process{number}"),
            Secret::Group => format!("group{number}"),
            Secret::Serial => format!("SERIAL{number:04}"),
        }
    }

    /// Whether `word` has the form of a host's or a user's stand-in.
    pub fn could_be_one(word: &str) -> bool {
        let number = word.strip_prefix("user").or(word.strip_prefix("host"));
        number.is_some_and(|number| !number.starts_with('0') && number.parse::<u8>().is_ok())
    }

    /// Counts distinct values from 1. `None` is for a value that hides nothing.
    pub fn number_of(&mut self, secret: Secret, value: &str) -> Option<usize> {
        let value = value.trim();
        // A number in place of a user's name is no name, and is also in the process's status.
        let is_uid = secret == Secret::User && value.parse::<u32>().is_ok();
        if value.is_empty() || value == "N/A" || is_uid {
            return None;
        }
        let known = self.0.entry(secret).or_default();
        let next = known.len() + 1;
        Some(*known.entry(value.to_owned()).or_insert(next))
    }

    pub fn replace(&mut self, secret: Secret, value: &mut Option<String>) {
        if let Some(value) = value {
            *value = self.of(secret, value);
        }
    }
}
