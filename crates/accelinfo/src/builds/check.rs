//! Whether a build runs on a GPU.

use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::list::{Build, Code, Reach, Target};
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

schema_as_text!(Compatibility, "examples": [Self::Native, Self::Ptx, Self::Incompatible, Self::Unknown]);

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
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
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
        let mut verdicts = Vec::new();
        for gpu in gpus_of(survey, self.vendor()) {
            verdicts.push(self.judge(gpu));
        }
        verdicts
    }

    /// Returns whether the survey has a GPU of this build's vendor, and it is known to run on each.
    pub fn runs_on(&self, survey: &Survey) -> bool {
        let verdicts = self.check(survey);
        !verdicts.is_empty() && verdicts.iter().all(|verdict| verdict.runs.is_usable())
    }

    fn judge(&self, gpu: &Device) -> Verdict {
        let verdict = |runs, reason| Verdict {
            device: gpu.id,
            runs,
            reason,
        };
        let Some(arch) = &gpu.arch else {
            return verdict(
                Compatibility::Unknown,
                "its architecture is unknown".to_owned(),
            );
        };
        let Some(target) = self.best_target(arch) else {
            return verdict(
                Compatibility::Incompatible,
                format!("no target covers {arch}"),
            );
        };
        if let Some(cuda) = self.cuda
            && let &Arch::Sm { major, minor } = arch
        {
            if cuda.major >= 13 && (major, minor) < (7, 5) {
                let reason = format!("CUDA {cuda} needs capability 7.5 or later");
                return verdict(Compatibility::Incompatible, reason);
            }
            if let Some(obstacle) = driver_obstacle(gpu, cuda, target.code) {
                return obstacle;
            }
        }
        match target.code {
            Code::Machine => verdict(Compatibility::Native, format!("it has code for {target}")),
            Code::Ptx => {
                let reason = format!("the driver compiles PTX for {target} at load time");
                verdict(Compatibility::Ptx, reason)
            }
        }
    }

    /// Of the targets that cover `gpu`, machine code comes before PTX, and then the newest wins.
    fn best_target(&self, gpu: &Arch) -> Option<&Target> {
        self.targets
            .iter()
            .filter(|target| self.covers(target, gpu))
            .max_by_key(|target| (target.code == Code::Machine, &target.arch))
    }

    fn covers(&self, target: &Target, gpu: &Arch) -> bool {
        let (Some(built_for), Some(capability)) = (capability_of(&target.arch), capability_of(gpu))
        else {
            return target.arch == *gpu;
        };
        if target.reach == Reach::Usual && target.code == Code::Ptx {
            return capability >= built_for;
        }
        let involves_jetson =
            JETSON_CAPABILITIES.contains(&built_for) || JETSON_CAPABILITIES.contains(&capability);
        let jetson_is_common = self
            .cuda
            .is_some_and(|cuda| cuda >= FIRST_CUDA_COMMON_TO_JETSON);
        if target.reach == Reach::Exact || (involves_jetson && !jetson_is_common) {
            return capability == built_for;
        }
        let same_major = capability.0 == built_for.0;
        same_major && capability >= built_for
    }
}

/// The major and the minor, which compare as capabilities do.
fn capability_of(arch: &Arch) -> Option<(u32, u32)> {
    match *arch {
        Arch::Sm { major, minor } => Some((major, minor)),
        _ => None,
    }
}

/// Machine code needs a driver of the toolkit's major version, and PTX one as new as the toolkit.
fn driver_obstacle(gpu: &Device, cuda: CudaVersion, code: Code) -> Option<Verdict> {
    let verdict = |runs, reason| {
        Some(Verdict {
            device: gpu.id,
            runs,
            reason,
        })
    };
    if let Some(version) = &gpu.library_version
        && let Ok(supported) = version.parse::<CudaVersion>()
    {
        if supported.major < cuda.major {
            let reason = format!("CUDA {cuda} needs a newer driver; this one supports {supported}");
            return verdict(Compatibility::Incompatible, reason);
        }
        if code == Code::Ptx && supported < cuda {
            let reason = format!(
                "PTX from CUDA {cuda} needs a driver as new; this one supports {supported}"
            );
            return verdict(Compatibility::Incompatible, reason);
        }
        return None;
    }

    // The driver's own version tells only which major CUDA it supports.
    if let Some(version) = &gpu.driver_version
        && let Some(&driver) = version_numbers(version).first()
        && let Some(floor) = driver_floor(cuda.major)
    {
        if driver < floor {
            let reason = format!("CUDA {cuda} needs driver {floor} or later");
            return verdict(Compatibility::Incompatible, reason);
        }
        let supports_next_major = driver_floor(cuda.major + 1).is_some_and(|next| driver >= next);
        if code == Code::Machine || cuda.minor == 0 || supports_next_major {
            return None;
        }
    }
    let reason = format!("it is not known whether the driver supports CUDA {cuda}");
    verdict(Compatibility::Unknown, reason)
}

fn driver_floor(cuda_major: u32) -> Option<u32> {
    for (major, floor) in DRIVER_FLOORS {
        if major == cuda_major {
            return Some(floor);
        }
    }
    None
}

/// How good a build is. The fields compare in order, and the greater is the better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    worst: Compatibility,
    gpus: usize,
    cuda: Option<CudaVersion>,
    position: Reverse<usize>,
}

/// Returns the position of the best build that runs on every GPU of its vendor, if any does.
///
/// Machine code beats PTX. Then come the build that uses more GPUs, the newer CUDA, and the earlier in the list.
pub fn best_build(builds: &[Build], survey: &Survey) -> Option<usize> {
    let mut ranks = Vec::new();
    for (position, build) in builds.iter().enumerate() {
        let verdicts = build.check(survey);
        if let Some(worst) = verdicts.iter().map(|verdict| verdict.runs).min()
            && worst.is_usable()
        {
            ranks.push(Rank {
                worst,
                gpus: verdicts.len(),
                cuda: build.cuda,
                position: Reverse(position),
            });
        }
    }
    let best = ranks.into_iter().max()?;
    Some(best.position.0)
}
