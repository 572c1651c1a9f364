//! What to build or download for a machine, and whether a given build runs on it.

mod check;
mod list;
mod version;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use check::{Compatibility, Verdict, best_build};
pub use list::Build;
pub use version::CudaVersion;

use crate::model::{Arch, Device, DeviceId, Kind, Survey, Vendor};

/// What a build for a machine must target: the JSON of `accelinfo targets`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Targets {
    /// The NVIDIA architectures as `TORCH_CUDA_ARCH_LIST` takes them: `8.6;9.0`.
    pub torch_cuda_arch_list: Option<String>,
    /// The AMD architectures as `PYTORCH_ROCM_ARCH` takes them: `gfx90a;gfx942`.
    pub pytorch_rocm_arch: Option<String>,
    /// The newest CUDA that the driver supports.
    pub cuda_version: Option<String>,
    /// The ROCm that is installed. Python wheels can bring their own.
    pub rocm_version: Option<String>,
    /// The NVIDIA and AMD GPUs that the lists lack, because their architecture is unknown.
    pub unknown: Vec<DeviceId>,
}

impl Survey {
    /// Returns what a build for these devices must target. For provisioning, use the installed ones.
    pub fn targets(&self) -> Targets {
        let list = |vendor| {
            let archs: BTreeSet<&Arch> = gpus_of(self, vendor)
                .filter_map(|gpu| gpu.arch.as_ref())
                .collect();
            let labels: Vec<String> = archs.into_iter().map(list::label).collect();
            (!labels.is_empty()).then(|| labels.join(";"))
        };
        let version = |vendor| gpus_of(self, vendor).find_map(|gpu| gpu.library_version.clone());
        let all = gpus_of(self, Vendor::Nvidia).chain(gpus_of(self, Vendor::Amd));
        Targets {
            torch_cuda_arch_list: list(Vendor::Nvidia),
            pytorch_rocm_arch: list(Vendor::Amd),
            cuda_version: version(Vendor::Nvidia),
            rocm_version: version(Vendor::Amd),
            unknown: all
                .filter(|gpu| gpu.arch.is_none())
                .map(|gpu| gpu.id)
                .collect(),
        }
    }
}

/// Each GPU once: a partition counts only where its board is not listed.
fn gpus_of(survey: &Survey, vendor: Vendor) -> impl Iterator<Item = &Device> {
    let has_board = |gpu: &Device| {
        gpu.parent
            .is_some_and(|parent| survey.devices.iter().any(|board| board.id == parent))
    };
    survey
        .devices
        .iter()
        .filter(move |gpu| gpu.vendor == vendor && gpu.kind == Kind::Gpu && !has_board(gpu))
}
