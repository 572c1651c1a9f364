//! The binary, as users run it. Tests that take long or need an outside program are ignored here.
//! `.ci/run` runs them, but for the storm, which is in `.ci/full`.

mod documents;
mod questions;
mod support;
mod tables;

#[cfg(target_os = "linux")]
mod activity;
#[cfg(target_os = "linux")]
mod check;
#[cfg(unix)]
mod cluster;
#[cfg(target_os = "linux")]
mod debug;
#[cfg(target_os = "linux")]
mod doctor;
#[cfg(target_os = "linux")]
mod drivers;
#[cfg(unix)]
mod fit;
#[cfg(unix)]
mod hardware;
#[cfg(unix)]
mod health_views;
#[cfg(unix)]
mod http;
#[cfg(target_os = "linux")]
mod lab;
#[cfg(unix)]
mod lease_views;
#[cfg(unix)]
mod leases;
#[cfg(target_os = "linux")]
mod limits;
mod logs;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(unix)]
mod prometheus;
#[cfg(unix)]
mod readme;
#[cfg(target_os = "linux")]
mod rented;
#[cfg(target_os = "linux")]
mod serve;
#[cfg(target_os = "linux")]
mod ssh;
#[cfg(unix)]
mod stored;
#[cfg(target_os = "linux")]
mod summary;
#[cfg(target_os = "linux")]
mod terminal;
#[cfg(target_os = "linux")]
mod tools;
mod topo;
mod torch;
#[cfg(target_os = "linux")]
mod verdicts;
