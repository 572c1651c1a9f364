//! `ssh://[user@]host[:port]`.
//!
//! Only plain names pass. `ssh` would take a leading `-` for an option, and it pastes both names into
//! a user's `ProxyCommand`, which a shell runs.

use std::fmt;
use std::net::Ipv6Addr;
use std::num::NonZeroU16;

use super::endpoint::LONGEST_NAME;

/// What is left out is for the user's SSH configuration to say.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Login {
    pub user: Option<String>,
    /// As it was typed, as it may be an alias. An IPv6 address has no brackets.
    pub host: String,
    pub port: Option<NonZeroU16>,
}

impl Login {
    /// `text` is what follows `ssh://`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.strip_suffix('/').unwrap_or(text);
        let (user, place) = match text.rsplit_once('@') {
            Some((user, place)) => (Some(user), place),
            None => (None, text),
        };
        // A directory's users can be called `name@domain`.
        if user.is_some_and(|user| !is_plain_name(user, "-_.@")) {
            return Err("its user is not a plain name; a password cannot be given".to_owned());
        }
        let (host, port) = split_off_port(place)?;
        let host = match host.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
            Ok(address) => address.to_string(),
            Err(_) if is_plain_name(host, "-_.") => host.to_owned(),
            Err(_) => return Err("it is not a host name or an IP address".to_owned()),
        };
        Ok(Self {
            user: user.map(str::to_owned),
            host,
            port,
        })
    }
}

fn split_off_port(place: &str) -> Result<(&str, Option<NonZeroU16>), String> {
    if place.ends_with(']') || place.parse::<Ipv6Addr>().is_ok() {
        return Ok((place, None));
    }
    let Some((host, digits)) = place.rsplit_once(':') else {
        return Ok((place, None));
    };
    match digits.parse() {
        Ok(port) => Ok((host, Some(port))),
        Err(_) => Err("its port is not a number from 1 to 65535".to_owned()),
    }
}

fn is_plain_name(name: &str, punctuation: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    name.len() <= LONGEST_NAME
        && name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(is_allowed)
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ssh://")?;
        if let Some(user) = &self.user {
            write!(f, "{user}@")?;
        }
        if self.host.contains(':') {
            write!(f, "[{}]", self.host)?;
        } else {
            f.write_str(&self.host)?;
        }
        if let Some(port) = self.port {
            write!(f, ":{port}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn options_and_shell_text_are_refused() {
        for (text, cause) in [
            ("-oProxyCommand=x", "host name"),
            ("-l@a", "user"),
            ("a;b", "host name"),
            ("$(id)@a", "user"),
            ("`id`", "host name"),
            ("me:secret@a", "password"),
            ("a/b", "host name"),
            ("a:0", "port"),
            ("", "host name"),
        ] {
            let message = Login::parse(text).unwrap_err();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded(3000))]

        #[test]
        fn whatever_is_accepted_is_plain_and_reads_back(text in r"[aB1:@\[\]_. $;é/-]{0,6}") {
            if let Ok(login) = Login::parse(&text) {
                for name in login.user.iter().chain([&login.host]) {
                    prop_assert!(!name.starts_with('-') && !name.contains([' ', '$', ';', '/', '[']));
                }
                prop_assert_eq!(Login::parse(&login.to_string()["ssh://".len()..]), Ok(login));
            }
        }
    }
}
