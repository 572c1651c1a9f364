//! Level Zero's two libraries: the loader that programs call, and the driver for Intel's GPUs.

use crate::host::loader::Loader;
use crate::model::Device;
use crate::platforms::common::inspection::Inspection;
use crate::system::System;

pub(super) const LIBRARIES: &[&str] = &["libze_loader.so.1", "libze_intel_gpu.so.1"];

pub(super) fn inspect(_system: &System, loader: &Loader, visible: &[&Device]) -> Inspection {
    if visible.is_empty() {
        return Inspection::unknown();
    }
    let fix = "to compute on this GPU, install Level Zero and Intel's compute runtime";
    for name in LIBRARIES {
        let inspection = Inspection::of_optional_library(loader, &[name], name, fix);
        if inspection.can_start.is_none() {
            return inspection;
        }
    }
    Inspection::passed()
}
