//! How the library is called: no panic reaches Python, and no wait holds the GIL.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::prelude::*;

use crate::{environment, errors};

/// For work that cannot wait.
pub fn guarded<T>(work: impl FnOnce() -> T) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(errors::panic_exception)
}

/// For work that can wait on a driver, a tool or a file.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    environment::copy(py);
    detached_quickly(py, work)
}

/// Like [`detached`], for work that no mask bears on, and that takes less time than copying the environment.
pub fn detached_quickly<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    py.detach(|| guarded(work))
}

/// Like [`detached`], for a long wait. What Python raises during it, as for Ctrl-C, is the result.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&mut Interrupts) -> T + Send,
) -> PyResult<T> {
    detached(py, || {
        let mut interrupts = Interrupts { raised: None };
        let answer = work(&mut interrupts);
        match interrupts.raised {
            Some(exception) => Err(exception),
            None => Ok(answer),
        }
    })?
}

pub struct Interrupts {
    raised: Option<PyErr>,
}

impl Interrupts {
    /// Runs Python's signal handlers, and breaks if one has raised.
    pub fn check(&mut self) -> ControlFlow<()> {
        self.run(|py| py.check_signals())
    }

    /// Runs some Python, and breaks if that or anything before it has raised.
    pub fn run(&mut self, code: impl FnOnce(Python<'_>) -> PyResult<()>) -> ControlFlow<()> {
        if self.raised.is_none() {
            match Python::try_attach(code) {
                Some(outcome) => self.raised = outcome.err(),
                // The interpreter is ending.
                None => return ControlFlow::Break(()),
            }
        }
        match self.raised {
            Some(_) => ControlFlow::Break(()),
            None => ControlFlow::Continue(()),
        }
    }
}
