//! Staying as the job's parent, so that whoever started `run` can treat it as the job.

#[cfg(unix)]
mod ffi;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
#[cfg(unix)]
mod witness;

#[cfg(unix)]
pub use unix::{end_as, see_through};
#[cfg(windows)]
pub use windows::{end_as, find_program, see_through};
