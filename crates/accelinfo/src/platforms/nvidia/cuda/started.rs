//! Whether CUDA has started in this process. Its library is asked only if it is loaded already.

#![allow(unsafe_code)]

use std::ffi::c_int;

use libloading::Library;
use log::debug;

const SUCCESS: c_int = 0;

/// Until `cuInit` has succeeded, `cuDeviceGetCount` fails, and starts nothing.
pub(crate) fn has_started() -> bool {
    type GetCount = unsafe extern "C" fn(*mut c_int) -> c_int;
    let Some(library) = already_loaded() else {
        return false;
    };
    let mut count = 0;
    // SAFETY: the signature is that of cuda.h, and the pointer is to a live local.
    unsafe {
        match library.get::<GetCount>(b"cuDeviceGetCount\0") {
            Ok(get_count) => get_count(&mut count) == SUCCESS,
            Err(cause) => {
                debug!("the CUDA library that is loaded lacks cuDeviceGetCount: {cause}");
                false
            }
        }
    }
}

#[cfg(unix)]
fn already_loaded() -> Option<Library> {
    let flags = libc::RTLD_NOLOAD | libc::RTLD_LAZY;
    // SAFETY: with `RTLD_NOLOAD` nothing is loaded, and so no initialiser runs.
    let library = unsafe { libloading::os::unix::Library::open(Some("libcuda.so.1"), flags) };
    Some(library.ok()?.into())
}

#[cfg(windows)]
fn already_loaded() -> Option<Library> {
    let library = libloading::os::windows::Library::open_already_loaded("nvcuda.dll");
    Some(library.ok()?.into())
}
