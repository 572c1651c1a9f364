//! Host facts on Windows.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::io;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use log::debug;
use windows::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::SystemInformation::{
    GetLogicalProcessorInformationEx, GlobalMemoryStatusEx, MEMORYSTATUSEX,
    RelationProcessorPackage,
};

use crate::model::HostMemory;

pub(crate) fn memory() -> Option<HostMemory> {
    let mut status = MEMORYSTATUSEX {
        dwLength: size_of::<MEMORYSTATUSEX>() as u32,
        ..Default::default()
    };
    // SAFETY: `status` is a live struct whose length field is set.
    if unsafe { GlobalMemoryStatusEx(&mut status) } == 0 {
        let cause = io::Error::last_os_error();
        debug!("GlobalMemoryStatusEx failed: {cause}");
        return None;
    }
    Some(HostMemory::unlimited(
        status.ullTotalPhys,
        Some(status.ullAvailPhys),
    ))
}

pub(crate) fn cpu_packages() -> Option<u32> {
    let mut words = vec![0u64; 4096];
    let mut length = size_of_val(words.as_slice()) as u32;
    // SAFETY: the buffer is aligned for the records, and `length` is its size in bytes.
    if unsafe {
        GetLogicalProcessorInformationEx(
            RelationProcessorPackage,
            words.as_mut_ptr().cast(),
            &mut length,
        )
    } == 0
    {
        let cause = io::Error::last_os_error();
        debug!("GetLogicalProcessorInformationEx failed: {cause}");
        return None;
    }
    // There is one record a package. The upper half of its first word is its size in bytes.
    let (mut offset, mut packages) = (0, 0);
    while offset < length as usize {
        offset += ((words.get(offset / 8)? >> 32) as usize).max(8);
        packages += 1;
    }
    Some(packages)
}

/// The program of every process, by pid. Unlike opening each, this needs no right to any.
pub(crate) fn process_names() -> HashMap<u32, String> {
    let mut names = HashMap::new();
    // SAFETY: the call takes no pointer.
    let listed = unsafe { CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0) };
    let Ok(list) = listed.inspect_err(|cause| debug!("CreateToolhelp32Snapshot failed: {cause}"))
    else {
        return names;
    };
    // SAFETY: the handle is ours, and nothing else closes it.
    let _owner = unsafe { OwnedHandle::from_raw_handle(list.0) };
    let mut entry = PROCESSENTRY32W {
        dwSize: size_of::<PROCESSENTRY32W>() as u32,
        ..Default::default()
    };
    // SAFETY: the list is open, and `entry` has its size set.
    let mut outcome = unsafe { Process32FirstW(list, &mut entry) };
    while outcome.is_ok() {
        names.insert(entry.th32ProcessID, from_wide(&entry.szExeFile));
        // SAFETY: as above.
        outcome = unsafe { Process32NextW(list, &mut entry) };
    }
    names
}

/// The text before the first NUL.
pub(crate) fn from_wide(units: &[u16]) -> String {
    let text = units.split(|&unit| unit == 0).next();
    String::from_utf16_lossy(text.unwrap_or_default())
}

pub(crate) fn host_name() -> Option<String> {
    std::env::var("COMPUTERNAME").ok()
}

/// Windows has no numeric user ids.
pub(crate) fn user_name(_uid: u32) -> Option<String> {
    None
}

/// Windows has no `fork`.
pub(crate) fn fork_generation() -> u64 {
    0
}
