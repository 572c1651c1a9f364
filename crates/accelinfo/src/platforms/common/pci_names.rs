//! Product names from the system's `pci.ids`.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::system::{Pass, lock};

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

pub(super) fn find(pass: &Pass, vendor: u16, device: u16) -> Option<String> {
    let database = pass.once(|| Database {
        text: PLACES
            .iter()
            .find_map(|path| pass.files.text(path))
            .unwrap_or_default(),
        answers: Mutex::default(),
    });
    let mut answers = lock(&database.answers);
    answers
        .entry((vendor, device))
        .or_insert_with(|| look_up(&database.text, vendor, device))
        .clone()
}

/// Entries read `GH100 [H100 PCIe]`, where the brackets hold the product.
pub(super) fn look_up(text: &str, vendor: u16, device: u16) -> Option<String> {
    let (vendor, device) = (format!("{vendor:04x} "), format!("\t{device:04x} "));
    let after_vendor = text
        .lines()
        .skip_while(|line| !line.starts_with(&vendor))
        .skip(1);
    let mut section =
        after_vendor.take_while(|line| line.is_empty() || line.starts_with(['\t', '#']));
    let entry = section.find_map(|line| line.strip_prefix(&device))?.trim();
    let product = entry
        .split_once('[')
        .and_then(|(_, rest)| rest.split_once(']'))
        .map_or(entry, |(inside, _)| inside);
    (!product.is_empty()).then(|| product.to_owned())
}
