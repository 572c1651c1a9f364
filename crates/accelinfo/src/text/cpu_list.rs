//! Lists of CPUs as Linux writes them: `0-55,112-167`.

use std::collections::BTreeSet;
use std::ffi::c_ulong;

/// As many as Linux can be built for.
pub(crate) const MOST_CPUS: u32 = 8192;

/// The numbers in order. `None` for a list that is malformed or empty.
pub(crate) fn parse(text: &str) -> Option<Vec<u32>> {
    let mut cpus = BTreeSet::new();
    let mut named = 0;
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        if first > last || last >= MOST_CPUS {
            return None;
        }
        // A range that is repeated without end must not keep us.
        named += last - first + 1;
        if named > MOST_CPUS {
            return None;
        }
        cpus.extend(first..=last);
    }
    Some(cpus.into_iter().collect())
}

/// The same from a mask, as the kernel and NVML write one.
pub(crate) fn numbers_in(mask: &[c_ulong]) -> Vec<u32> {
    let mut numbers = Vec::new();
    for (word, first) in mask.iter().zip((0..).step_by(c_ulong::BITS as usize)) {
        numbers.extend(
            (0..c_ulong::BITS)
                .filter(|bit| word >> bit & 1 == 1)
                .map(|bit| first + bit),
        );
    }
    numbers
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_is_no_list_is_none() {
        for text in ["", "N/A", "3-1", "0-", "0-4294967295", "0-8191,0"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded(200))]

        #[test]
        fn ranges_read_as_their_numbers(ranges in prop::collection::vec((0..500u32, 0..40u32), 1..8)) {
            let (mut words, mut expected) = (Vec::new(), Vec::new());
            for (first, more) in ranges {
                words.push(if more == 0 { first.to_string() } else { format!("{first}-{}", first + more) });
                expected.extend(first..=first + more);
            }
            expected.sort();
            expected.dedup();
            prop_assert_eq!(parse(&(words.join(",") + "\n")), Some(expected));
        }
    }
}
