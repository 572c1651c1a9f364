//! Xid errors: those in the kernel's log, and those that NVML has announced.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use super::nvml;
use crate::model::{Device, Note, NoteKind, PciAddress, Vendor, Xid};
use crate::platforms::common::found::MAX_DEVICES;
use crate::system::Pass;

const FELL_OFF_THE_BUS: u32 = 79;

/// More than NVIDIA's catalog has.
const MOST_CODES: usize = 256;

/// Each GPU's errors. Times count from a start that is the caller's to choose.
#[derive(Default)]
pub(super) struct XidHistory(BTreeMap<PciAddress, Vec<XidRecord>>);

struct XidRecord {
    xid: Xid,
    time: Duration,
}

impl XidHistory {
    pub fn add(&mut self, gpu: PciAddress, code: u32, is_fatal: Option<bool>, time: Duration) {
        if self.0.len() >= MAX_DEVICES && !self.0.contains_key(&gpu) {
            return;
        }
        let entries = self.0.entry(gpu).or_default();
        let mut xid = Xid {
            code,
            count: 1,
            age: None,
            is_fatal,
        };
        if let Some(position) = entries.iter().position(|entry| entry.xid.code == code) {
            let before = entries.remove(position).xid;
            xid.count += before.count;
            // A harmless error must not hide a fatal one of the same code.
            xid.is_fatal = xid.is_fatal.max(before.is_fatal);
        } else if entries.len() >= MOST_CODES {
            entries.remove(0);
        }
        entries.push(XidRecord { xid, time });
    }

    pub fn of(&self, gpu: PciAddress, now: Option<Duration>) -> Vec<Xid> {
        let mut xids = Vec::new();
        for XidRecord { xid, time } in self.0.get(&gpu).into_iter().flatten() {
            let age = now.map(|now| now.saturating_sub(*time));
            xids.push(Xid { age, ..*xid });
        }
        xids
    }

    fn has(&self, gpu: PciAddress, code: u32) -> bool {
        self.of(gpu, None).iter().any(|xid| xid.code == code)
    }
}

struct KernelLog {
    history: io::Result<XidHistory>,
    uptime: Option<Duration>,
}

/// The log has all since boot, so it comes before the events.
pub(super) fn of(pass: &Pass, device: &Device, notes: &mut Vec<Note>) -> Option<Vec<Xid>> {
    let address = device.pci_address?;
    if device.parent.is_some() {
        return None;
    }
    if pass.kernel_log && cfg!(unix) {
        let log = pass.once(|| KernelLog {
            history: pass.files.kernel_log().map(|log| parse(&log)),
            uptime: uptime(pass),
        });
        match &log.history {
            // The log names no function.
            Ok(history) => {
                return Some(history.of(
                    PciAddress {
                        function: 0,
                        ..address
                    },
                    log.uptime,
                ));
            }
            Err(cause) => notes.push(unreadable_note(cause)),
        }
    }
    nvml::announced_xids(pass, address)
}

fn uptime(pass: &Pass) -> Option<Duration> {
    let line = pass.files.unrecorded().line("/proc/uptime")?;
    Duration::try_from_secs_f64(line.split(' ').next()?.parse().ok()?).ok()
}

fn unreadable_note(cause: &io::Error) -> Note {
    let message = format!(
        "past Xid errors were not checked, as the kernel's log cannot be read ({})",
        cause.kind()
    );
    Note::new(NoteKind::Info, message)
        .with_vendor(Vendor::Nvidia)
        .with_fix("run this as root on the host, or look for Xid in `sudo dmesg`")
}

/// Reads records such as `4,1021,5120394,-;NVRM: Xid (PCI:0000:9b:00): 119, pid=7, ...`.
pub(super) fn parse(log: &str) -> XidHistory {
    let mut history = XidHistory::default();
    for line in log.lines() {
        let Some((time, message)) = driver_message(line) else {
            continue;
        };
        if message.starts_with("loading NVIDIA") {
            // A new driver starts each GPU afresh.
            history = XidHistory::default();
        } else if let Some((gpu, code, details)) = xid_in(message) {
            history.add(gpu, code, fatality(details), time);
        } else if message.contains("fallen off the bus")
            && let Some(gpu) = address_in(message)
            && !history.has(gpu, FELL_OFF_THE_BUS)
        {
            history.add(gpu, FELL_OFF_THE_BUS, None, time);
        }
    }
    history
}

/// The time since boot and the text after `NVRM: `, if the kernel itself wrote the record.
fn driver_message(record: &str) -> Option<(Duration, &str)> {
    let (header, message) = record.split_once(';')?;
    let mut fields = header.split(',');
    let priority: u32 = fields.next()?.parse().ok()?;
    let microseconds = fields.nth(1)?.parse().ok()?;
    // What a user writes to the log gets a facility, and so a priority of 8 or more.
    if priority >= 8 {
        return None;
    }
    Some((
        Duration::from_micros(microseconds),
        message.strip_prefix("NVRM: ")?,
    ))
}

fn xid_in(message: &str) -> Option<(PciAddress, u32, &str)> {
    let (place, rest) = message.strip_prefix("Xid (")?.split_once("): ")?;
    // The ids of a MIG instance can follow the address.
    let address = place.trim_start_matches("PCI:").split(' ').next()?;
    let (code, details) = rest.split_once(',').unwrap_or((rest, ""));
    Some((
        format!("{address}.0").parse().ok()?,
        code.trim().parse().ok()?,
        details,
    ))
}

fn fatality(details: &str) -> Option<bool> {
    for word in details.split(' ') {
        match word {
            "Fatal" | "fatal" => return Some(true),
            "Nonfatal" => return Some(false),
            _ => {}
        }
    }
    None
}

fn address_in(message: &str) -> Option<PciAddress> {
    // The kernel writes a line break within a record as `\x0a`.
    message
        .split([' ', '\\'])
        .find_map(|word| word.trim_end_matches(':').parse().ok())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testkit::seeded(300))]

        #[test]
        fn every_xid_is_counted_whatever_stands_around_it(
            records in prop::collection::vec((0..3u8, 1..200u32, "[ -~]{0,40}", "[ -~]{0,40}"), 0..30),
        ) {
            let mut log = String::new();
            for (bus, code, details, noise) in &records {
                log += &format!("4,1,5,-;NVRM: Xid (PCI:0000:{bus:02x}:00): {code}, {details}\n {noise}\n");
            }
            let history = parse(&log);
            for bus in 0..3 {
                let gpu = PciAddress { domain: 0, bus, device: 0, function: 0 };
                let xids = history.of(gpu, None);
                let codes: Vec<u32> = records.iter().filter(|record| record.0 == bus).map(|record| record.1).collect();
                prop_assert_eq!(xids.iter().map(|xid| xid.count).sum::<u64>(), codes.len() as u64);
                prop_assert_eq!(xids.last().map(|xid| xid.code), codes.last().copied());
            }
        }
    }
}
