//! Paths in home folders, which name their owner and what the owner works on.

use std::path::Path;

use crate::platforms::{Pseudonyms, Secret};

/// The folders in which each entry is named after its user.
const PARENTS: [&str; 3] = ["/home/", "/Users/", "\\Users\\"];

/// Some accounts have their home in or above these, which readers need.
const SYSTEM_FOLDERS: [&str; 5] = ["/dev", "/etc", "/proc", "/sys", "/usr"];

/// The homes that are known by their whole path, such as `/scratch/ada`.
#[derive(Default)]
pub(super) struct Homes(Vec<Home>);

struct Home {
    path: String,
    user: String,
}

/// A home's path in some text.
struct Mention<'a> {
    /// The bytes up to the end of the home's own name.
    length: usize,
    user: &'a str,
}

impl Homes {
    pub fn add(&mut self, path: &str, user: &str) {
        let path = path.trim_end_matches(['/', '\\']);
        let is_system = SYSTEM_FOLDERS
            .iter()
            .any(|folder| Path::new(path).starts_with(folder));
        let is_found_anyway = Path::new(path).parent() == Some(Path::new("/home"));
        if Path::new(path).is_absolute() && !is_system && !is_found_anyway {
            self.0.push(Home {
                path: path.to_owned(),
                user: user.to_owned(),
            });
        }
    }

    pub fn are_in(&self, text: &str) -> bool {
        text.char_indices()
            .any(|(start, _)| self.mention_at(text, start).is_some())
    }

    /// Turns `/home/ada/project/log` into `/home/user1`.
    pub fn replace(&self, text: &str, pseudonyms: &mut Pseudonyms) -> String {
        let mut replaced = String::new();
        let mut at = 0;
        while let Some(next) = text[at..].chars().next() {
            if let Some(mention) = self.mention_at(text, at) {
                replaced.push_str("/home/");
                replaced.push_str(&pseudonyms.of(Secret::User, mention.user));
                at += mention.length;
                at += text[at..].find(ends_a_path).unwrap_or(text.len() - at);
            } else {
                replaced.push(next);
                at += next.len_utf8();
            }
        }
        replaced
    }

    fn mention_at<'a>(&'a self, text: &'a str, start: usize) -> Option<Mention<'a>> {
        let (before, rest) = text.split_at(start);
        let starts_a_path = rest.starts_with('/') || rest.get(1..3) == Some(":\\");
        // `/root` is a home, and `/dev/root` is not.
        if starts_a_path && !before.ends_with(char::is_alphanumeric) {
            for home in &self.0 {
                if let Some(after) = rest.strip_prefix(&home.path)
                    && !after.starts_with(char::is_alphanumeric)
                {
                    return Some(Mention {
                        length: home.path.len(),
                        user: &home.user,
                    });
                }
            }
        }
        let parent = PARENTS.iter().find(|parent| rest.starts_with(*parent))?;
        let below = &rest[parent.len()..];
        let user = below
            .split(|c| c == '/' || c == '\\' || ends_a_path(c))
            .next()?;
        if user.is_empty() {
            return None;
        }
        Some(Mention {
            length: parent.len() + user.len(),
            user,
        })
    }
}

fn ends_a_path(c: char) -> bool {
    c.is_whitespace() || c.is_control() || "\"'`,:;()[]<>".contains(c)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_path_in_a_home_keeps_only_the_owner_s_pseudonym() {
        let mut homes = Homes::default();
        homes.add("/scratch/u17/", "ada");
        homes.add("/root", "root");
        homes.add("/", "daemon");
        homes.add("/dev", "sys");
        let mut pseudonyms = Pseudonyms::default();
        for (text, expected) in [
            (
                "open(\"/home/ada/a/b.so\"): no",
                "open(\"/home/user1\"): no",
            ),
            ("P=/scratch/u17/lib:/root", "P=/home/user1:/home/user2"),
            ("/export/home/bob/x é", "/export/home/user3 é"),
            (r"C:\Users\bob\x.dll", "C:/home/user3"),
        ] {
            assert_eq!(homes.replace(text, &mut pseudonyms), expected);
        }
        assert!(!homes.are_in("/dev/root /rootfs /scratch/u170 /home/ /dev/kfd"));
    }
}
