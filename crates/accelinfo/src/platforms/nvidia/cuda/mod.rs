//! What CUDA needs beyond what `nvidia-smi` needs, and what its errors mean.

mod errors;
mod library;
mod started;
mod uvm;

pub(super) use errors::ERRORS;
pub(super) use library::NAMES as LIBRARIES;
pub(super) use started::has_started;

use super::procfs;
use super::tegra::Tegra;
use crate::host::{self, loader::Loader};
use crate::model::{Arch, Device, Note, NoteKind, PciAddress};
use crate::platforms::common::inspection::Inspection;
use crate::platforms::common::pci::Function;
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
        Driver::Module(_) => inspection
            .and(uvm::inspect(system))
            .and(inspect_switches(system, first)),
        Driver::Wsl | Driver::Jetson => inspection,
    }
}

/// A container can hide the device tree. GB10 shares the host's memory too, but has the usual driver.
fn is_jetson(system: &System, gpu: &Device) -> bool {
    Tegra::detect(&system.files).is_some() || (gpu.is_unified() && !gpu.name.contains("GB10"))
}

/// From Hopper on a GPU tells whether it has joined its fabric, and its health shows that.
fn inspect_switches(system: &System, gpu: &Device) -> Inspection {
    let has_no_record = matches!(gpu.arch, Some(Arch::Sm { major: ..9, .. }));
    if !has_no_record || !gpu.name.contains("SXM") || !has_switch_on_pci(system) {
        return Inspection::passed();
    }
    let message = "with NVSwitches CUDA needs nvidia-fabricmanager, and these GPUs do not tell whether it runs";
    let note = Note::new(NoteKind::Info, message)
        .with_fix("run `accelinfo doctor --runtime`; error 802 means that it does not");
    Inspection::unknown().with_note(note)
}

fn has_switch_on_pci(system: &System) -> bool {
    const OTHER_BRIDGE: u16 = 0x0680;
    let files = system.files.unrecorded();
    let addresses = files.entries("/sys/bus/pci/devices", |name| {
        name.parse::<PciAddress>().ok()
    });
    addresses.into_iter().any(|(address, _)| {
        let function = Function::at(&files, address);
        function.vendor_id == Some(super::VENDOR_ID) && function.class == Some(OTHER_BRIDGE)
    })
}
