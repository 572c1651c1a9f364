//! Sizes as people type them.

use crate::Error;

const FORMS: &str = "write a size such as 40GiB, 40GB, 40G (binary), 1.5 gib or 512M";

/// Reads a size in bytes as `--memory` does: `40GiB`, `40GB`, `40G` (binary) or `1.5 gib`.
///
/// # Errors
///
/// If it has no unit, or is negative, malformed or too large.
pub fn parse_size(text: &str) -> Result<u64, Error> {
    bytes(text.trim()).map_err(|problem| Error::invalid(format!("{problem}; {FORMS}")))
}

fn bytes(text: &str) -> Result<u64, &'static str> {
    if text.starts_with('-') {
        return Err("a size cannot be negative");
    }
    let unit_start = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, unit) = text.split_at(unit_start.unwrap_or(text.len()));
    if number.parse::<f64>().is_err() {
        return Err("it does not start with a number");
    }
    let unit = unit.trim().to_ascii_lowercase();
    if unit.is_empty() {
        return Err("it has no unit");
    }
    let unit_bytes = unit_bytes(&unit).ok_or("its unit is not known")?;
    multiply(number, unit_bytes).ok_or("it is too large")
}

fn unit_bytes(unit: &str) -> Option<u128> {
    if unit == "b" {
        return Some(1);
    }
    let (prefix, suffix) = unit.split_at_checked(1)?;
    let power = "kmgtp".find(prefix)? as u32 + 1;
    match suffix {
        "" | "i" | "ib" => Some(1024u128.pow(power)),
        "b" => Some(1000u128.pow(power)),
        _ => None,
    }
}

/// Whole numbers keep the result exact, and a fraction of a byte is rounded up. `None` on overflow.
fn multiply(number: &str, unit_bytes: u128) -> Option<u64> {
    let (whole, decimals) = number.split_once('.').unwrap_or((number, ""));
    let numerator: u128 = format!("{whole}{decimals}").parse().ok()?;
    let denominator = 10u128.checked_pow(decimals.len().try_into().ok()?)?;
    let bytes = numerator.checked_mul(unit_bytes)?.div_ceil(denominator);
    bytes.try_into().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn sizes_are_read_as_typed() {
        for (text, bytes) in [
            ("40GiB", 40 << 30),
            ("40GB", 40_000_000_000),
            ("40G", 40 << 30),
            ("1.5 gib", 3 << 29),
            ("512M", 512 << 20),
            (".5Ki", 512),
            ("7b", 7),
        ] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn a_refusal_gives_the_cause_and_the_forms() {
        for (text, cause) in [
            ("40", "no unit"),
            ("-1G", "negative"),
            ("99999999999999G", "too large"),
            ("1,5G", "unit"),
            ("G", "number"),
            ("1.2.3G", "number"),
            ("1e3G", "unit"),
        ] {
            let message = parse_size(text).unwrap_err().to_string();
            assert!(
                message.contains(cause) && message.contains("40GiB"),
                "{text}: {message}"
            );
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded(1000))]

        #[test]
        fn any_text_is_read_or_refused(text in "[0-9.]{0,45} ?[kKmGtpiIbBé-]{0,3}") {
            prop_assert!(parse_size(&text).err().is_none_or(|error| error.to_string().ends_with(FORMS)));
        }

        #[test]
        fn whole_mebibytes_are_exact(count in 0..1u64 << 44) {
            prop_assert_eq!(parse_size(&format!("{count}MiB")), Ok(count << 20));
        }
    }
}
