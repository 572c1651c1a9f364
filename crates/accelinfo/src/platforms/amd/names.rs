//! Marketing names.

use crate::platforms::common::pci::Function;
use crate::system::{Files, Pass};
use crate::text::hex;

const LIBDRM_IDS: &str = "/usr/share/libdrm/amdgpu.ids";

struct LibdrmIds(String);

/// The name from the board's EEPROM, or from the table that ROCm itself uses.
pub(super) fn marketing_name(pass: &Pass, function: &Function) -> Option<String> {
    let files = &pass.files;
    if let Some(name) = files.line(function.dir.join("product_name")) {
        return Some(name);
    }
    let device_id = function.device_id?;
    let revision = function.id(files, "revision")?;
    let ids = pass.once(|| LibdrmIds(files.text(LIBDRM_IDS).unwrap_or_default()));
    for line in ids.0.lines() {
        let cells: Vec<&str> = line.splitn(3, ',').map(str::trim).collect();
        if let [listed_id, listed_revision, name] = cells[..]
            && hex(listed_id) == Some(device_id.into())
            && hex(listed_revision) == Some(revision.into())
            && !name.is_empty()
        {
            return Some(name.to_owned());
        }
    }
    None
}

/// For the cards that a server's tables are often too old to list. The ids are from libdrm's table.
pub(super) fn of_recent_card(files: &Files, function: &Function) -> Option<&'static str> {
    Some(
        match (function.device_id?, function.id(files, "revision")) {
            (0x74a0, _) => "AMD Instinct MI300A",
            (0x74a1, _) => "AMD Instinct MI300X",
            (0x74a2 | 0x74b6, _) => "AMD Instinct MI308X",
            (0x74a5, _) => "AMD Instinct MI325X",
            (0x74a8, _) => "AMD Instinct MI308X HF",
            (0x74a9 | 0x74bd, _) => "AMD Instinct MI300X HF",
            (0x74b5, _) => "AMD Instinct MI300X VF",
            (0x75a0, _) => "AMD Instinct MI350X",
            (0x75a3, _) => "AMD Instinct MI355X",
            (0x75b0, _) => "AMD Instinct MI350X VF",
            (0x75b3, _) => "AMD Instinct MI355X VF",
            (0x7550, Some(0xc0)) => "AMD Radeon RX 9070 XT",
            (0x7550, Some(0xc2)) => "AMD Radeon RX 9070 GRE",
            (0x7550, Some(0xc3)) => "AMD Radeon RX 9070",
            (0x7550, _) => "AMD Radeon RX 9070 series",
            (0x7551, Some(0xc0)) => "AMD Radeon AI PRO R9700",
            (0x7590, Some(0xc0)) => "AMD Radeon RX 9060 XT",
            (0x7590, Some(0xc7)) => "AMD Radeon RX 9060",
            _ => return None,
        },
    )
}
