//! Whether a GPU in exclusive compute mode would turn a new process away.

use crate::model::ComputeMode;
use crate::platforms::common::sensor::{Holder, Reading};
use crate::system::Pass;

/// This one process holds the GPU, and shares it among its clients.
const MPS_SERVER: &str = "nvidia-cuda-mps-server";

/// More than an idle driver uses, and less than a CUDA context on a recent GPU.
const CONTEXT_BYTES: u64 = 256 << 20;

/// `None` in any other mode. `compute` has the compute processes that the driver shows us.
pub(super) fn is_held(
    pass: &Pass,
    reading: &Reading,
    compute: &[Holder],
    program_of: impl Fn(&Holder) -> Option<String>,
) -> Option<bool> {
    if reading.signals.compute_mode != Some(ComputeMode::Exclusive) {
        return None;
    }
    if compute
        .iter()
        .any(|holder| program_of(holder).as_deref() == Some(MPS_SERVER))
        || can_reach_mps(pass)
    {
        return Some(false);
    }
    // A container may not see the process, but it sees its memory.
    let sample = &reading.sample;
    let used = sample.memory_used_bytes.unwrap_or(0);
    let unexplained = used.saturating_sub(sample.graphics_memory_bytes.unwrap_or(0));
    Some(!compute.is_empty() || unexplained >= CONTEXT_BYTES)
}

/// In a container the server's name is hidden, and its socket is passed in.
fn can_reach_mps(pass: &Pass) -> bool {
    let folder = pass.env.get("CUDA_MPS_PIPE_DIRECTORY");
    let socket = format!("{}/control", folder.as_deref().unwrap_or("/tmp/nvidia-mps"));
    pass.files.unrecorded().exists(socket)
}
