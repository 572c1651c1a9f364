//! The library's view of `os.environ`.
//!
//! `getenv` can crash while another thread adds a variable. Python adds them with the GIL held, so they
//! are copied with it held, as each call begins, and the library reads only the copy.

use std::collections::HashMap;
use std::ffi::OsString;

use arc_swap::ArcSwapOption;
use pyo3::prelude::*;

/// It has no lock, which a forked child could inherit from a thread that it lacks.
static COPY: ArcSwapOption<HashMap<OsString, OsString>> = ArcSwapOption::const_empty();

pub fn copy(_gil: Python<'_>) {
    let mut variables = HashMap::new();
    for (name, value) in std::env::vars_os() {
        variables.insert(key(name), value);
    }
    COPY.store(Some(variables.into()));
}

pub fn lookup(name: &str) -> Option<OsString> {
    COPY.load().as_ref()?.get(&key(name.into())).cloned()
}

fn key(name: OsString) -> OsString {
    if cfg!(windows) {
        name.to_ascii_uppercase()
    } else {
        name
    }
}
