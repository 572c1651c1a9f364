//! The machine around the devices: its name, RAM and CPU packages.

mod cgroup;
mod process;

pub(crate) use process::{identify, job_of, shares_host_pids};

use std::collections::BTreeSet;

use crate::model::{Host, HostMemory};
use crate::system::{Pass, System, native};
use crate::text;

/// What does not change: the name and the packages.
pub(crate) fn identity(system: &System) -> Host {
    let name = system
        .files
        .line("/proc/sys/kernel/hostname")
        .or_else(|| system.live.then(native::host_name)?);
    Host {
        name,
        cpu_packages: cpu_packages(system),
        ..Host::default()
    }
}

pub(crate) fn with_memory(identity: Host, pass: &Pass) -> Host {
    let memory = memory(pass);
    Host {
        memory_total_bytes: memory.map(|memory| memory.total_bytes),
        memory_available_bytes: memory.and_then(|memory| memory.available_bytes),
        memory_limit_bytes: memory.and_then(|memory| memory.limit_bytes),
        ..identity
    }
}

pub(crate) fn memory(pass: &Pass) -> Option<HostMemory> {
    *pass.once(|| linux_memory(pass).or_else(|| pass.live.then(native::memory)?))
}

fn linux_memory(system: &System) -> Option<HostMemory> {
    let meminfo = system.files.text("/proc/meminfo")?;
    let size = |key| text::bytes(text::field(&meminfo, key, ':')?);
    let machine = HostMemory::unlimited(
        size("MemTotal").filter(|&total| total > 0)?,
        size("MemAvailable"),
    );
    let Some(limit) = cgroup::limit(&system.files, machine.total_bytes) else {
        return Some(machine);
    };
    Some(HostMemory {
        available_bytes: machine
            .available_bytes
            .map(|available| available.min(limit.headroom)),
        limit_bytes: Some(limit.bytes),
        ..machine
    })
}

pub(crate) fn cpu_packages(system: &System) -> Option<u32> {
    let files = &system.files;
    let count = |ids: BTreeSet<u32>| u32::try_from(ids.len()).ok().filter(|&count| count > 0);
    // The ids are arbitrary, and -1 (unknown) does not parse.
    let cpus = files.numbered("/sys/devices/system/cpu", "cpu", "");
    count(
        cpus.iter()
            .filter_map(|(_, cpu)| files.number(cpu.join("topology/physical_package_id")))
            .collect(),
    )
    .or_else(|| {
        let cpuinfo = files.text("/proc/cpuinfo")?;
        let ids = text::pairs(&cpuinfo, ':').filter(|(key, _)| *key == "physical id");
        count(ids.filter_map(|(_, id)| id.parse().ok()).collect())
    })
    .or_else(|| system.live.then(native::cpu_packages)?)
}
