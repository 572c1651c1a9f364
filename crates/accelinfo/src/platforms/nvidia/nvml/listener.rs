//! Counts the Xid errors that NVML announces. The driver queues them, so no thread has to wait.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::ffi::{EventSet, GpuToken, Handle, Session};
use crate::model::{PciAddress, Xid};
use crate::platforms::nvidia::xids::XidHistory;
use crate::system::{Pass, lock};

/// A storm of errors must not hold up a reading. The rest wait for the next.
const MOST_EVENTS_A_PASS: usize = 1024;

/// One for each monitor. It outlasts rediscovery, so that no event and no count is lost.
#[derive(Default)]
pub(super) struct Listener {
    set: OnceLock<EventSet>,
    gpus: Mutex<BTreeMap<GpuToken, PciAddress>>,
    is_collecting: AtomicBool,
    history: Mutex<XidHistory>,
    started: OnceLock<Instant>,
}

/// Whether this pass has collected the events.
#[derive(Default)]
struct Collected(AtomicBool);

impl Listener {
    /// Where the driver has no events, as on Windows, the GPU's Xids stay unknown.
    pub fn add(&self, session: &Arc<Session>, gpu: &Handle, address: PciAddress) {
        if lock(&self.gpus).get(&gpu.token()) == Some(&address) {
            return;
        }
        if self.set.get().is_none()
            && let Ok(set) = EventSet::new(session)
        {
            // Of two GPUs that come here at once, the second drops its set.
            let _ = self.set.set(set);
        }
        if let Some(set) = self.set.get()
            && set.add_xids_of(gpu).is_ok()
        {
            lock(&self.gpus).insert(gpu.token(), address);
        }
    }

    /// The first GPU to be read in a pass does this for all. If that hangs, no other follows it.
    pub fn collect(&self, pass: &Pass) {
        let Some(set) = self.set.get() else {
            return;
        };
        let is_done = pass
            .once(Collected::default)
            .0
            .swap(true, Ordering::Relaxed);
        if is_done || self.is_collecting.swap(true, Ordering::Relaxed) {
            return;
        }
        for _ in 0..MOST_EVENTS_A_PASS {
            let Ok((token, code)) = set.next_xid() else {
                break;
            };
            let gpu = lock(&self.gpus).get(&token).copied();
            if let (Some(gpu), Ok(code)) = (gpu, code.try_into()) {
                lock(&self.history).add(gpu, code, None, self.time(pass));
            }
        }
        self.is_collecting.store(false, Ordering::Relaxed);
    }

    fn time(&self, pass: &Pass) -> Duration {
        let now = pass.now();
        now.saturating_duration_since(*self.started.get_or_init(|| now))
    }
}

/// `None` for a GPU that nobody listens to.
pub(in crate::platforms::nvidia) fn announced_xids(
    pass: &Pass,
    gpu: PciAddress,
) -> Option<Vec<Xid>> {
    let listener = pass.kept::<Listener>();
    if !lock(&listener.gpus).values().any(|address| *address == gpu) {
        return None;
    }
    Some(lock(&listener.history).of(gpu, Some(listener.time(pass))))
}
