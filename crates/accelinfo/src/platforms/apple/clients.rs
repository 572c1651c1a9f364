//! Each process's time on the GPU, from the registry's entries for the driver's clients.

use std::collections::BTreeMap;

use log::debug;

use crate::platforms::common::sensor::{Counter, Holder, PidSpace};
use crate::system::{Pass, Tool};

const CLASS: &str = "AGXDeviceUserClient";

pub(super) fn holders(pass: &Pass, ioreg: &Tool) -> Option<Vec<Holder>> {
    let output = ioreg.stdout(pass, &["-c", CLASS, "-r", "-l", "-w", "0"]);
    let holders = parse(&output.ok()?);
    if holders.is_none() {
        debug!("ioreg lists no {CLASS}");
    }
    holders
}

/// Those that have ever used the GPU. `None` if there is no client at all, as a Mac always has some.
pub(super) fn parse(output: &str) -> Option<Vec<Holder>> {
    let mut by_pid: BTreeMap<u32, (&str, u64)> = BTreeMap::new();
    // A process has several clients, and a client's two keys come in either order.
    for entry in output
        .split("+-o ")
        .filter(|entry| entry.starts_with(CLASS))
    {
        if let Some((pid, name)) = creator(entry) {
            let (_, total) = by_pid.entry(pid).or_insert((name, 0));
            *total = total.saturating_add(nanoseconds(entry));
        }
    }
    if by_pid.is_empty() {
        return None;
    }
    let mut holders = Vec::new();
    for (pid, (name, busy)) in by_pid {
        if busy > 0 {
            let mut holder = Holder::new(pid, PidSpace::Ours, None);
            holder.process.command = Some(name.to_owned());
            holder.load.push(Counter::of_nanoseconds(busy));
            holders.push(holder);
        }
    }
    Some(holders)
}

/// Reads `"IOUserClientCreator" = "pid 170, WindowServer"`.
fn creator(entry: &str) -> Option<(u32, &str)> {
    let (_, rest) = entry.split_once(r#""IOUserClientCreator" = "pid "#)?;
    let (pid, name) = rest.lines().next()?.split_once(", ")?;
    Some((pid.parse().ok()?, name.trim_end().strip_suffix('"')?))
}

fn nanoseconds(entry: &str) -> u64 {
    let mut total: u64 = 0;
    for rest in entry.split(r#""accumulatedGPUTime"="#).skip(1) {
        let digits = rest.split([',', '}']).next().unwrap_or_default();
        total = total.saturating_add(digits.parse().unwrap_or(0));
    }
    total
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testkit::seeded(300))]

        #[test]
        fn no_name_disturbs_a_client(pid: u32, busy in 1..u64::MAX, name in "(a|, |é|pid |}|=){1,6}") {
            let output = format!(
                "+-o {CLASS}  <class {CLASS}>\n\"IOUserClientCreator\" = \"pid {pid}, {name}\"\n\"AppUsage\" = ({{\"accumulatedGPUTime\"={busy}}})\n"
            );
            let holder = parse(&output).unwrap().remove(0);
            prop_assert_eq!((holder.process.pid, holder.process.command, holder.load[0].busy), (pid, Some(name), busy));
        }
    }
}
