//! Whether a device has failed, or only one of its values.

use crate::{Error, ErrorKind};

/// Counts how a device's sensors answered in one reading.
///
/// A sensor that it lacks is not counted. Nor is a figure from the driver's own records, such as
/// memory in use, a power limit or a count of errors, as a dead device still has those.
#[derive(Default)]
pub(crate) struct Tally {
    pub answered: usize,
    failed: usize,
    last_cause: String,
}

impl Tally {
    pub fn add_failure(&mut self, cause: impl ToString) {
        self.failed += 1;
        self.last_cause = cause.to_string();
    }

    pub fn require_alive(&self) -> Result<(), Error> {
        if self.failed >= 2 && self.failed > 3 * self.answered {
            return Err(readings_fail(&self.last_cause));
        }
        Ok(())
    }
}

pub(crate) fn readings_fail(cause: &str) -> Error {
    Error::new(
        ErrorKind::DeviceFailed,
        format!("its readings fail: {cause}"),
    )
}
