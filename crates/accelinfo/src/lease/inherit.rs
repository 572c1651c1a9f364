//! Lets one child inherit files that every other child has closed for it.

#![allow(unsafe_code)]

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use rustix::io::{FdFlags, fcntl_setfd};

/// The flag is cleared after `fork`, so a child that another thread starts cannot get the files.
pub fn keep_open_in(command: &mut Command, files: Arc<[File]>) {
    let clear_close_on_exec = move || {
        for file in files.iter() {
            fcntl_setfd(file, FdFlags::empty())?;
        }
        Ok(())
    };
    // SAFETY: The closure neither allocates nor locks, and `fcntl` is async-signal-safe.
    // It owns the files, so their descriptors are open whenever it runs.
    unsafe { command.pre_exec(clear_close_on_exec) };
}
