//! The formats that weights and caches are kept in.

use std::fmt;
use std::str::FromStr;

use crate::Error;
use crate::text::excerpt;

/// How a number is stored. It is read from its usual names, such as `bf16` or `bfloat16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the field's own name for it")]
pub enum NumberFormat {
    F32,
    F16,
    Bf16,
    Fp8,
    Fp4,
    Int8,
    Int4,
    Q8_0,
    Q5_1,
    Q5_0,
    Q4_1,
    Q4_0,
}

use NumberFormat::*;

/// Each format in the enum's order, with its names and the bytes of 256 numbers, scales included.
const FORMATS: [(NumberFormat, &[&str], u128); 12] = [
    (F32, &["f32", "fp32", "float32", "float"], 1024),
    (F16, &["f16", "fp16", "float16", "half"], 512),
    (Bf16, &["bf16", "bfloat16"], 512),
    (
        Fp8,
        &["fp8", "f8", "fp8_e4m3", "fp8_e5m2", "float8_e4m3fn"],
        256,
    ),
    (Fp4, &["fp4", "mxfp4"], 136),
    (Int8, &["int8"], 256),
    // As AWQ and GPTQ keep it: 128 numbers share a scale and a zero.
    (Int4, &["int4"], 133),
    (Q8_0, &["q8_0"], 272),
    (Q5_1, &["q5_1"], 192),
    (Q5_0, &["q5_0"], 176),
    (Q4_1, &["q4_1"], 160),
    (Q4_0, &["q4_0", "iq4_nl"], 144),
];

impl NumberFormat {
    /// Returns the name used in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        FORMATS[self as usize].1[0]
    }

    pub(crate) fn bytes_of(self, numbers: u128) -> u128 {
        (numbers * FORMATS[self as usize].2).div_ceil(256)
    }

    /// Whether a whole model can be kept in it. The smaller formats are only for matrices and caches.
    pub(crate) fn is_wide(self) -> bool {
        matches!(self, F32 | F16 | Bf16)
    }
}

impl FromStr for NumberFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_ascii_lowercase();
        let name = name.trim_start_matches("torch.");
        match FORMATS.iter().find(|(_, names, _)| names.contains(&name)) {
            Some(&(format, ..)) => Ok(format),
            None => {
                let known = FORMATS.map(|(format, ..)| format.as_str()).join(", ");
                Err(Error::invalid(format!(
                    "{:?} is not one of {known}",
                    excerpt(text)
                )))
            }
        }
    }
}

impl TryFrom<&str> for NumberFormat {
    type Error = Error;

    fn try_from(text: &str) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for NumberFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

serde_as_text!(NumberFormat, str::parse);
schema_as_text!(NumberFormat);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_reads_back_from_each_of_its_names() {
        for (format, names, _) in FORMATS {
            assert_eq!(format.as_str(), names[0]);
            for name in names {
                assert_eq!(name.to_uppercase().parse(), Ok(format));
            }
        }
    }
}
