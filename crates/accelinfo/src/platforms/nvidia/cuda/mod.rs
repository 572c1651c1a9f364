//! What CUDA needs beyond what `nvidia-smi` needs, and what its errors mean.

mod errors;
mod library;
mod uvm;

pub(super) use errors::ERRORS;
pub(super) use library::NAMES as LIBRARIES;

use super::procfs;
use super::tegra::Tegra;
use crate::host::{self, loader::Loader};
use crate::model::Device;
use crate::platforms::common::inspection::Inspection;
use crate::system::System;

/// Who supplies the driver, which decides what `libcuda` must be.
enum Driver {
    /// NVIDIA's kernel module for Linux, with its version.
    Module(Option<String>),
    Wsl,
    Jetson,
}

pub(super) fn inspect(system: &System, loader: &Loader, visible: &[&Device]) -> Inspection {
    let Some(first) = visible.first() else {
        return Inspection::unknown();
    };
    let driver = if host::is_under_wsl(system) {
        Driver::Wsl
    } else if is_jetson(system, first) {
        Driver::Jetson
    } else {
        Driver::Module(procfs::module_version(&system.files).or(first.driver_version.clone()))
    };
    let inspection = library::inspect(loader, &driver, visible);
    match driver {
        Driver::Module(_) => inspection.and(uvm::inspect(system)),
        Driver::Wsl | Driver::Jetson => inspection,
    }
}

/// A container can hide the device tree. GB10 shares the host's memory too, but has the usual driver.
fn is_jetson(system: &System, gpu: &Device) -> bool {
    Tegra::detect(&system.files).is_some() || (gpu.is_unified() && !gpu.name.contains("GB10"))
}
