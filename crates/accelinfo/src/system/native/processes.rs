//! The processes of this machine, whatever sysroot is being read. Without `/proc` little is known.

use std::ffi::CStr;
use std::fs;

use crate::text::{self, process_stat::Stat};

/// Ends a walk through parents that change under it.
const MOST_GENERATIONS: usize = 256;

/// After `unshare --pid`, `/proc` can still be the host's, where our pids name other processes.
fn read(pid: u32, file: &str) -> Option<String> {
    if cfg!(windows) {
        return None;
    }
    let own_entry = fs::read_link("/proc/self").unwrap_or_default();
    if own_entry.to_str()?.parse() != Ok(std::process::id()) {
        log::debug!("cannot follow process {pid}, as /proc is missing or of another pid namespace");
        return None;
    }
    let bytes = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn stat_of(pid: u32) -> Option<Stat> {
    Stat::parse(&read(pid, "stat")?)
}

/// One process, told apart from a later one with its pid.
#[derive(Clone, Copy)]
pub(crate) struct LiveProcess {
    pub pid: u32,
    start_time: Option<u64>,
}

impl LiveProcess {
    pub fn new(pid: u32) -> Self {
        Self {
            pid,
            start_time: stat_of(pid).map(|stat| stat.start_time),
        }
    }

    pub fn has_ended(self) -> bool {
        match stat_of(self.pid) {
            Some(stat) => {
                stat.has_ended() || self.start_time.is_some_and(|time| time != stat.start_time)
            }
            None => is_gone(self.pid),
        }
    }
}

/// Whether `/proc` proves that `pid` is still the process that started then.
#[cfg(target_os = "linux")]
pub(crate) fn is_running_since(pid: u32, start_time: u64) -> bool {
    stat_of(pid).is_some_and(|stat| stat.start_time == start_time && !stat.has_ended())
}

/// `/proc` can hide other users' processes, which the null signal still finds.
#[cfg(unix)]
pub(crate) fn is_gone(pid: u32) -> bool {
    use rustix::process::{Pid, test_kill_process};
    match i32::try_from(pid).ok().and_then(Pid::from_raw) {
        Some(pid) => test_kill_process(pid) == Err(rustix::io::Errno::SRCH),
        None => true,
    }
}

#[cfg(not(unix))]
pub(crate) fn is_gone(_pid: u32) -> bool {
    false
}

pub(crate) fn is_stopped(pid: u32) -> bool {
    stat_of(pid).is_some_and(|stat| stat.state == 'T')
}

/// The name of the process that keeps a job's lease. Linux allows 15 bytes.
pub(crate) const KEEPER_NAME: &CStr = c"accelinfo-lease";

pub(crate) fn is_keeper(pid: u32) -> bool {
    read(pid, "comm").is_some_and(|name| name.trim_end().as_bytes() == KEEPER_NAME.to_bytes())
}

/// Whether `pid` is `ancestor`, or descends from it.
pub(crate) fn descends_from(mut pid: u32, ancestor: u32) -> bool {
    for _ in 0..MOST_GENERATIONS {
        if pid == ancestor {
            return true;
        }
        match stat_of(pid) {
            Some(stat) => pid = stat.parent,
            None => break,
        }
    }
    false
}

pub(crate) fn user_of(pid: u32) -> Option<u32> {
    let status = read(pid, "status")?;
    text::field(&status, "Uid", ':')?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

/// Pids mean the same to two processes only if this is the same.
pub(crate) fn pid_namespace() -> Option<String> {
    Some(
        fs::read_link("/proc/self/ns/pid")
            .ok()?
            .to_str()?
            .to_owned(),
    )
}

/// Gives this process, and all that it starts, the id of a job.
///
/// The id is stored as the limit on file locks, which Linux has not enforced since 2.4. Unlike a descriptor,
/// a variable, a parent or a session, it survives all that daemons and launchers do.
#[cfg(target_os = "linux")]
pub(crate) fn set_job_id(job_id: u64) {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut limit = getrlimit(Resource::Locks);
    limit.current = Some(job_id);
    // Under a lower hard limit the job has no id, and is followed by its pid and descriptors.
    let _ = setrlimit(Resource::Locks, limit);
}

#[cfg(all(unix, not(target_os = "linux")))]
pub(crate) fn set_job_id(_job_id: u64) {}

pub(crate) fn job_id_of(pid: u32) -> Option<u64> {
    let limits = read(pid, "limits")?;
    let (_, rest) = limits.split_once("Max file locks")?;
    rest.split_whitespace().next()?.parse().ok()
}

/// Any running process that has this job id.
#[cfg(unix)]
pub(crate) fn find_by_job_id(job_id: u64) -> Option<LiveProcess> {
    for entry in fs::read_dir("/proc").ok()?.flatten() {
        if let Ok(pid) = entry.file_name().to_string_lossy().parse()
            && job_id_of(pid) == Some(job_id)
        {
            let process = LiveProcess::new(pid);
            if !process.has_ended() {
                return Some(process);
            }
        }
    }
    None
}
