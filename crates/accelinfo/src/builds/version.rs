//! Versions of the CUDA toolkit.

use std::fmt;
use std::str::FromStr;

use crate::Error;
use crate::text::excerpt;

/// A version of the CUDA toolkit. It parses from `12.8`, `12.8.1`, `13` or a wheel's `cu128`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CudaVersion {
    /// The 12 of 12.8.
    pub major: u32,
    /// The 8 of 12.8.
    pub minor: u32,
}

impl FromStr for CudaVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim().trim_matches(['\'', '"']);
        let parse = || {
            if let Some(digits) = text.strip_prefix("cu") {
                return digits.parse().ok().map(|number: u32| Self {
                    major: number / 10,
                    minor: number % 10,
                });
            }
            match text
                .split('.')
                .map(|part| part.parse().ok())
                .collect::<Option<Vec<u32>>>()?[..]
            {
                [major] => Some(Self { major, minor: 0 }),
                [major, minor] | [major, minor, _] => Some(Self { major, minor }),
                _ => None,
            }
        };
        let version = parse().filter(|version| (7..100).contains(&version.major));
        version.ok_or_else(|| {
            Error::invalid(format!(
                "{:?} is not a CUDA version such as 12.8",
                excerpt(text)
            ))
        })
    }
}

impl fmt::Display for CudaVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}
