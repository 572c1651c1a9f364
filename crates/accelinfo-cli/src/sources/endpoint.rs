//! The address of one agent or server, from a URL or any of its short forms.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::num::NonZeroU16;

use hyper::Uri;
use hyper::http::uri::Authority;

pub const LONGEST_NAME: usize = 253;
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
        let uri: Uri = full_url(text)
            .parse()
            .map_err(|cause| format!("it is not a host name, an IP address or a URL: {cause}"))?;
        let secure = match uri.scheme_str() {
            Some("http") => false,
            Some("https") => true,
            _ => return Err("its scheme is not http or https".to_owned()),
        };
        let default_port = if secure { HTTPS_PORT } else { plain_port };
        Ok(Self {
            secure,
            host: host(&uri)?,
            port: port(&uri)?.unwrap_or(default_port),
            prefix: prefix(&uri)?,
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

/// Adds what people leave out and a URL needs: the scheme, and brackets around an IPv6 address.
fn full_url(text: &str) -> String {
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    if authority.parse::<Ipv6Addr>().is_ok() {
        return format!("{scheme}://[{authority}]/{path}");
    }
    // `::1:19000` is no address, so its last part can only be a port.
    if let Some((address, port)) = authority.rsplit_once(':')
        && address.parse::<Ipv6Addr>().is_ok()
    {
        return format!("{scheme}://[{address}]:{port}/{path}");
    }
    format!("{scheme}://{authority}/{path}")
}

/// `Uri` takes nearly anything for a host, and a typing error is better refused than looked up.
fn host(uri: &Uri) -> Result<String, String> {
    let host = uri.host().unwrap_or_default();
    if let Ok(address) = host.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
        return Ok(format!("[{address}]"));
    }
    if is_host_name(host) || host.parse::<Ipv4Addr>().is_ok() {
        Ok(host.to_ascii_lowercase())
    } else {
        Err("it is not a host name or an IP address".to_owned())
    }
}

fn is_host_name(host: &str) -> bool {
    let is_all_numbers = host.chars().all(|c| c.is_ascii_digit() || c == '.');
    !is_all_numbers
        && host.len() <= LONGEST_NAME
        && host.starts_with(|c: char| c.is_ascii_alphanumeric())
        && is_alphanumeric_or(host, "-_.")
}

/// `Uri::port` gives `None` for a bad port as it does for no port, so this reads what follows the host.
fn port(uri: &Uri) -> Result<Option<u16>, String> {
    let authority = uri.authority().map_or("", Authority::as_str);
    if authority.contains('@') {
        return Err("a user cannot go before the host name".to_owned());
    }
    let after_host = &authority[uri.host().map_or(0, str::len)..];
    if after_host.is_empty() {
        return Ok(None);
    }
    if let Some(digits) = after_host.strip_prefix(':')
        && let Ok(port) = digits.parse::<NonZeroU16>()
    {
        return Ok(Some(port.get()));
    }
    Err("its port is not a number from 1 to 65535".to_owned())
}

/// The path, less a route of the agent's that was pasted with it.
fn prefix(uri: &Uri) -> Result<String, String> {
    let path = uri.path().trim_end_matches('/');
    let prefix = path
        .strip_suffix("/metrics")
        .or(path.strip_suffix("/v1/snapshot"))
        .unwrap_or(path);
    if !is_alphanumeric_or(prefix, "/-_.~%:") {
        return Err("its path has a character that a URL cannot".to_owned());
    }
    Ok(prefix.to_owned())
}

fn is_alphanumeric_or(text: &str, others: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || others.contains(c))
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
            ("[::1]x:80", "port"),
            ("me:secret@a", "user"),
            ("a/b?c", "query"),
            ("a#b", "fragment"),
            ("a/b;c", "path"),
            ("a:1:2", "not a host name"),
        ] {
            let message = Endpoint::parse(text, 9777).unwrap_err();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }
}
