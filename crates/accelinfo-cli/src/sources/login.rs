//! `ssh://[user@]host[:port]`.
//!
//! Only plain names pass. `ssh` would take a leading `-` for an option, and it pastes both names into
//! a user's `ProxyCommand`, which a shell runs.

use std::fmt;
use std::num::NonZeroU16;

use url::Host;

use super::address::{Address, BAD_HOST, LONGEST_NAME, is_alphanumeric_or};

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
        let Address {
            user,
            host,
            port,
            path,
        } = Address::parse(text)?;
        // A directory's users can be called `name@domain`.
        if user
            .as_ref()
            .is_some_and(|user| !is_plain_name(user, "-_.@"))
        {
            return Err("its user is not a plain name; a password cannot be given".to_owned());
        }
        let host = match host {
            Host::Ipv6(address) if path.is_empty() => address.to_string(),
            Host::Domain(name) if path.is_empty() && is_plain_name(&name, "-_.") => name,
            _ => return Err(BAD_HOST.to_owned()),
        };
        Ok(Self { user, host, port })
    }
}

fn is_plain_name(name: &str, punctuation: &str) -> bool {
    name.len() <= LONGEST_NAME
        && name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && is_alphanumeric_or(name, punctuation)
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
