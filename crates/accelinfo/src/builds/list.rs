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
    pub code: Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Code {
    Machine,
    /// The driver compiles it at load time.
    Ptx,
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
        let list = match list.split_once('=') {
            Some((name, value)) if name.contains("ARCH") => value,
            _ => list,
        };
        let words = list
            .split(|c: char| c.is_whitespace() || ",;[]()'\"‘’“”".contains(c))
            .filter(|word| !word.is_empty());
        let mut targets = Vec::new();
        for word in words {
            let Some(named) = parse_word(&word.to_ascii_lowercase()) else {
                return Err(Error::invalid(format!(
                    "{:?} is not a target such as 8.6, 9.0+PTX, sm_90, compute_90 or gfx942",
                    excerpt(word)
                )));
            };
            targets.extend(named);
        }
        if targets.is_empty() {
            return Err(Error::invalid("the list of targets is empty"));
        }
        if targets.iter().any(Target::is_nvidia) && !targets.iter().all(Target::is_nvidia) {
            return Err(Error::invalid("the list mixes NVIDIA and AMD targets"));
        }
        Ok(Self {
            targets,
            cuda: None,
        })
    }
}

/// One word can name two targets: `9.0+ptx` is machine code and PTX.
fn parse_word(word: &str) -> Option<Vec<Target>> {
    if word.starts_with("gfx") {
        return Some(vec![parse_amd_target(word)?]);
    }
    let (name, codes) = split_codes(word)?;
    let (name, reach) = split_reach(name);
    let arch = parse_capability(name)?;
    let mut targets = Vec::new();
    for &code in codes {
        targets.push(Target {
            arch: arch.clone(),
            reach,
            code,
        });
    }
    Some(targets)
}

/// Features such as `:xnack-` are ignored.
fn parse_amd_target(word: &str) -> Option<Target> {
    let arch = Arch::from_label(word.split(':').next()?);
    if !matches!(arch, Arch::Gfx { .. }) {
        return None;
    }
    Some(Target {
        arch,
        reach: Reach::Exact,
        code: Code::Machine,
    })
}

/// Takes off the prefix or suffix that says which kinds of code are built.
fn split_codes(word: &str) -> Option<(&str, &'static [Code])> {
    match word.split_once(['+', '-']) {
        Some((name, "ptx")) => Some((name, &[Code::Machine, Code::Ptx])),
        Some((name, "real")) => Some((name, &[Code::Machine])),
        Some((name, "virtual")) => Some((name, &[Code::Ptx])),
        Some(_) => None,
        None => match word.strip_prefix("compute_") {
            Some(name) => Some((name, &[Code::Ptx])),
            None => Some((word, &[Code::Machine])),
        },
    }
}

fn split_reach(name: &str) -> (&str, Reach) {
    if let Some(name) = name.strip_suffix('a') {
        (name, Reach::Exact)
    } else if let Some(name) = name.strip_suffix('f') {
        (name, Reach::Family)
    } else {
        (name, Reach::Usual)
    }
}

/// Reads `8.6`, `86` or `sm_86`.
fn parse_capability(name: &str) -> Option<Arch> {
    let digits = name.trim_start_matches("sm").trim_start_matches('_');
    if digits.contains('.') {
        return Arch::from_capability(digits);
    }
    let number: u32 = digits.parse().ok()?;
    if number < 20 {
        return None;
    }
    Arch::capability(number / 10, number % 10)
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
