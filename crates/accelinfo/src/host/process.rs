//! Who a process is: its user, its name, and the container or job that it runs in.

use std::collections::HashMap;

use super::job::{Job, job_of};
use super::pod::{Pod, pod_of};
use crate::system::{Pass, native};
use crate::text;
use crate::text::process_stat::{Stat, TICKS_PER_SECOND};

struct SharesHostPids(bool);
struct ProcessNames(HashMap<u32, String>);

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
    pub pod: Option<Pod>,
    pub stat: Option<Stat>,
    pub run_seconds: Option<u64>,
    pub resident_bytes: Option<u64>,
    pub has_ended: bool,
}

/// What `/proc` says of a pid of our namespace. Its arguments are not read here: they hold secrets.
pub(crate) fn identify(pass: &Pass, pid: u32) -> Identity {
    let read = |name: &str| pass.files.text(format!("/proc/{pid}/{name}"));
    let status = read("status").unwrap_or_default();
    let command = match read("comm") {
        Some(name) => Some(name.trim_end_matches('\n').to_owned()),
        None if cfg!(windows) && pass.live => {
            let names = pass.once(|| ProcessNames(native::process_names()));
            names.0.get(&pid).cloned()
        }
        None => text::field(&status, "Name", ':').map(str::to_owned),
    };
    let uid = real_uid(&status);
    let groups = read("cgroup").unwrap_or_default();
    let job = job_of(&groups);
    let stat = stat_of(pass, pid);
    let has_ended = match stat {
        Some(stat) => stat.has_ended(),
        // A capture lacks processes that were running, and `/proc` can hide other users'.
        None => pass.live && cfg!(target_os = "linux") && native::processes::is_gone(pid),
    };
    Identity {
        command: command.filter(|name| !name.is_empty()),
        uid,
        local_user: uid.and_then(|uid| name_in_passwd(pass, uid)),
        pod: pod_of(pass, &groups, job.container.as_deref()),
        job,
        stat,
        run_seconds: stat.and_then(|stat| run_seconds(pass, stat)),
        resident_bytes: text::field(&status, "VmRSS", ':').and_then(text::bytes),
        has_ended,
    }
}

/// A capture does not keep this file, which repeats the process's name.
pub(super) fn stat_of(pass: &Pass, pid: u32) -> Option<Stat> {
    Stat::parse(&pass.files.unrecorded().text(format!("/proc/{pid}/stat"))?)
}

struct UptimeTicks(Option<u64>);

fn run_seconds(pass: &Pass, stat: Stat) -> Option<u64> {
    let uptime = pass.once(|| UptimeTicks(uptime_ticks(pass)));
    Some(uptime.0?.checked_sub(stat.start_time)? / TICKS_PER_SECOND)
}

fn uptime_ticks(pass: &Pass) -> Option<u64> {
    let line = pass.files.unrecorded().line("/proc/uptime")?;
    let seconds: f64 = line.split(' ').next()?.parse().ok()?;
    Some((seconds * TICKS_PER_SECOND as f64).round() as u64)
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
