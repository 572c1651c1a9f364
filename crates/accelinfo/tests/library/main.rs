//! The library through its public interface.

mod builds;
#[cfg(feature = "models")]
mod fit;
mod linked_sets;
mod masks;
mod odd;
mod placement;
#[cfg(all(target_os = "linux", target_arch = "x86_64", feature = "programs"))]
mod programs;
mod simulation;
mod support;
mod torch_advice;

// Machines are trees of links with colons in their names, which Windows cannot hold.
#[cfg(unix)]
mod activity;
#[cfg(target_os = "linux")]
mod amd;
#[cfg(unix)]
mod broken;
#[cfg(unix)]
mod capture;
#[cfg(unix)]
mod causes;
#[cfg(unix)]
mod cloud_npus;
#[cfg(unix)]
mod damage;
#[cfg(unix)]
mod doctor;
#[cfg(unix)]
mod grants;
#[cfg(target_os = "linux")]
mod health;
#[cfg(unix)]
mod host;
#[cfg(unix)]
mod idle;
#[cfg(unix)]
mod layers;
#[cfg(unix)]
mod leases;
#[cfg(unix)]
mod monitor;
#[cfg(unix)]
mod node;
#[cfg(unix)]
mod nvidia_smi;
#[cfg(unix)]
mod nvml;
#[cfg(unix)]
mod other_platforms;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(unix)]
mod sleep;
#[cfg(unix)]
mod slow;
#[cfg(target_os = "linux")]
mod topology;
#[cfg(unix)]
mod unusual_hardware;
#[cfg(target_os = "linux")]
mod usage;

#[cfg(windows)]
mod windows;
