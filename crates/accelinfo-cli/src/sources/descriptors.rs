//! How many connections this process can hold.

/// Kept for the standard streams, the runtime and the terminal.
const SPARE: usize = 24;

/// How many requests may be under way at once. `None` if each host can keep a connection open.
pub fn most_requests(hosts: usize) -> Option<usize> {
    let available = raise_limit()?.saturating_sub(SPARE);
    if hosts <= available {
        return None;
    }
    // A request may try IPv6 and IPv4 together, and its socket closes a moment after it ends.
    Some((available / 2).max(1))
}

/// The usual soft limit of 1024 is less than a large fleet needs. Returns the new one, if any.
#[cfg(unix)]
pub fn raise_limit() -> Option<usize> {
    use rustix::process::{Resource, getrlimit, setrlimit};

    use super::hosts::MAX_HOSTS;

    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(4 * MAX_HOSTS as u64);
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(wanted);
        let _ = setrlimit(Resource::Nofile, limit);
    }
    let granted = getrlimit(Resource::Nofile).current?;
    usize::try_from(granted).ok()
}

#[cfg(not(unix))]
pub fn raise_limit() -> Option<usize> {
    None
}
