//! The library's errors as the exceptions of `accelinfo._errors`.

use std::any::Any;

use accelinfo::{Error, ErrorKind, LeaseError};
use pyo3::import_exception;
use pyo3::prelude::*;

use crate::values::Json;

import_exception!(accelinfo._errors, InvalidInputError);
import_exception!(accelinfo._errors, NoDeviceError);
import_exception!(accelinfo._errors, SuspendedError);
import_exception!(accelinfo._errors, DeviceFailedError);
import_exception!(accelinfo._errors, UnavailableError);
import_exception!(accelinfo._errors, DriverTimeoutError);
import_exception!(accelinfo._errors, IoError);
import_exception!(accelinfo._errors, RefusedError);
import_exception!(accelinfo._errors, InternalError);

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::InvalidInput => InvalidInputError::new_err(message),
        ErrorKind::NoDevice => NoDeviceError::new_err(message),
        ErrorKind::Suspended => SuspendedError::new_err(message),
        ErrorKind::DeviceFailed => DeviceFailedError::new_err(message),
        ErrorKind::Timeout => DriverTimeoutError::new_err(message),
        ErrorKind::Io => IoError::new_err(message),
        _ => UnavailableError::new_err(message),
    }
}

pub fn lease_exception(error: LeaseError) -> PyErr {
    match error {
        LeaseError::Refused(refusal) => RefusedError::new_err((refusal.to_string(), Json(refusal))),
        LeaseError::Failed(error) => exception(error),
        other => UnavailableError::new_err(other.to_string()),
    }
}

pub fn invalid(message: String) -> PyErr {
    InvalidInputError::new_err(message)
}

pub fn panic_exception(payload: Box<dyn Any + Send>) -> PyErr {
    let cause = match payload.downcast_ref::<String>() {
        Some(text) => text.as_str(),
        None => payload.downcast_ref::<&str>().unwrap_or(&"a panic"),
    };
    InternalError::new_err(format!("this is a bug in accelinfo: {cause}"))
}
