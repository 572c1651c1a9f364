//! The names by which Intel's compiler knows its GPUs.

use std::ops::RangeInclusive;

use crate::model::{Arch, Device};

/// From `include/drm/intel/pciids.h` in Linux. Those that PyTorch has no code for are left out.
const PCI_IDS: [(RangeInclusive<u16>, &str); 14] = [
    (0x0b69..=0x0b6e, "pvc"),
    (0x0bd4..=0x0be5, "pvc"),
    (0x5690..=0x56bf, "dg2"),
    (0x6420..=0x6420, "lnl-m"),
    (0x64a0..=0x64b0, "lnl-m"),
    (0x7d40..=0x7d40, "mtl-u"),
    (0x7d45..=0x7d45, "mtl-u"),
    (0x7d51..=0x7d51, "arl-h"),
    (0x7d55..=0x7d55, "mtl-h"),
    (0x7dd1..=0x7dd1, "arl-h"),
    (0x7dd5..=0x7dd5, "mtl-h"),
    (0xb080..=0xb0b0, "ptl"),
    (0xe202..=0xe216, "bmg"),
    (0xe220..=0xe223, "bmg"),
];

const NAMES: [(&str, &str); 3] = [("Arc A", "dg2"), ("Arc B", "bmg"), ("GPU Max", "pvc")];

/// A rig has no PCI id, and goes by its `arch` or its name.
pub(crate) fn family_of(gpu: &Device) -> Option<&str> {
    if let Some(id) = gpu.pci_device_id {
        let (_, family) = PCI_IDS.iter().find(|(ids, _)| ids.contains(&id))?;
        return Some(family);
    }
    if let Some(Arch::Named(family)) = &gpu.arch {
        return Some(family);
    }
    let (_, family) = NAMES.iter().find(|(part, _)| gpu.name.contains(part))?;
    Some(family)
}
