//! The library's methods on plain data. One that takes a survey takes a snapshot too.

use accelinfo::{
    Device, DeviceId, DeviceStatus, Diagnosis, Finding, Health, NodeCheck, Note, NumberFormat,
    Snapshot, Survey, Targets, Topology, Vendor,
};
use pyo3::prelude::*;

use crate::calls::guarded;
use crate::errors::exception;
use crate::memory::Memory;
use crate::values::{Json, Text, optional};

#[pyfunction]
pub fn visible(survey: Json<Survey>) -> PyResult<Json<Survey>> {
    guarded(|| Json(survey.0.visible()))
}

#[pyfunction]
pub fn for_vendor(survey: Json<Survey>, vendor: Option<Text<Vendor>>) -> PyResult<Json<Survey>> {
    guarded(|| Json(survey.0.for_vendor(optional(vendor))))
}

#[pyfunction]
pub fn gpu_ids(survey: Json<Survey>) -> PyResult<Json<Vec<DeviceId>>> {
    guarded(|| Json(survey.0.into_gpus().iter().map(|gpu| gpu.id).collect()))
}

#[pyfunction]
pub fn require_devices(survey: Json<Survey>) -> PyResult<()> {
    guarded(|| survey.0.require_devices().map(drop))?.map_err(exception)
}

#[pyfunction]
pub fn targets(survey: Json<Survey>) -> PyResult<Json<Targets>> {
    guarded(|| survey.0.try_targets().map(Json))?.map_err(exception)
}

#[pyfunction]
pub fn notes_on_targets(survey: Json<Survey>) -> PyResult<Json<Vec<Note>>> {
    guarded(|| Json(survey.0.notes_on_targets()))
}

#[pyfunction]
pub fn diagnose(
    snapshot: Json<Snapshot>,
    vendor: Option<Text<Vendor>>,
) -> PyResult<Json<Diagnosis>> {
    guarded(|| Json(snapshot.0.diagnose(optional(vendor))))
}

#[pyfunction]
pub fn check(snapshot: Json<Snapshot>, expect: Option<usize>) -> PyResult<Json<NodeCheck>> {
    guarded(|| Json(snapshot.0.check(expect)))
}

#[pyfunction]
pub fn health_notes(snapshot: Json<Snapshot>) -> PyResult<Json<Vec<Note>>> {
    guarded(|| Json(snapshot.0.health_notes()))
}

#[pyfunction]
pub fn is_idle(snapshot: Json<Snapshot>, status: Json<DeviceStatus>) -> PyResult<Option<bool>> {
    guarded(|| snapshot.0.is_idle(&status.0))
}

#[pyfunction]
pub fn memory_of(status: Json<DeviceStatus>) -> PyResult<Memory> {
    guarded(|| Memory(status.0.memory()))
}

#[pyfunction]
pub fn short_name(device: Json<Device>) -> PyResult<String> {
    guarded(|| device.0.short_name().to_owned())
}

#[pyfunction]
pub fn capability(device: Json<Device>) -> Option<(u32, u32)> {
    device.0.capability()
}

#[pyfunction]
pub fn supports(device: Json<Device>, format: Text<NumberFormat>) -> PyResult<Option<bool>> {
    guarded(|| device.0.supports(format.0))
}

#[pyfunction]
pub fn allows_work(health: Json<Health>) -> PyResult<bool> {
    guarded(|| health.0.allows_work())
}

#[pyfunction]
pub fn health_cause(health: Json<Health>) -> PyResult<Json<Option<Finding>>> {
    guarded(|| Json(health.0.cause().cloned()))
}

#[pyfunction]
pub fn linked_groups(topology: Json<Topology>) -> PyResult<Json<Vec<Vec<DeviceId>>>> {
    guarded(|| Json(topology.0.linked_groups()))
}
