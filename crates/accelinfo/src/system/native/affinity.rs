//! The calling thread's CPUs and memory policy, which the threads and processes that it starts inherit.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_long, c_ulong};
use std::{io, ptr};

use crate::text::cpu_list::{MOST_CPUS, numbers_in};

/// From `linux/mempolicy.h`.
const USUAL_POLICY: c_int = 0;
const PREFER_ONE_NODE: c_int = 1;
const PREFER_SEVERAL_NODES: c_int = 5;

/// A bit for each CPU or node. The C library's own type ends at 1,024.
type Mask = [c_ulong; (MOST_CPUS / c_ulong::BITS) as usize];

fn mask_of(numbers: &[u32]) -> Mask {
    let mut mask: Mask = [0; _];
    for number in numbers {
        if let Some(word) = mask.get_mut((number / c_ulong::BITS) as usize) {
            *word |= 1 << (number % c_ulong::BITS);
        }
    }
    mask
}

fn checked(result: c_long) -> io::Result<()> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

pub(crate) fn cpus() -> io::Result<Vec<u32>> {
    let mut mask = mask_of(&[]);
    // SAFETY: the kernel writes at most the size that is given.
    let result = unsafe { libc::sched_getaffinity(0, size_of::<Mask>(), mask.as_mut_ptr().cast()) };
    checked(result.into())?;
    Ok(numbers_in(&mask))
}

pub(crate) fn set_cpus(cpus: &[u32]) -> io::Result<()> {
    let mask = mask_of(cpus);
    // SAFETY: the kernel reads at most the size that is given.
    checked(unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), mask.as_ptr().cast()) }.into())
}

/// Whether nothing such as `numactl --membind` has set one.
pub(crate) fn has_usual_memory_policy() -> io::Result<bool> {
    let mut policy: c_int = USUAL_POLICY;
    let (no_mask, no_address, zero) = (ptr::null_mut::<c_ulong>(), ptr::null::<u8>(), 0 as c_ulong);
    // SAFETY: only `policy` is written, as no mask is given.
    checked(unsafe {
        libc::syscall(
            libc::SYS_get_mempolicy,
            &raw mut policy,
            no_mask,
            zero,
            no_address,
            zero,
        )
    })?;
    Ok(policy == USUAL_POLICY)
}

/// Other nodes still serve when these are full. With none, the policy is the usual one again.
pub(crate) fn prefer_memory_of(nodes: &[u32]) -> io::Result<()> {
    let policy = match nodes {
        [] => USUAL_POLICY,
        [_] => PREFER_ONE_NODE,
        _ => PREFER_SEVERAL_NODES,
    };
    let mask = mask_of(nodes);
    // SAFETY: the kernel reads at most the number of bits that is given.
    checked(unsafe {
        libc::syscall(
            libc::SYS_set_mempolicy,
            policy,
            mask.as_ptr(),
            c_ulong::from(MOST_CPUS),
        )
    })
}
