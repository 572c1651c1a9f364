//! `accelinfo._native`: the library's calls, with their documents as plain dicts.
//!
//! The classes that users see are in `python/accelinfo/`. Neither side holds a rule of its own.

#![cfg(feature = "python")]

mod builds;
mod calls;
mod documents;
mod environment;
mod errors;
mod fit;
mod lease;
mod logging;
mod memory;
mod monitor;
mod probe;
mod tracker;
mod values;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::builds::{Build, best_build, torch_advice};
    #[pymodule_export]
    use super::documents::{
        allows_work, capability, check, diagnose, for_vendor, gpu_ids, health_cause, health_notes,
        is_idle, linked_groups, memory_of, notes_on_targets, require_devices, short_name, supports,
        targets, visible,
    };
    #[pymodule_export]
    use super::fit::fit;
    #[pymodule_export]
    use super::lease::{Lease, Request, started_runtime};
    #[pymodule_export]
    use super::logging::{start_log, stop_log, take_log};
    #[pymodule_export]
    use super::memory::Memory;
    #[pymodule_export]
    use super::monitor::{Monitor, guard_exit};
    #[pymodule_export]
    use super::probe::{Probe, cpu_package_count, mem_info};
    #[pymodule_export]
    use super::tracker::{Tracker, usage_totals};

    #[pymodule_export]
    const PRESETS: &[&str] = accelinfo::PRESETS;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
