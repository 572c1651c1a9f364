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
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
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
        let mut unknown = Vec::new();
        for gpu in gpus_of(self, Vendor::Nvidia).chain(gpus_of(self, Vendor::Amd)) {
            if gpu.arch.is_none() {
                unknown.push(gpu.id);
            }
        }
        Targets {
            torch_cuda_arch_list: arch_list(self, Vendor::Nvidia),
            pytorch_rocm_arch: arch_list(self, Vendor::Amd),
            cuda_version: library_version(self, Vendor::Nvidia),
            rocm_version: library_version(self, Vendor::Amd),
            unknown,
        }
    }
}

/// Each known architecture once, oldest first: `8.6;9.0`.
fn arch_list(survey: &Survey, vendor: Vendor) -> Option<String> {
    let archs: BTreeSet<&Arch> = gpus_of(survey, vendor)
        .filter_map(|gpu| gpu.arch.as_ref())
        .collect();
    if archs.is_empty() {
        return None;
    }
    let labels: Vec<String> = archs.into_iter().map(list::label).collect();
    Some(labels.join(";"))
}

fn library_version(survey: &Survey, vendor: Vendor) -> Option<String> {
    gpus_of(survey, vendor).find_map(|gpu| gpu.library_version.clone())
}

/// Each GPU once: a partition counts only where its board is not listed.
fn gpus_of(survey: &Survey, vendor: Vendor) -> impl Iterator<Item = &Device> {
    survey.devices.iter().filter(move |device| {
        device.vendor == vendor && device.kind == Kind::Gpu && !lists_board_of(survey, device)
    })
}

fn lists_board_of(survey: &Survey, device: &Device) -> bool {
    let Some(parent) = device.parent else {
        return false;
    };
    survey.devices.iter().any(|board| board.id == parent)
}
