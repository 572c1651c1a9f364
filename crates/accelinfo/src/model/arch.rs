//! Architectures, as compilers name them.

use std::fmt;

/// The architecture that code must be built for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Arch {
    /// An NVIDIA compute capability: 9.0 is `sm_90`.
    Sm {
        /// The generation.
        major: u32,
        /// The revision within it.
        minor: u32,
    },
    /// An AMD target: 9, 0, 10 is `gfx90a`.
    Gfx {
        /// The generation.
        major: u32,
        /// The revision within it.
        minor: u32,
        /// The chip within that.
        stepping: u32,
    },
    /// Any other, such as `wormhole` or `rngd`.
    Named(String),
}

impl Arch {
    /// Reads a label as [`Display`](fmt::Display) writes it. What is neither `sm_` nor `gfx` is `Named`.
    pub fn from_label(label: &str) -> Self {
        let lower = label.trim().to_ascii_lowercase();
        Self::from_sm_label(&lower)
            .or_else(|| Self::from_gfx_label(&lower))
            .unwrap_or_else(|| Self::Named(label.to_owned()))
    }

    /// The last digit is the minor, and those before it are the major.
    fn from_sm_label(label: &str) -> Option<Self> {
        let number: u32 = label.strip_prefix("sm_")?.parse().ok()?;
        if number < 10 {
            return None;
        }
        Some(Self::Sm {
            major: number / 10,
            minor: number % 10,
        })
    }

    /// The last two digits are hexadecimal, and those before them are the major, in decimal.
    fn from_gfx_label(label: &str) -> Option<Self> {
        let mut digits = label.strip_prefix("gfx")?.chars();
        let stepping = digits.next_back()?.to_digit(16)?;
        let minor = digits.next_back()?.to_digit(16)?;
        let major = digits.as_str().parse().ok()?;
        Some(Self::Gfx {
            major,
            minor,
            stepping,
        })
    }

    /// Reads a compute capability such as `8.6`.
    pub(crate) fn from_capability(text: &str) -> Option<Self> {
        let (major, minor) = text.trim().split_once('.')?;
        Self::capability(major.parse().ok()?, minor.parse().ok()?)
    }

    pub(crate) fn capability(major: u32, minor: u32) -> Option<Self> {
        if !(1..100).contains(&major) || minor >= 10 {
            return None;
        }
        Some(Self::Sm { major, minor })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sm { major, minor } => f.pad(&format!("sm_{major}{minor}")),
            Self::Gfx {
                major,
                minor,
                stepping,
            } => f.pad(&format!("gfx{major}{minor:x}{stepping:x}")),
            Self::Named(name) => f.pad(name),
        }
    }
}

serde_as_text!(Arch, |label| Ok(Self::from_label(label)));
schema_as_text!(Arch);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_typed_and_written_back() {
        for (label, arch) in [
            (
                "sm_120",
                Arch::Sm {
                    major: 12,
                    minor: 0,
                },
            ),
            (
                "gfx90a",
                Arch::Gfx {
                    major: 9,
                    minor: 0,
                    stepping: 10,
                },
            ),
            (
                "gfx1151",
                Arch::Gfx {
                    major: 11,
                    minor: 5,
                    stepping: 1,
                },
            ),
            ("rngd", Arch::Named("rngd".into())),
        ] {
            assert_eq!(Arch::from_label(label), arch);
            assert_eq!(arch.to_string(), label);
        }
    }
}
