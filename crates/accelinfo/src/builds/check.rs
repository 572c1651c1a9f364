//! Whether a build runs on a GPU.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::list::{Build, Reach, Target};
use super::{CudaVersion, gpus_of};
use crate::model::{Arch, Device, DeviceId, Survey};
use crate::text::version_numbers;

/// The first driver of each major CUDA.
const DRIVER_FLOORS: [(u32, u32); 3] = [(11, 450), (12, 525), (13, 580)];

/// Jetsons up to Orin take only machine code of their own, unless CUDA 13.2 or later built it.
const JETSON_CAPABILITIES: [(u32, u32); 4] = [(5, 3), (6, 2), (7, 2), (8, 7)];
const FIRST_CUDA_COMMON_TO_JETSON: CudaVersion = CudaVersion {
    major: 13,
    minor: 2,
};

/// How a build runs on a GPU, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Compatibility {
    /// It does not run.
    Incompatible,
    /// The GPU's architecture or its driver's version is unknown.
    Unknown,
    /// The driver compiles its PTX at load time, so it starts slowly.
    Ptx,
    /// It has machine code for the GPU.
    Native,
}

impl Compatibility {
    /// Returns whether it is known to run.
    pub fn is_usable(self) -> bool {
        self >= Self::Ptx
    }
}

impl fmt::Display for Compatibility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Incompatible => "does not run",
            Self::Unknown => "cannot be judged",
            Self::Ptx => "runs by PTX",
            Self::Native => "runs natively",
        })
    }
}

/// How a build runs on one GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The GPU.
    pub device: DeviceId,
    /// The answer.
    pub runs: Compatibility,
    /// Why, for people. Its wording may change in any release.
    pub reason: String,
}

impl Build {
    /// Judges every GPU of this build's vendor. The answer is empty if the survey has none.
    pub fn check(&self, survey: &Survey) -> Vec<Verdict> {
        let verdicts = gpus_of(survey, self.vendor()).map(|gpu| {
            let (runs, reason) = self.judge(gpu);
            Verdict {
                device: gpu.id,
                runs,
                reason,
            }
        });
        verdicts.collect()
    }

    fn judge(&self, gpu: &Device) -> (Compatibility, String) {
        let Some(arch) = &gpu.arch else {
            return (
                Compatibility::Unknown,
                "its architecture is unknown".to_owned(),
            );
        };
        let best = |is_ptx| {
            self.targets
                .iter()
                .filter(|target| target.is_ptx == is_ptx && self.covers(target, arch))
                .max_by_key(|target| &target.arch)
        };
        let (runs, reason) = match (best(false), best(true)) {
            (Some(target), _) => (Compatibility::Native, format!("it has code for {target}")),
            (None, Some(target)) => (
                Compatibility::Ptx,
                format!("the driver compiles PTX for {target} at load time"),
            ),
            (None, None) => {
                return (
                    Compatibility::Incompatible,
                    format!("no target covers {arch}"),
                );
            }
        };
        match (self.cuda, arch) {
            (Some(cuda), &Arch::Sm { major, minor })
                if cuda.major >= 13 && (major, minor) < (7, 5) =>
            {
                (
                    Compatibility::Incompatible,
                    format!("CUDA {cuda} needs capability 7.5 or later"),
                )
            }
            (Some(cuda), Arch::Sm { .. }) => {
                driver_obstacle(gpu, cuda, runs).unwrap_or((runs, reason))
            }
            _ => (runs, reason),
        }
    }

    fn covers(&self, target: &Target, gpu: &Arch) -> bool {
        let (
            &Arch::Sm { major, minor },
            &Arch::Sm {
                major: gpu_major,
                minor: gpu_minor,
            },
        ) = (&target.arch, gpu)
        else {
            return target.arch == *gpu;
        };
        let (built_for, gpu) = ((major, minor), (gpu_major, gpu_minor));
        let jetson_apart = [built_for, gpu]
            .iter()
            .any(|capability| JETSON_CAPABILITIES.contains(capability))
            && self
                .cuda
                .is_none_or(|cuda| cuda < FIRST_CUDA_COMMON_TO_JETSON);
        match target.reach {
            Reach::Usual if target.is_ptx => gpu >= built_for,
            Reach::Usual | Reach::Family if !jetson_apart => {
                gpu_major == major && gpu_minor >= minor
            }
            _ => gpu == built_for,
        }
    }
}

/// Machine code needs a driver of the toolkit's major version, and PTX one as new as the toolkit.
fn driver_obstacle(
    gpu: &Device,
    cuda: CudaVersion,
    runs: Compatibility,
) -> Option<(Compatibility, String)> {
    let too_old = |reason| Some((Compatibility::Incompatible, reason));
    if let Some(supported) = gpu
        .library_version
        .as_ref()
        .and_then(|version| version.parse::<CudaVersion>().ok())
    {
        return match runs {
            _ if supported.major < cuda.major => too_old(format!(
                "CUDA {cuda} needs a newer driver; this one supports {supported}"
            )),
            Compatibility::Ptx if supported < cuda => too_old(format!(
                "PTX from CUDA {cuda} needs a driver as new; this one supports {supported}"
            )),
            _ => None,
        };
    }
    let driver = gpu
        .driver_version
        .as_deref()
        .and_then(|version| version_numbers(version).first().copied());
    let floor = |major| {
        DRIVER_FLOORS
            .iter()
            .find(|(known, _)| *known == major)
            .map(|&(_, floor)| floor)
    };
    let reaches = |major| {
        driver
            .zip(floor(major))
            .map(|(driver, floor)| driver >= floor)
    };
    match reaches(cuda.major) {
        Some(false) => too_old(format!(
            "CUDA {cuda} needs driver {} or later",
            floor(cuda.major)?
        )),
        Some(true)
            if runs == Compatibility::Native
                || cuda.minor == 0
                || reaches(cuda.major + 1) == Some(true) =>
        {
            None
        }
        _ => Some((
            Compatibility::Unknown,
            format!("it is not known whether the driver supports CUDA {cuda}"),
        )),
    }
}

/// Returns the position of the best build that runs on every GPU of its vendor, if any does.
///
/// Machine code beats PTX. Then come the build that uses more GPUs, the newer CUDA, and the earlier in the list.
pub fn best_build(builds: &[Build], survey: &Survey) -> Option<usize> {
    let ranks = builds.iter().enumerate().filter_map(|(position, build)| {
        let verdicts = build.check(survey);
        let worst = verdicts
            .iter()
            .map(|verdict| verdict.runs)
            .min()
            .filter(|worst| worst.is_usable())?;
        Some((
            worst,
            verdicts.len(),
            build.cuda,
            std::cmp::Reverse(position),
        ))
    });
    ranks.max().map(|(.., position)| position.0)
}
