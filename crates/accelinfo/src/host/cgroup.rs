//! The memory limit that cgroups put on this process.

use std::path::Path;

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
    usual_mount_point: &'static str,
    limit: &'static str,
    usage: &'static str,
    cache: &'static str,
}

const V1: Version = Version {
    file_system: "cgroup",
    usual_mount_point: "/sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    cache: "total_inactive_file",
};
const V2: Version = Version {
    file_system: "cgroup2",
    usual_mount_point: "/sys/fs/cgroup",
    limit: "memory.max",
    usage: "memory.current",
    cache: "inactive_file",
};

/// This process's group in the hierarchy that controls memory.
struct Group<'a> {
    version: &'static Version,
    path: &'a Path,
}

/// Where a hierarchy is mounted.
struct Mount<'a> {
    /// The group that appears at the mount point.
    subtree: &'a Path,
    point: &'a Path,
}

/// The tightest limit from this process's group up to the root. One of `machine_bytes` or more is none.
pub(super) fn limit(files: &Files, machine_bytes: u64) -> Option<Limit> {
    let membership = files.text("/proc/self/cgroup")?;
    let group = memory_group(&membership)?;
    let mountinfo = files.text("/proc/self/mountinfo").unwrap_or_default();
    let mount = mount_of(&mountinfo, &group);
    // A container's mount can show only a subtree, while the group's path is still the host's.
    let below = group
        .path
        .strip_prefix(mount.subtree)
        .unwrap_or(Path::new(""));

    let mut limits = Vec::new();
    for dir in mount.point.join(below).ancestors() {
        if !dir.starts_with(mount.point) {
            break;
        }
        let Some(own_bytes) = files.number::<u64>(dir.join(group.version.limit)) else {
            continue;
        };
        let stat = files.text(dir.join("memory.stat")).unwrap_or_default();
        // Version 1 also tells of all parents, even those that a container cannot see.
        let inherited = statistic(&stat, "hierarchical_memory_limit");
        let bytes = own_bytes.min(inherited.unwrap_or(u64::MAX));
        if bytes < machine_bytes {
            let usage: u64 = files.number(dir.join(group.version.usage)).unwrap_or(0);
            let reclaimable = statistic(&stat, group.version.cache).unwrap_or(0);
            let headroom = bytes.saturating_sub(usage.saturating_sub(reclaimable));
            limits.push(Limit { bytes, headroom });
        } else if inherited.is_some() {
            break;
        }
    }
    Some(Limit {
        bytes: limits.iter().map(|limit| limit.bytes).min()?,
        headroom: limits.iter().map(|limit| limit.headroom).min()?,
    })
}

fn statistic(stat: &str, key: &str) -> Option<u64> {
    text::field(stat, key, ' ')?.parse().ok()
}

/// On a hybrid system version 1 owns memory if it lists it.
fn memory_group(membership: &str) -> Option<Group<'_>> {
    let mut unified = None;
    for line in membership.lines() {
        let fields: Vec<&str> = line.splitn(3, ':').collect();
        let [_id, controllers, path] = fields[..] else {
            continue;
        };
        let path = Path::new(path);
        if lists_memory(controllers) {
            return Some(Group { version: &V1, path });
        }
        if controllers.is_empty() && unified.is_none() {
            unified = Some(Group { version: &V2, path });
        }
    }
    unified
}

fn lists_memory(names: &str) -> bool {
    names.split(',').any(|name| name == "memory")
}

/// The first mount that shows the group, or else the hierarchy's first, or else the usual place.
fn mount_of<'a>(mountinfo: &'a str, group: &Group) -> Mount<'a> {
    let mut first = None;
    for line in mountinfo.lines() {
        let Some(mount) = parse_mount(line, group.version) else {
            continue;
        };
        if group.path.starts_with(mount.subtree) {
            return mount;
        }
        if first.is_none() {
            first = Some(mount);
        }
    }
    first.unwrap_or(Mount {
        subtree: Path::new("/"),
        point: Path::new(group.version.usual_mount_point),
    })
}

/// Reads a line of `mountinfo`, if it mounts this version's hierarchy for memory:
/// `ID PARENT DEVICE SUBTREE POINT ... - FILE_SYSTEM SOURCE OPTIONS`.
fn parse_mount<'a>(line: &'a str, version: &Version) -> Option<Mount<'a>> {
    let (mount, source) = line.split_once(" - ")?;
    let mut source = source.split(' ');
    if source.next()? != version.file_system {
        return None;
    }
    // Version 1 has a hierarchy for each controller, which its options name.
    if version.file_system == V1.file_system && !lists_memory(source.nth(1)?) {
        return None;
    }
    let mut mount = mount.split(' ').skip(3);
    let subtree = Path::new(mount.next()?);
    let point = Path::new(mount.next()?);
    Some(Mount { subtree, point })
}
