//! Lists of build targets, as people paste them.

use std::fmt;
use std::str::FromStr;

use super::CudaVersion;
use crate::Error;
use crate::model::{Arch, Vendor};
use crate::text::excerpt;

/// A binary's targets, all of one vendor.
///
/// It parses from `7.5;8.0;9.0+PTX`, `sm_75,compute_90`, `80-real;90-virtual`, `gfx90a:xnack- gfx942`,
/// or the Python list that `torch.cuda.get_arch_list()` prints.
///
/// ```
/// use accelinfo::{Build, Compatibility, Probe};
///
/// let survey = Probe::builder().simulate(r#"[{"vendor": "nvidia", "arch": "sm_120"}]"#).build()?.survey();
/// let build: Build = "['sm_80', 'sm_90', 'compute_90']".parse()?;
/// assert_eq!(build.check(&survey)[0].runs, Compatibility::Ptx);
/// # Ok::<(), accelinfo::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Build {
    pub(super) targets: Vec<Target>,
    pub(super) cuda: Option<CudaVersion>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Target {
    pub arch: Arch,
    pub reach: Reach,
    /// PTX, which the driver compiles at load time, and not machine code.
    pub is_ptx: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    Usual,
    /// The suffix `f`: later capabilities of the same major only.
    Family,
    /// The suffix `a`: that capability only.
    Exact,
}

impl Build {
    /// Says which toolkit built it, so that the driver's age is checked too.
    #[must_use]
    pub fn with_cuda(self, version: impl Into<Option<CudaVersion>>) -> Self {
        Self {
            cuda: version.into(),
            ..self
        }
    }

    /// Returns the vendor whose GPUs it is for.
    pub fn vendor(&self) -> Vendor {
        if self.targets.iter().all(Target::is_nvidia) {
            Vendor::Nvidia
        } else {
            Vendor::Amd
        }
    }
}

impl FromStr for Build {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self, Error> {
        // A pasted assignment keeps only its value.
        let list = list
            .split_once('=')
            .filter(|(name, _)| name.contains("ARCH"))
            .map_or(list, |(_, value)| value);
        let words = list
            .split(|c: char| c.is_whitespace() || ",;[]()'\"‘’“”".contains(c))
            .filter(|word| !word.is_empty());
        let mut targets = Vec::new();
        for word in words {
            let unknown = || {
                Error::invalid(format!(
                    "{:?} is not a target such as 8.6, 9.0+PTX, sm_90, compute_90 or gfx942",
                    excerpt(word)
                ))
            };
            targets.extend(parse_word(&word.to_ascii_lowercase()).ok_or_else(unknown)?);
        }
        match targets.first() {
            None => Err(Error::invalid("the list of targets is empty")),
            Some(first)
                if targets
                    .iter()
                    .any(|target| target.is_nvidia() != first.is_nvidia()) =>
            {
                Err(Error::invalid("the list mixes NVIDIA and AMD targets"))
            }
            Some(_) => Ok(Self {
                targets,
                cuda: None,
            }),
        }
    }
}

fn parse_word(word: &str) -> Option<Vec<Target>> {
    const CODE: &[bool] = &[false];
    const PTX: &[bool] = &[true];
    const BOTH: &[bool] = &[false, true];
    if word.starts_with("gfx") {
        let arch = Arch::from_label(word.split(':').next()?);
        return matches!(arch, Arch::Gfx { .. }).then(|| {
            vec![Target {
                arch,
                reach: Reach::Exact,
                is_ptx: false,
            }]
        });
    }
    let (name, forms) = match word.split_once(['+', '-']) {
        Some((name, "ptx")) => (name, BOTH),
        Some((name, "real")) => (name, CODE),
        Some((name, "virtual")) => (name, PTX),
        Some(_) => return None,
        None => word
            .strip_prefix("compute_")
            .map_or((word, CODE), |name| (name, PTX)),
    };
    let (name, reach) = match name.strip_suffix('a') {
        Some(name) => (name, Reach::Exact),
        None => name
            .strip_suffix('f')
            .map_or((name, Reach::Usual), |name| (name, Reach::Family)),
    };
    let number = name.trim_start_matches("sm").trim_start_matches('_');
    let arch = Arch::from_capability(number).or_else(|| {
        number
            .parse()
            .ok()
            .filter(|&number| number >= 20)
            .and_then(|number: u32| Arch::capability(number / 10, number % 10))
    })?;
    Some(
        forms
            .iter()
            .map(|&is_ptx| Target {
                arch: arch.clone(),
                reach,
                is_ptx,
            })
            .collect(),
    )
}

/// As PyTorch's build variables write it.
pub(super) fn label(arch: &Arch) -> String {
    match arch {
        Arch::Sm { major, minor } => format!("{major}.{minor}"),
        other => other.to_string(),
    }
}

impl Target {
    fn is_nvidia(&self) -> bool {
        matches!(self.arch, Arch::Sm { .. })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.reach {
            Reach::Exact if self.is_nvidia() => "a",
            Reach::Family => "f",
            _ => "",
        };
        write!(f, "{}{suffix}", label(&self.arch))
    }
}
