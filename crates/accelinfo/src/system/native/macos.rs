//! Host facts on macOS.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::OnceLock;
use std::{io, mem, ptr};

use log::debug;

use crate::model::HostMemory;

unsafe extern "C" {
    safe fn mach_host_self() -> libc::mach_port_t;
}

/// Reads a sysctl of 32 or 64 bits. Every Mac is little-endian, so both land in the low bytes.
pub(crate) fn sysctl_number(name: &CStr) -> Option<u64> {
    let mut value = 0u64;
    let mut size = size_of::<u64>();
    // SAFETY: `name` is a C string, and the call writes at most `size` bytes to `value`.
    let status = unsafe {
        libc::sysctlbyname(
            name.as_ptr(),
            (&raw mut value).cast(),
            &mut size,
            ptr::null_mut(),
            0,
        )
    };
    if status != 0 {
        let cause = io::Error::last_os_error();
        debug!("sysctl {name:?} failed: {cause}");
        return None;
    }
    Some(value)
}

pub(crate) fn cpu_packages() -> Option<u32> {
    sysctl_number(c"hw.packages")?.try_into().ok()
}

pub(crate) fn memory() -> Option<HostMemory> {
    Some(HostMemory::unlimited(
        sysctl_number(c"hw.memsize")?,
        available_bytes(),
    ))
}

fn available_bytes() -> Option<u64> {
    // Each call adds a reference to the port, so one is kept.
    static HOST: OnceLock<libc::mach_port_t> = OnceLock::new();
    let host = *HOST.get_or_init(|| mach_host_self());
    // SAFETY: the struct holds only integers.
    let mut pages: libc::vm_statistics64 = unsafe { mem::zeroed() };
    let mut count = libc::HOST_VM_INFO64_COUNT;
    // SAFETY: `count` is the size of `pages` in the units that the call expects.
    let status = unsafe {
        libc::host_statistics64(
            host,
            libc::HOST_VM_INFO64,
            (&raw mut pages).cast(),
            &mut count,
        )
    };
    if status != libc::KERN_SUCCESS {
        debug!("host_statistics64 failed with code {status}");
        return None;
    }
    let reclaimable = u64::from(pages.free_count) + u64::from(pages.inactive_count);
    Some(reclaimable * sysctl_number(c"vm.pagesize")?)
}
