//! The crate's one error type.

use std::fmt;

/// What went wrong, as a sentence for people and a [`kind`](Self::kind) for programs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A rig, path, name or list given by the caller is malformed.
    InvalidInput,
    /// There is no such device, or no device at all.
    NoDevice,
    /// The device is asleep, and waking it was not asked for.
    Suspended,
    /// The driver reports a fault.
    DeviceFailed,
    /// There is no driver, or no way to read the device.
    Unavailable,
    /// A driver or tool did not answer in time.
    Timeout,
    /// A file could not be written.
    Io,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// Returns the class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
