//! Who a process is: its user, its name, and the container or job that it runs in.

use super::job::{Job, job_of};
use crate::system::Pass;
use crate::text;

struct SharesHostPids(bool);

/// Whether a pid of the host means the same process here.
pub(crate) fn shares_host_pids(pass: &Pass) -> bool {
    // The kernel gives the first pid namespace a fixed number.
    const HOST_NAMESPACE: &str = "pid:[4026531836]";
    let answer = pass.once(|| {
        let namespace = pass.files.link_name("/proc/self/ns/pid");
        SharesHostPids(namespace.is_none_or(|name| name == HOST_NAMESPACE))
    });
    answer.0
}

pub(crate) struct Identity {
    pub command: Option<String>,
    pub uid: Option<u32>,
    /// The name that `/etc/passwd` has for that user.
    pub local_user: Option<String>,
    pub job: Job,
}

/// What `/proc` says of a pid of our namespace. Arguments are never read: they hold secrets.
pub(crate) fn identify(pass: &Pass, pid: u32) -> Identity {
    let read = |name: &str| pass.files.text(format!("/proc/{pid}/{name}"));
    let status = read("status").unwrap_or_default();
    let command = match read("comm") {
        Some(name) => Some(name.trim_end_matches('\n').to_owned()),
        None => text::field(&status, "Name", ':').map(str::to_owned),
    };
    let uid = real_uid(&status);
    Identity {
        command: command.filter(|name| !name.is_empty()),
        uid,
        local_user: uid.and_then(|uid| name_in_passwd(pass, uid)),
        job: job_of(&read("cgroup").unwrap_or_default()),
    }
}

fn real_uid(status: &str) -> Option<u32> {
    let ids = text::field(status, "Uid", ':')?;
    ids.split_whitespace().next()?.parse().ok()
}

struct Passwd(String);

fn name_in_passwd(pass: &Pass, uid: u32) -> Option<String> {
    let passwd = pass.once(|| Passwd(pass.files.text("/etc/passwd").unwrap_or_default()));
    for line in passwd.0.lines() {
        let mut cells = line.split(':');
        if let (Some(name), Some(id)) = (cells.next(), cells.nth(1))
            && id.parse() == Ok(uid)
        {
            return Some(name.to_owned());
        }
    }
    None
}
