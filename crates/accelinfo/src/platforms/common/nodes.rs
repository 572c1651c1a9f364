//! Device nodes: whether we may open one, and who has.

use std::path::Path;
use std::sync::Arc;

use super::sensor::{Holder, PidSpace};
use crate::model::{Note, NoteKind};
use crate::system::{Access, Files, Pass};

/// Says why this process cannot open `node`, if it cannot.
pub(crate) fn obstacle(files: &Files, node: &str) -> Option<Note> {
    obstacle_of(files.access(node), node)
}

pub(crate) fn obstacle_of(access: Access, node: &str) -> Option<Note> {
    Some(match access {
        Access::Granted => return None,
        Access::Missing => Note::new(NoteKind::DeviceWithheld, format!("{node} is missing"))
            .with_fix("in a container, pass the device in (--device, or --gpus for NVIDIA)"),
        Access::Forbidden => Note::new(
            NoteKind::DeviceWithheld,
            format!("a device cgroup withholds {node}"),
        )
        .with_fix("ask the scheduler or container runtime for the device"),
        Access::Denied => Note::new(
            NoteKind::PermissionDenied,
            format!("this user may not open {node}"),
        )
        .with_fix(
            "add the user to the node's group (often `render` or `video`), then log in again",
        ),
    })
}

/// A descriptor that some process has on an accelerator's node.
pub(crate) struct OpenNode {
    pub pid: u32,
    pub descriptor: u32,
    pub node: String,
}

/// `None` where there is no `/proc`. Other users' descriptors are only seen with privilege.
pub(crate) struct OpenNodes(pub Option<Vec<OpenNode>>);

pub(crate) fn open_nodes(pass: &Pass) -> Arc<OpenNodes> {
    pass.once(|| {
        OpenNodes(if pass.processes {
            scan(&pass.files, &pass.node_prefixes)
        } else {
            None
        })
    })
}

fn scan(files: &Files, prefixes: &[&str]) -> Option<Vec<OpenNode>> {
    let is_accelerator = |target: &Path| {
        target
            .to_str()
            .is_some_and(|path| prefixes.iter().any(|prefix| path.starts_with(prefix)))
    };
    let search = files.unrecorded();
    let processes = search.numbered("/proc", "", "");
    // Even when nothing is found, a capture must show that there was a process table to search.
    files.exists(&processes.first()?.1);
    let mut open = Vec::new();
    for (pid, dir) in processes {
        for (descriptor, link) in search.numbered(dir.join("fd"), "", "") {
            if search
                .link(&link)
                .is_some_and(|target| is_accelerator(&target))
            {
                let node = files
                    .link(&link)
                    .map(|target| target.to_string_lossy().into_owned());
                open.extend(node.map(|node| OpenNode {
                    pid,
                    descriptor,
                    node,
                }));
            }
        }
    }
    Some(open)
}

/// The processes that have a node open for which `is_ours` holds.
pub(crate) fn holders(pass: &Pass, is_ours: impl Fn(&str) -> bool) -> Option<Vec<Holder>> {
    let open = open_nodes(pass);
    let ours = open.0.as_ref()?.iter().filter(|open| is_ours(&open.node));
    Some(Holder::merge(
        ours.map(|open| Holder::new(open.pid, PidSpace::Ours, None)),
    ))
}
