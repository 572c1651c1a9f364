//! Whether a model fits.

use std::ops::ControlFlow;
use std::path::PathBuf;

use accelinfo::{Fit, FitRequest, NumberFormat, Vendor};
use pyo3::prelude::*;

use crate::calls::detached;
use crate::errors::exception;
use crate::monitor::Monitor;
use crate::probe::Probe;
use crate::values::{Json, Text, optional};

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are the keywords of `fit`")]
pub fn fit(
    py: Python<'_>,
    probe: &Probe,
    monitor: &Monitor,
    model: PathBuf,
    context: Option<u64>,
    sequences: Option<u64>,
    dtype: Option<Text<NumberFormat>>,
    cache_type: Option<Text<NumberFormat>>,
    vendor: Option<Text<Vendor>>,
    busy: bool,
) -> PyResult<Json<Fit>> {
    let request = FitRequest::new()
        .context(context)
        .sequences(sequences)
        .dtype(optional(dtype))
        .cache_type(optional(cache_type))
        .vendor(optional(vendor))
        .busy(busy);
    let read = || {
        monitor
            .inner()
            .snapshot_when_ready(|_| ControlFlow::Continue(()))
    };
    let (fit, _snapshot) =
        detached(py, || probe.0.fit_with(model, &request, read))?.map_err(exception)?;
    Ok(Json(fit))
}
