//! Who a process is: its user, its name, and the container or job that it runs in.

use std::collections::HashMap;
use std::sync::Mutex;

use super::job::job_of;
use crate::model::Process;
use crate::system::{Pass, lock, native};
use crate::text;

struct SharesHostPids(bool);

/// Whether a pid of the host means the same process here.
pub(crate) fn shares_host_pids(pass: &Pass) -> bool {
    // The kernel gives the first pid namespace a fixed number.
    const HOST_NAMESPACE: &str = "pid:[4026531836]";
    pass.once(|| {
        SharesHostPids(
            pass.files
                .link_name("/proc/self/ns/pid")
                .is_none_or(|name| name == HOST_NAMESPACE),
        )
    })
    .0
}

/// Adds what `/proc` says of a pid of our namespace. Arguments are never read: they hold secrets.
pub(crate) fn identify(pass: &Pass, process: &mut Process) {
    let read = |name: &str| pass.files.text(format!("/proc/{}/{name}", process.pid));
    let status = read("status").unwrap_or_default();
    let name = read("comm").map(|name| name.trim_end_matches('\n').to_owned());
    let name = name
        .or_else(|| text::field(&status, "Name", ':').map(str::to_owned))
        .filter(|name| !name.is_empty());
    let uid = text::field(&status, "Uid", ':')
        .and_then(|ids| ids.split_whitespace().next()?.parse().ok());
    let job = read("cgroup")
        .map(|groups| job_of(&groups))
        .unwrap_or_default();
    process.command = name.or(process.command.take());
    process.user = uid.map(|uid| user_name(pass, uid));
    (process.container, process.slurm_job) = (job.container, job.slurm_job);
}

#[derive(Default)]
struct UserNames(Mutex<HashMap<u32, String>>);

fn user_name(pass: &Pass, uid: u32) -> String {
    let names = pass.once(UserNames::default);
    if let Some(name) = lock(&names.0).get(&uid) {
        return name.clone();
    }
    let in_passwd = || {
        let is_ours = |line: &&str| {
            line.split(':')
                .nth(2)
                .is_some_and(|id| id.parse() == Ok(uid))
        };
        Some(
            pass.files
                .text("/etc/passwd")?
                .lines()
                .find(is_ours)?
                .split(':')
                .next()?
                .to_owned(),
        )
    };
    let name = in_passwd()
        .or_else(|| pass.live.then(|| native::user_name(uid))?)
        .unwrap_or_else(|| uid.to_string());
    lock(&names.0).insert(uid, name.clone());
    name
}
