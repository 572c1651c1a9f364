//! The three questions, asked of this machine in this process's environment.

use std::sync::Arc;

use crate::host;
use crate::model::{Backend, Device, HostMemory, Survey, Vendor};
use crate::platforms::PLATFORMS;
use crate::probe::Probe;
use crate::system::{Contact, Pass, System};

fn probe() -> Probe {
    // Falling back to the real hardware would let a test pass on devices that it did not ask for.
    Probe::builder()
        .build()
        .unwrap_or_else(|error| panic!("{}: {error}", crate::simulate::SIMULATE_VAR))
}

/// Returns what is installed, whatever masks hide.
///
/// # Panics
///
/// If [`SIMULATE_VAR`](crate::simulate::SIMULATE_VAR) is set to a malformed rig, as do the other surveys and
/// the `detect_gpus` functions. [`ProbeBuilder::build`](crate::ProbeBuilder::build) returns that as an error.
pub fn survey() -> Survey {
    probe().survey()
}

/// Returns what this process's runtimes will see, each in its own order.
///
/// The environment is read anew on each call. Panics as [`survey`] does.
pub fn survey_visible() -> Survey {
    probe().survey_visible()
}

/// Returns what a build for one vendor can use. `None`, for a CPU build, filters nothing.
///
/// Panics as [`survey`] does.
///
/// ```no_run
/// let survey = accelinfo::survey_visible_for(accelinfo::build_vendor!());
/// let devices = survey.require_devices()?;
/// # Ok::<(), accelinfo::Error>(())
/// ```
pub fn survey_visible_for(vendor: impl Into<Option<Vendor>>) -> Survey {
    probe().survey_visible_for(vendor)
}

/// Returns the GPUs of [`survey`]: MIG instances and partitions in place of their boards.
pub fn detect_gpus_physical() -> Vec<Device> {
    survey().into_gpus()
}

/// Returns the GPUs of [`survey_visible`].
pub fn detect_gpus() -> Vec<Device> {
    survey_visible().into_gpus()
}

/// Returns the GPUs of [`survey_visible_for`].
pub fn detect_gpus_for(vendor: impl Into<Option<Vendor>>) -> Vec<Device> {
    survey_visible_for(vendor).into_gpus()
}

/// Returns a runtime that has started in this process, and so will ignore any change to its masks.
///
/// It asks those of `vendor`, or all with `None`. Only CUDA, and ROCm on Linux, can be told. Nothing
/// is loaded or started, and a simulation does not change the answer.
pub fn started_runtime(vendor: impl Into<Option<Vendor>>) -> Option<Backend> {
    let vendor = vendor.into();
    for platform in PLATFORMS {
        if vendor.is_some_and(|vendor| !platform.vendors.contains(&vendor)) {
            continue;
        }
        for runtime in platform.runtimes {
            if (runtime.has_started)() {
                return Some(runtime.backend);
            }
        }
    }
    None
}

/// Returns this machine's RAM, and what this process may still take within its cgroup's limit.
///
/// A simulation does not change it.
pub fn mem_info() -> Option<HostMemory> {
    host::memory(&Pass::new(&Arc::default(), Contact::Files))
}

/// Returns the number of CPU sockets in use, which is not the number of NUMA nodes.
///
/// A simulation does not change it.
pub fn cpu_package_count() -> Option<u32> {
    host::cpu_packages(&System::default())
}

/// Gives the `Option<Vendor>` that the calling crate is built for, by its `cuda` and `rocm` features.
///
/// With neither it is `None`. With both it does not compile.
#[macro_export]
macro_rules! build_vendor {
    () => {{
        #[allow(unexpected_cfgs)]
        const VENDOR: ::core::option::Option<$crate::Vendor> = {
            #[cfg(all(feature = "cuda", feature = "rocm"))]
            ::core::compile_error!("the `cuda` and `rocm` features exclude each other: enable one");
            if ::core::cfg!(feature = "cuda") {
                ::core::option::Option::Some($crate::Vendor::Nvidia)
            } else if ::core::cfg!(feature = "rocm") {
                ::core::option::Option::Some($crate::Vendor::Amd)
            } else {
                ::core::option::Option::None
            }
        };
        VENDOR
    }};
}
