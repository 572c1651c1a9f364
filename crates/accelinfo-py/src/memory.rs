//! `Memory`. It alone is a native class, as a training loop may ask for one at every step.

use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::values::{Json, Size};

/// A device's memory at one moment. It covers every process, and may be stale when you allocate.
#[pyclass(frozen, eq, module = "accelinfo")]
#[derive(PartialEq)]
pub struct Memory(pub accelinfo::Memory);

#[pymethods]
impl Memory {
    #[new]
    fn new(fields: Json<accelinfo::Memory>) -> Self {
        Self(fields.0)
    }

    /// The size of the pool.
    #[getter]
    fn total_bytes(&self) -> Option<u64> {
        self.0.total_bytes
    }

    /// What is in use.
    #[getter]
    fn used_bytes(&self) -> Option<u64> {
        self.0.used_bytes
    }

    /// What can still be allocated: often less than total minus used, as drivers keep a reserve.
    #[getter]
    fn available_bytes(&self) -> Option<u64> {
        self.0.available_bytes
    }

    /// The largest single allocation, where the platform has such a limit.
    #[getter]
    fn max_allocation_bytes(&self) -> Option<u64> {
        self.0.max_allocation_bytes
    }

    /// Whether the pool is the host's RAM.
    #[getter]
    fn unified(&self) -> Option<bool> {
        self.0.unified
    }

    /// Returns the share in use, from 0 to 100; None when it is unknown or the total is zero.
    fn used_percent(&self) -> Option<f64> {
        self.0.used_percent()
    }

    /// Returns whether so many bytes, or "40GiB", would fit; None when the platform does not say.
    fn has_available(&self, size: Size) -> Option<bool> {
        self.0.has_available(size.0)
    }

    /// Returns the total in MiB, rounded down.
    fn total_mib(&self) -> Option<u64> {
        self.0.total_mib()
    }

    /// Returns what is available in MiB, rounded down.
    fn available_mib(&self) -> Option<u64> {
        self.0.available_mib()
    }

    /// Returns its JSON, as a dict.
    fn to_dict(&self) -> Json<accelinfo::Memory> {
        Json(self.0)
    }

    fn __hash__(&self) -> u64 {
        self.0.available_bytes.unwrap_or_default()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (Json<accelinfo::Memory>,)) {
        (py.get_type::<Self>(), (Json(self.0),))
    }

    fn __repr__(&self) -> String {
        let shown = |bytes: Option<u64>| bytes.map_or("None".to_owned(), |bytes| bytes.to_string());
        format!(
            "Memory(total_bytes={}, used_bytes={}, available_bytes={}, ...)",
            shown(self.0.total_bytes),
            shown(self.0.used_bytes),
            shown(self.0.available_bytes),
        )
    }
}
