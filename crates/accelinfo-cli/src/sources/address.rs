//! `[user@]host[:port][/path]`, as agents' URLs and SSH hosts have it after their scheme.

use std::net::Ipv6Addr;
use std::num::NonZeroU16;

use url::{Host, ParseError, Position, Url};

pub const LONGEST_NAME: usize = 253;
pub const BAD_HOST: &str = "it is not a host name or an IP address";
const BAD_PORT: &str = "its port is not a number from 1 to 65535";

pub struct Address {
    /// With any password, and as it was typed.
    pub user: Option<String>,
    /// A name or an IPv4 address is as it was typed.
    pub host: Host,
    pub port: Option<NonZeroU16>,
    /// With any query and fragment, and without a final slash.
    pub path: String,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (authority, path) = text.split_once('/').unwrap_or((text, ""));
        let (user, place) = match authority.rsplit_once('@') {
            Some((user, place)) => (Some(user.to_owned()), place),
            None => (None, authority),
        };
        let place = with_brackets(place);
        // Under `http`, the parser would drop a port of 80 and read `010.1` as the address 8.0.0.1.
        let url = match Url::parse(&format!("any://{place}/{path}")) {
            Ok(url) => url,
            Err(ParseError::InvalidPort) => return Err(BAD_PORT.to_owned()),
            Err(_) => return Err(BAD_HOST.to_owned()),
        };
        if url.port() == Some(0) || place.ends_with(':') {
            return Err(BAD_PORT.to_owned());
        }
        Ok(Self {
            user,
            host: url.host().ok_or(BAD_HOST)?.to_owned(),
            port: url.port().and_then(NonZeroU16::new),
            path: url[Position::BeforePath..].trim_end_matches('/').to_owned(),
        })
    }
}

/// People leave out the brackets that a URL needs around an IPv6 address.
fn with_brackets(place: &str) -> String {
    if place.parse::<Ipv6Addr>().is_ok() {
        return format!("[{place}]");
    }
    // `::1:19000` is no address, so its last part can only be a port.
    match place.rsplit_once(':') {
        Some((host, port)) if host.parse::<Ipv6Addr>().is_ok() => format!("[{host}]:{port}"),
        _ => place.to_owned(),
    }
}

/// Whether `text` has only ASCII letters and digits, and the characters of `others`.
pub fn is_alphanumeric_or(text: &str, others: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}
