//! Conclusions from what the readers report. Each is a pure function, but for the two files of
//! `diagnosis` that look at a process's environment and at its Python.

pub(crate) mod builds;
mod capability;
pub(crate) mod diagnosis;
#[cfg(feature = "models")]
pub(crate) mod fit;
pub(crate) mod health;
pub(crate) mod holdings;
pub(crate) mod node;
pub(crate) mod odd;
pub(crate) mod packages;
pub(crate) mod placement;
pub(crate) mod summary;
pub(crate) mod visibility;
