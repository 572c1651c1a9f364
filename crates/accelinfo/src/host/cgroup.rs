//! The memory limit that cgroups put on this process.

use std::path::{Path, PathBuf};

use crate::system::Files;
use crate::text;

pub(super) struct Limit {
    pub bytes: u64,
    /// The limit less what cannot be reclaimed. The whole limit where usage is unreadable.
    pub headroom: u64,
}

/// The file names of one version of the interface.
struct Version {
    file_system: &'static str,
    limit: &'static str,
    usage: &'static str,
    cache: &'static str,
}

const V1: Version = Version {
    file_system: "cgroup",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    cache: "total_inactive_file",
};
const V2: Version = Version {
    file_system: "cgroup2",
    limit: "memory.max",
    usage: "memory.current",
    cache: "inactive_file",
};

/// The tightest limit from this process's group up to the root. One of `machine_bytes` or more is none.
pub(super) fn limit(files: &Files, machine_bytes: u64) -> Option<Limit> {
    let membership = files.text("/proc/self/cgroup")?;
    let (version, group) = memory_group(&membership)?;
    let (mount_point, dir) = locate(
        &files.text("/proc/self/mountinfo").unwrap_or_default(),
        version,
        group,
    );
    let levels = dir
        .ancestors()
        .take_while(|level| level.starts_with(&mount_point));
    levels
        .filter_map(|level| limit_at(files, version, level))
        .filter(|limit| limit.bytes < machine_bytes)
        .reduce(|a, b| Limit {
            bytes: a.bytes.min(b.bytes),
            headroom: a.headroom.min(b.headroom),
        })
}

fn limit_at(files: &Files, version: &Version, dir: &Path) -> Option<Limit> {
    let own: u64 = files.number(dir.join(version.limit))?;
    let stat = files.text(dir.join("memory.stat")).unwrap_or_default();
    let stat = |key| text::field(&stat, key, ' ')?.parse::<u64>().ok();
    // Version 1 also tells of parents that a container cannot see.
    let bytes = stat("hierarchical_memory_limit").map_or(own, |inherited| inherited.min(own));
    let usage: u64 = files.number(dir.join(version.usage)).unwrap_or(0);
    Some(Limit {
        bytes,
        headroom: bytes.saturating_sub(usage.saturating_sub(stat(version.cache).unwrap_or(0))),
    })
}

/// On a hybrid system version 1 owns memory if it lists it.
fn memory_group(membership: &str) -> Option<(&'static Version, &Path)> {
    let lines = || {
        membership
            .lines()
            .filter_map(|line| line.split_once(':')?.1.split_once(':'))
    };
    let v1 = lines()
        .find(|(controllers, _)| lists_memory(controllers))
        .map(|(_, path)| (&V1, Path::new(path)));
    v1.or_else(|| {
        lines()
            .find(|(controllers, _)| controllers.is_empty())
            .map(|(_, path)| (&V2, Path::new(path)))
    })
}

fn lists_memory(names: &str) -> bool {
    names.split(',').any(|name| name == "memory")
}

/// Returns the hierarchy's mount point, and the group's directory under it.
fn locate(mountinfo: &str, version: &Version, group: &Path) -> (PathBuf, PathBuf) {
    let is_v2 = version.file_system == V2.file_system;
    let mounts = mountinfo.lines().filter_map(|line| {
        let (mount, source) = line.split_once(" - ")?;
        let (mut mount, mut source) = (mount.split(' ').skip(3), source.split(' '));
        let ours = source.next()? == version.file_system && (is_v2 || lists_memory(source.nth(1)?));
        ours.then_some((mount.next()?, mount.next()?))
    });
    let usual = (
        "/",
        if is_v2 {
            "/sys/fs/cgroup"
        } else {
            "/sys/fs/cgroup/memory"
        },
    );
    // A container's mount can show only a subtree, while the group's path is still the host's.
    let (subtree, mount_point) = mounts
        .min_by_key(|(subtree, _)| !group.starts_with(subtree))
        .unwrap_or(usual);
    let below = group.strip_prefix(subtree).unwrap_or(Path::new(""));
    (mount_point.into(), Path::new(mount_point).join(below))
}
