//! The address of one agent or server, from a URL or any of its short forms.

use std::fmt;
use std::net::Ipv4Addr;

use url::Host;

use super::address::{Address, BAD_HOST, LONGEST_NAME, is_alphanumeric_or};

const HTTPS_PORT: u16 = 443;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    pub secure: bool,
    /// In lower case, and an IPv6 address in brackets.
    host: String,
    port: u16,
    /// Where a proxy has put the routes.
    prefix: String,
}

impl Endpoint {
    /// `plain_port` is for an address with no port, unless it is https.
    pub fn parse(text: &str, plain_port: u16) -> Result<Self, String> {
        if text.contains(['?', '#']) {
            return Err("it cannot have a query or a fragment".to_owned());
        }
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let (secure, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "http" => (false, plain_port),
            "https" => (true, HTTPS_PORT),
            _ => return Err("its scheme is not http or https".to_owned()),
        };
        let address = Address::parse(rest)?;
        if address.user.is_some() {
            return Err("a user cannot go before the host name".to_owned());
        }
        if matches!(&address.host, Host::Domain(name) if !is_name_or_ipv4(name)) {
            return Err(BAD_HOST.to_owned());
        }
        Ok(Self {
            secure,
            host: address.host.to_string().to_ascii_lowercase(),
            port: address.port.map_or(default_port, u16::from),
            prefix: prefix(&address.path)?,
        })
    }

    pub fn url(&self, route: &str) -> String {
        let scheme = if self.secure { "https" } else { "http" };
        format!(
            "{scheme}://{}:{}{}{route}",
            self.host, self.port, self.prefix
        )
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.secure {
            f.write_str("https://")?;
        }
        write!(f, "{}:{}{}", self.host, self.port, self.prefix)
    }
}

/// A typing error is better refused than looked up.
fn is_name_or_ipv4(host: &str) -> bool {
    match Host::parse(host) {
        Ok(Host::Domain(_)) => {
            host.len() <= LONGEST_NAME
                && host.starts_with(|c: char| c.is_ascii_alphanumeric())
                && is_alphanumeric_or(host, "-_.")
        }
        _ => host.parse::<Ipv4Addr>().is_ok(),
    }
}

/// The path, less a route of the agent's that was pasted with it.
fn prefix(path: &str) -> Result<String, String> {
    let prefix = path
        .strip_suffix("/metrics")
        .or(path.strip_suffix("/v1/snapshot"))
        .unwrap_or(path);
    if !is_alphanumeric_or(prefix, "/-_.~%:") {
        return Err("its path has a character that a URL cannot".to_owned());
    }
    Ok(prefix.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_forms_are_spelt_out() {
        for (text, url) in [
            ("A", "http://a:9777"),
            ("HTTPS://a", "https://a:443"),
            ("a:80/metrics/", "http://a:80"),
            ("a/rack/7/v1/snapshot", "http://a:9777/rack/7"),
            ("::1", "http://[::1]:9777"),
            ("::1:80", "http://[::1:80]:9777"),
            ("::1:19000", "http://[::1]:19000"),
            ("https://0:0::1/x", "https://[::1]:443/x"),
        ] {
            assert_eq!(Endpoint::parse(text, 9777).unwrap().url(""), url);
        }
    }

    #[test]
    fn no_part_of_an_address_is_dropped_in_silence() {
        for (text, cause) in [
            ("a:", "port"),
            ("a:0", "port"),
            ("a:http", "port"),
            ("[::1]x:80", "not a host name"),
            ("me:secret@a", "user"),
            ("a/b?c", "query"),
            ("a#b", "fragment"),
            ("a/b;c", "path"),
            ("a:1:2", "port"),
            ("010.1", "not a host name"),
        ] {
            let message = Endpoint::parse(text, 9777).unwrap_err();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }
}
