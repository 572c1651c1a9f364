//! The file that this library was loaded from.

use std::path::PathBuf;

#[cfg(unix)]
pub fn find() -> PathBuf {
    // SAFETY: `Dl_info` is all pointers, and `dladdr` sets the file name for an address within this library.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(find as *const _, &mut info);
        std::ffi::CStr::from_ptr(info.dli_fname)
    };
    path.to_str().expect("a UTF-8 path").into()
}

#[cfg(windows)]
pub fn find() -> PathBuf {
    use windows_sys::Win32::System::LibraryLoader::{
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GetModuleFileNameW, GetModuleHandleExW,
    };
    let mut module = std::ptr::null_mut();
    let mut path = [0; 4096];
    // SAFETY: the address is within this library, and the buffer's length goes with it.
    let length = unsafe {
        GetModuleHandleExW(
            GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
            find as *const _,
            &mut module,
        );
        GetModuleFileNameW(module, path.as_mut_ptr(), path.len() as u32)
    };
    String::from_utf16_lossy(&path[..length as usize]).into()
}
