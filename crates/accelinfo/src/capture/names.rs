//! The names of the host and its users, wherever they stand as whole words.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Vendor;
use crate::platforms::{Pseudonyms, Secret};

/// Words that mostly mean something else, even where a host or a user is called so. Replacing one
/// would garble the text, and the garbled text would give the name away.
#[rustfmt::skip]
const COMMON_WORDS: &[&str] = &[
    "admin", "cpu", "cuda", "device", "driver", "gpu", "host", "kernel", "localhost", "max",
    "memory", "npu", "render", "rocm", "root", "user", "video",
];

#[derive(Clone, Default)]
pub(super) struct Names {
    by_spelling: BTreeMap<String, Name>,
    longest_spelling: usize,
}

#[derive(Clone)]
struct Name {
    secret: Secret,
    /// All spellings share the pseudonym of this one.
    in_full: String,
}

impl Names {
    pub fn add_host(&mut self, name: &str) {
        self.add(name, Secret::Host, name);
        if let Some((without_domain, _)) = name.split_once('.') {
            self.add(without_domain, Secret::Host, name);
        }
    }

    pub fn add_user(&mut self, name: &str) {
        self.add(name, Secret::User, name);
    }

    fn add(&mut self, spelling: &str, secret: Secret, in_full: &str) {
        if is_common(spelling) {
            return;
        }
        let name = Name {
            secret,
            in_full: in_full.to_owned(),
        };
        self.by_spelling.entry(spelling.to_owned()).or_insert(name);
        self.longest_spelling = self.longest_spelling.max(spelling.len());
    }

    pub fn forget(&mut self, spelling: &str) {
        self.by_spelling.remove(spelling);
    }

    pub fn only(&self, spelling: &str) -> Self {
        let mut only = self.clone();
        only.by_spelling.retain(|known, _| known == spelling);
        only
    }

    pub fn spellings_in(&self, text: &str) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        for (start, _) in text.char_indices() {
            if let Some((spelling, _)) = self.name_at(text, start) {
                found.insert(spelling.clone());
            }
        }
        found
    }

    pub fn replace(&self, text: &str, pseudonyms: &mut Pseudonyms) -> String {
        let mut replaced = String::new();
        let mut at = 0;
        while let Some(next) = text[at..].chars().next() {
            if let Some((spelling, name)) = self.name_at(text, at) {
                replaced.push_str(&pseudonyms.of(name.secret, &name.in_full));
                at += spelling.len();
            } else {
                replaced.push(next);
                at += next.len_utf8();
            }
        }
        replaced
    }

    /// The longest name that starts here and has no letter or digit on either side.
    fn name_at(&self, text: &str, start: usize) -> Option<(&String, &Name)> {
        let (before, rest) = text.split_at(start);
        if before.ends_with(char::is_alphanumeric) {
            return None;
        }
        for end in (1..=self.longest_spelling.min(rest.len())).rev() {
            if let Some((word, after)) = rest.split_at_checked(end)
                && !after.starts_with(char::is_alphanumeric)
                && let Some(found) = self.by_spelling.get_key_value(word)
            {
                return Some(found);
            }
        }
        None
    }
}

fn is_common(name: &str) -> bool {
    let lower = name.to_lowercase();
    name.len() < 3
        || !name.contains(char::is_alphabetic)
        || COMMON_WORDS.contains(&lower.as_str())
        || lower.parse::<Vendor>().is_ok()
        // It may be the stand-in that another name was already given.
        || Pseudonyms::could_be_one(name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn names() -> Names {
        let mut names = Names::default();
        names.add_host("big-box.lab.example");
        for user in ["ada", "zoë", "root", "user1", "0", "1000", "NVIDIA"] {
            names.add_user(user);
        }
        names
    }

    #[test]
    fn only_whole_and_telling_words_are_replaced() {
        let mut pseudonyms = Pseudonyms::default();
        for (text, expected) in [
            ("ada@big-box.lab.example.", "user1@host1."),
            ("big-box:22 run_ada-3 zoë", "host1:22 run_user1-3 user2"),
            ("adapter nada big-boxer", "adapter nada big-boxer"),
            ("root user1 0 1000 NVIDIA", "root user1 0 1000 NVIDIA"),
        ] {
            assert_eq!(names().replace(text, &mut pseudonyms), expected);
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded(1000))]

        #[test]
        fn no_name_or_home_outlasts_its_replacement(
            text in "(ada|zoë|big-box|/home/|/Users/|é|[ x/@.:-]){0,12}"
        ) {
            let mut pseudonyms = Pseudonyms::default();
            let text = super::super::homes::Homes::default().replace(&text, &mut pseudonyms);
            let text = names().replace(&text, &mut pseudonyms);
            for word in text.split(|c: char| !c.is_alphanumeric()) {
                prop_assert!(word != "ada" && word != "zoë", "{text}");
            }
            for below in text.split("/home/").skip(1) {
                prop_assert!(!below.starts_with(['x', 'é', 'b']), "{text}");
            }
        }
    }
}
