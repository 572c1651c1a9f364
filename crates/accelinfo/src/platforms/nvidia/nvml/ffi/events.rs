//! NVML's queue of events.

use std::sync::Arc;

use super::super::status::Status;
use super::{Handle, Session, sys};
use crate::system::native::fork_generation;

const XID_EVENT: u64 = 0x8;

/// Tells which GPU an event is about.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct GpuToken(usize);

impl Handle {
    pub fn token(&self) -> GpuToken {
        GpuToken(self.raw.addr())
    }
}

pub struct EventSet {
    raw: sys::nvmlEventSet_t,
    session: Arc<Session>,
}

// SAFETY: the pointer is an opaque token that we never follow, and NVML is documented as thread-safe.
unsafe impl Send for EventSet {}
// SAFETY: as for `Send`.
unsafe impl Sync for EventSet {}

impl EventSet {
    pub fn new(session: &Arc<Session>) -> Result<Self, Status> {
        let raw = get!(session.target, nvmlEventSetCreate() -> std::ptr::null_mut())?;
        Ok(Self {
            raw,
            session: Arc::clone(session),
        })
    }

    pub fn add_xids_of(&self, gpu: &Handle) -> Result<(), Status> {
        call!(
            self.session.target,
            nvmlDeviceRegisterEvents(gpu.raw, XID_EVENT, self.raw)
        )
    }

    /// Does not wait: with nothing in the queue it fails.
    pub fn next_xid(&self) -> Result<(GpuToken, u64), Status> {
        let mut event = sys::nvmlEventData_t {
            device: std::ptr::null_mut(),
            eventType: 0,
            eventData: 0,
            gpuInstanceId: 0,
            computeInstanceId: 0,
        };
        call!(
            self.session.target,
            nvmlEventSetWait_v2(self.raw, &mut event, 0)
        )?;
        if event.eventType & XID_EVENT == 0 {
            return Err(Status::NOT_FOUND);
        }
        Ok((GpuToken(event.device.addr()), event.eventData))
    }
}

impl Drop for EventSet {
    fn drop(&mut self) {
        // A forked child must not end its parent's listening.
        if self.session.fork_generation == fork_generation() {
            let _ = call!(self.session.target, nvmlEventSetFree(self.raw));
        }
    }
}
