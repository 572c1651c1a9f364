//! The calls that tell what a GPU is joined to.
//!
//! A GPU's `nvlinks` has, for each link, a peer's bus id, `"switch"`, or null for one that is down.

use std::ffi::c_ulong;

use serde_json::Value;

use super::{PciInfo, call, list, number, write_text};
use crate::scenario::{Handle, INVALID_ARGUMENT};

fn far_end(gpu: &Value, link: u32) -> Result<&Value, u32> {
    list(&gpu["nvlinks"])?
        .get(link as usize)
        .ok_or(INVALID_ARGUMENT)
}

fn write_mask(numbers: &Value, words: u32, mask: *mut c_ulong) -> Result<(), u32> {
    // SAFETY: the caller passes so many words.
    let mask = unsafe { std::slice::from_raw_parts_mut(mask, words as usize) };
    mask.fill(0);
    for bit in list(numbers)? {
        let bit = number(bit)? as u32;
        mask[(bit / c_ulong::BITS) as usize] |= 1 << (bit % c_ulong::BITS);
    }
    Ok(())
}

export! {
    nvmlDeviceGetNvLinkState(device: Handle, link: u32, out: &mut u32) [device] |gpu, _| far_end(gpu, link).map(|end| *out = end.is_string().into());
    nvmlDeviceGetNvLinkRemoteDeviceType(device: Handle, link: u32, out: &mut u32) [device] |gpu, _| far_end(gpu, link).map(|end| *out = if end == "switch" { 2 } else { 0 });
    nvmlDeviceGetNvLinkRemotePciInfo_v2(device: Handle, link: u32, out: &mut PciInfo) [device] |gpu, _| write_text(far_end(gpu, link)?, out.bus_id.as_mut_ptr(), 32);
    nvmlDeviceGetTopologyCommonAncestor(device: Handle, other: Handle, out: &mut u32) [device] |gpu, _| number(&gpu["ancestors"][other - 1]).map(|level| *out = level as u32);
    nvmlDeviceGetCpuAffinity(device: Handle, words: u32, mask: *mut c_ulong) [device] |gpu, _| write_mask(&gpu["cpus"], words, mask);
    nvmlDeviceGetMemoryAffinity(device: Handle, words: u32, mask: *mut c_ulong, _scope: u32) [device] |gpu, _| write_mask(&gpu["numa_nodes"], words, mask);
}
