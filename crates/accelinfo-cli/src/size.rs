//! Sizes as people type them.

const FORMS: &str = "write a size such as 40GiB, 40GB, 40G (binary), 1.5 gib or 512M";

pub fn parse(text: &str) -> Result<u64, String> {
    let refuse = |problem| format!("{problem}; {FORMS}");
    let text = text.trim();
    let (number, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    );
    let (whole, decimals) = number.split_once('.').unwrap_or((number, ""));
    if text.starts_with('-') {
        return Err(refuse("a size cannot be negative"));
    }
    if number.parse::<f64>().is_err() {
        return Err(refuse("it does not start with a number"));
    }
    let scale = match unit.trim().to_ascii_lowercase().as_str() {
        "" => return Err(refuse("it has no unit")),
        unit => scale(unit).ok_or_else(|| refuse("its unit is not known"))?,
    };
    // Whole numbers keep the result exact, and a fraction of a byte is rounded up.
    let bytes = || {
        let digits: u128 = format!("{whole}{decimals}").parse().ok()?;
        digits
            .checked_mul(scale)?
            .div_ceil(10u128.checked_pow(decimals.len().try_into().ok()?)?)
            .try_into()
            .ok()
    };
    bytes().ok_or_else(|| refuse("it is too large"))
}

fn scale(unit: &str) -> Option<u128> {
    if unit == "b" {
        return Some(1);
    }
    let power = "kmgtp".find(unit.chars().next()?)? as u32 + 1;
    match &unit[1..] {
        "" | "i" | "ib" => Some(1024u128.pow(power)),
        "b" => Some(1000u128.pow(power)),
        _ => None,
    }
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
            assert_eq!(parse(text), Ok(bytes), "{text}");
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
            let message = parse(text).unwrap_err();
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
            prop_assert!(parse(&text).err().is_none_or(|message| message.ends_with(FORMS)));
        }

        #[test]
        fn whole_mebibytes_are_exact(count in 0..1u64 << 44) {
            prop_assert_eq!(parse(&format!("{count}MiB")), Ok(count << 20));
        }
    }
}
