//! RAS counts, bad pages and PCIe replays. Each read of a count is a query of the hardware.
//!
//! `xgmi_error` is never read, as reading clears it.

use std::collections::BTreeSet;
use std::path::Path;

use crate::platforms::common::checkup::Checkup;
use crate::system::Files;
use crate::text;

/// The memory controller.
const MEMORY_BLOCK: &str = "umc";

pub(super) fn examine(files: &Files, device_dir: &Path) -> Checkup {
    let mut checkup = Checkup::default();
    let ras = device_dir.join("ras");
    let block_of = |name: &str| Some(name.strip_suffix("_err_count")?.to_owned());
    for (block, path) in files.entries(&ras, block_of) {
        add_counts(block, &files.text(path).unwrap_or_default(), &mut checkup);
    }
    if let Some(pages) = files.text(ras.join("gpu_vram_bad_pages")) {
        add_bad_pages(&pages, &mut checkup);
    }
    checkup.sample.pcie_replays = files.number(device_dir.join("pcie_replay_count"));
    let link_levels = files
        .text(device_dir.join("pp_dpm_pcie"))
        .unwrap_or_default();
    checkup.signals.pcie.narrows_when_idle = has_several_widths(&link_levels);
    checkup
}

fn add_counts(block: String, counts: &str, checkup: &mut Checkup) {
    let count = |key| text::field(counts, key, ':')?.parse::<u64>().ok();
    if block == MEMORY_BLOCK {
        checkup.sample.ecc_corrected_errors = count("ce");
        checkup.sample.ecc_uncorrected_errors = count("ue");
        checkup.signals.deferred_errors = count("de").unwrap_or(0);
    } else if count("ue") > Some(0) {
        checkup.signals.failing_blocks.push(block);
    }
}

/// Reads lines such as `0x00000001 : 0x00001000 : R`.
fn add_bad_pages(pages: &str, checkup: &mut Checkup) {
    let mut retired = 0;
    for line in pages.lines() {
        match line.rsplit(':').next().map(str::trim) {
            Some("R") => retired += 1,
            Some("P") => checkup.signals.repair_pending = true,
            Some("F") => checkup.signals.page_retirement_failed = true,
            Some("") => {}
            _ => return,
        }
    }
    checkup.sample.retired_pages = Some(retired);
}

/// Reads levels such as `0: 2.5GT/s, x1 310Mhz`.
fn has_several_widths(levels: &str) -> bool {
    let widths: BTreeSet<&str> = levels
        .split_whitespace()
        .filter(|word| word.starts_with('x'))
        .collect();
    widths.len() > 1
}

#[cfg(any(test, fuzzing))]
pub(super) fn parse_as_everything(text: &str) {
    let mut checkup = Checkup::default();
    add_counts(MEMORY_BLOCK.to_owned(), text, &mut checkup);
    add_bad_pages(text, &mut checkup);
    has_several_widths(text);
}
