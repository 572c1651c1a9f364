//! `--debug`: what failed, and what was done in its place, on stderr.

use std::env::consts::{ARCH, OS};

use log::{LevelFilter, Log, Metadata, Record};

use crate::output;

pub fn start() {
    if log::set_logger(&Stderr).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
    log::debug!("version {} for {ARCH} {OS}", env!("CARGO_PKG_VERSION"));
}

struct Stderr;

impl Log for Stderr {
    /// Other crates are left out, as nothing keeps tokens out of their records.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("accelinfo")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let line = output::text::printable(&record.args().to_string());
            output::warn(format_args!("debug: {line}"));
        }
    }

    fn flush(&self) {}
}
