//! Product names from the system's `pci.ids`.

use std::collections::HashMap;
use std::sync::Mutex;

use log::debug;

use crate::system::{Files, Pass, lock};

const PLACES: [&str; 3] = [
    "/usr/share/hwdata/pci.ids",
    "/usr/share/misc/pci.ids",
    "/usr/share/pci.ids",
];

struct Database {
    text: String,
    /// A machine's cards are mostly alike, and the text is long.
    answers: Mutex<HashMap<(u16, u16), Option<String>>>,
}

impl Database {
    fn read(files: &Files) -> Self {
        let files = files.expecting_missing();
        let text = PLACES.iter().find_map(|path| files.text(path));
        if text.is_none() {
            debug!("no database of PCI names was read from {PLACES:?}");
        }
        Self {
            text: text.unwrap_or_default(),
            answers: Mutex::default(),
        }
    }
}

pub(super) fn find(pass: &Pass, vendor: u16, device: u16) -> Option<String> {
    let database = pass.once(|| Database::read(&pass.files));
    let mut answers = lock(&database.answers);
    answers
        .entry((vendor, device))
        .or_insert_with(|| look_up(&database.text, vendor, device))
        .clone()
}

/// A vendor's line is followed by those of its devices, each indented by a tab.
pub(super) fn look_up(text: &str, vendor: u16, device: u16) -> Option<String> {
    let vendor_start = format!("{vendor:04x} ");
    let device_start = format!("\t{device:04x} ");
    let from_vendor = text
        .lines()
        .skip_while(|line| !line.starts_with(&vendor_start));
    for line in from_vendor.skip(1) {
        if let Some(entry) = line.strip_prefix(&device_start) {
            return product(entry);
        }
        let is_next_vendor = !line.is_empty() && !line.starts_with(['\t', '#']);
        if is_next_vendor {
            break;
        }
    }
    None
}

/// Entries read `GH100 [H100 PCIe]`, where the brackets hold the product.
fn product(entry: &str) -> Option<String> {
    let mut name = entry.trim();
    if let Some((_, rest)) = name.split_once('[')
        && let Some((inside, _)) = rest.split_once(']')
    {
        name = inside;
    }
    if name.is_empty() {
        return None;
    }
    Some(name.to_owned())
}
