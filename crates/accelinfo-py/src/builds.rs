//! `Build`.

use accelinfo::{CudaVersion, Survey, Verdict};
use pyo3::prelude::*;

use crate::calls::guarded;
use crate::values::{Json, Text, optional};

#[pyclass(frozen, module = "accelinfo._native")]
pub struct Build(accelinfo::Build);

#[pymethods]
impl Build {
    #[new]
    fn new(targets: Text<accelinfo::Build>, cuda: Option<Text<CudaVersion>>) -> Self {
        Self(targets.0.with_cuda(optional(cuda)))
    }

    fn vendor(&self) -> String {
        self.0.vendor().to_string()
    }

    fn check(&self, survey: Json<Survey>) -> PyResult<Json<Vec<Verdict>>> {
        guarded(|| Json(self.0.check(&survey.0)))
    }

    fn runs_on(&self, survey: Json<Survey>) -> PyResult<bool> {
        guarded(|| self.0.runs_on(&survey.0))
    }
}

#[pyfunction]
pub fn best_build(builds: Vec<PyRef<'_, Build>>, survey: Json<Survey>) -> PyResult<Option<usize>> {
    let builds: Vec<_> = builds.iter().map(|build| build.0.clone()).collect();
    guarded(|| accelinfo::best_build(&builds, &survey.0))
}
