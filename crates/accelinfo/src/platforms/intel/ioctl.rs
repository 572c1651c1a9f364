//! The memory-region queries of `xe_drm.h` and `i915_drm.h`.

#![allow(unsafe_code)]

use std::fs::File;

use log::debug;
use rustix::ioctl::{Opcode, Updater, ioctl, opcode};

use super::Driver;

const DRM_COMMAND_BASE: u8 = 0x40;
const XE_DEVICE_QUERY: Opcode = opcode::read_write::<XeQuery>(b'd', DRM_COMMAND_BASE);
const XE_MEMORY_REGIONS: u32 = 1;
const I915_QUERY: Opcode = opcode::read_write::<I915Query>(b'd', DRM_COMMAND_BASE + 0x39);
const I915_MEMORY_REGIONS: u64 = 4;
const LARGEST_REPLY: usize = 64 << 10;

#[repr(C)]
#[derive(Default)]
struct XeQuery {
    extensions: u64,
    query: u32,
    size: u32,
    data: u64,
    reserved: [u64; 2],
}

#[repr(C)]
struct I915Query {
    item_count: u32,
    flags: u32,
    items: u64,
}

#[repr(C)]
struct I915Item {
    query: u64,
    length: i32,
    flags: u32,
    data: u64,
}

/// Asks once for the size of the reply, and once for the reply.
pub(super) fn memory_regions(node: &File, driver: Driver) -> Option<Vec<u8>> {
    let ask = match driver {
        Driver::Xe => ask_xe,
        Driver::I915 => ask_i915,
    };
    let size = ask(node, &mut [])?;
    if size > LARGEST_REPLY {
        debug!("the driver's list of memory regions is too long, at {size} bytes");
        return None;
    }
    let mut reply = vec![0; size];
    ask(node, &mut reply)?;
    Some(reply)
}

fn ask_xe(node: &File, reply: &mut [u8]) -> Option<usize> {
    let mut query = XeQuery {
        query: XE_MEMORY_REGIONS,
        size: reply.len() as u32,
        data: reply.as_mut_ptr() as u64,
        ..XeQuery::default()
    };
    // SAFETY: the struct matches the opcode, and the kernel writes at most `size` bytes to `data`.
    unsafe { ioctl(node, Updater::<XE_DEVICE_QUERY, _>::new(&mut query)) }
        .inspect_err(|cause| debug!("DRM_IOCTL_XE_DEVICE_QUERY failed: {cause}"))
        .ok()?;
    Some(query.size as usize)
}

fn ask_i915(node: &File, reply: &mut [u8]) -> Option<usize> {
    let mut item = I915Item {
        query: I915_MEMORY_REGIONS,
        length: reply.len() as i32,
        flags: 0,
        data: reply.as_mut_ptr() as u64,
    };
    let mut query = I915Query {
        item_count: 1,
        flags: 0,
        items: (&raw mut item) as u64,
    };
    // SAFETY: the struct matches the opcode, `item` outlives the call, and at most `length` bytes go to `data`.
    unsafe { ioctl(node, Updater::<I915_QUERY, _>::new(&mut query)) }
        .inspect_err(|cause| debug!("DRM_IOCTL_I915_QUERY failed: {cause}"))
        .ok()?;
    // A negative length is the item's own error code.
    item.length
        .try_into()
        .inspect_err(|_| {
            debug!(
                "i915 refused the query of its memory with code {}",
                item.length
            )
        })
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opcodes_and_sizes_are_the_kernel_s() {
        assert_eq!(
            (XE_DEVICE_QUERY, I915_QUERY, size_of::<I915Item>()),
            (0xc028_6440, 0xc010_6479, 24)
        );
    }

    #[test]
    fn a_node_of_another_driver_gives_nothing() {
        let node = File::open("/dev/null").unwrap();
        assert_eq!(
            (
                memory_regions(&node, Driver::Xe),
                memory_regions(&node, Driver::I915)
            ),
            (None, None)
        );
    }
}
