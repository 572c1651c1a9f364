//! The node of unified memory, which CUDA opens at its start and `nvidia-smi` never does.

use crate::host;
use crate::platforms::common::inspection::Inspection;
use crate::system::{Access, System};

const NODE: &str = "/dev/nvidia-uvm";

/// CUDA runs this helper, which is setuid root, to load the module and make the node.
const HELPER: &str = "/usr/bin/nvidia-modprobe";

pub(super) fn inspect(system: &System) -> Inspection {
    match system.files.access(NODE) {
        Access::Granted => Inspection::passed(),
        Access::Denied => Inspection::failed(
            format!("this user may not open {NODE}, so CUDA cannot start"),
            "give it the mode and group of /dev/nvidiactl",
        ),
        Access::Forbidden => Inspection::failed(
            format!("a device cgroup withholds {NODE}, so CUDA cannot start"),
            "allow that node too; its major number can change at each boot",
        ),
        Access::Missing => missing(system),
    }
}

fn missing(system: &System) -> Inspection {
    // Windows has no nodes, and a sysroot may have been saved without them.
    if !system.files.exists("/dev/nvidiactl") {
        return Inspection::unknown();
    }
    if host::is_in_container(system) {
        return Inspection::failed(
            format!("this container has no {NODE}, so CUDA cannot start although nvidia-smi works"),
            "run `nvidia-modprobe -u -c 0` on the host, then start the container again with that node",
        );
    }
    if system.files.exists(HELPER) {
        return Inspection::unknown();
    }
    Inspection::doubtful(
        format!("{NODE} is missing, and so is nvidia-modprobe, with which CUDA would create it"),
        "install nvidia-modprobe, or have root load nvidia_uvm and create the node at boot",
    )
}
