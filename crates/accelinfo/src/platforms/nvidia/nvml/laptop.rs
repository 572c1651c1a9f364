//! A laptop's GPU, which cannot fall asleep while NVML is open.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::ffi::{Attach, Locator, Session};
use super::library::Library;
use super::sensor::{Gpu, Knowledge};
use crate::Error;
use crate::model::PciAddress;
use crate::platforms::common::sensor::{Reading, Sensor, Usage};
use crate::system::{Pass, lock};

/// How long an idle GPU is left alone. It needs about six seconds to fall asleep.
const REST: Duration = Duration::from_secs(15);

pub(super) struct LaptopGpu {
    library: Arc<Library>,
    address: PciAddress,
    knowledge: Arc<Knowledge>,
    link: Mutex<Link>,
}

#[derive(Clone)]
enum Link {
    Closed,
    Open(Arc<Gpu>),
    /// Closed after this idle reading.
    Resting(Instant, Box<Reading>),
}

impl LaptopGpu {
    /// Lets go of the handle that discovery used.
    pub fn new(library: Arc<Library>, address: PciAddress, gpu: Gpu) -> Self {
        Self {
            library,
            address,
            knowledge: gpu.knowledge,
            link: Mutex::new(Link::Closed),
        }
    }

    fn open(&self) -> Result<Arc<Gpu>, Error> {
        if let Link::Open(gpu) = &*lock(&self.link) {
            return Ok(Arc::clone(gpu));
        }
        let session = Session::open(self.library.api, Attach::OnDemand)
            .map_err(|status| Error::unavailable(status.start_up_note().message))?;
        let handle = session
            .handle(Locator::Address(self.address))
            .map_err(|status| status.handle_fault())?;
        let gpu = Arc::new(Gpu {
            handle,
            knowledge: Arc::clone(&self.knowledge),
        });
        self.set(Link::Open(Arc::clone(&gpu)));
        Ok(gpu)
    }

    /// Dropping the old link can call the driver, so that happens after the lock is released.
    fn set(&self, link: Link) {
        let old = std::mem::replace(&mut *lock(&self.link), link);
        drop(old);
    }
}

impl Sensor for LaptopGpu {
    fn memory(&self, pass: &Pass) -> Result<Usage, Error> {
        self.open()?.memory(pass)
    }

    fn read(&self, pass: &Pass) -> Result<Reading, Error> {
        let link = lock(&self.link).clone();
        if let Link::Resting(since, reading) = link {
            let age = pass.now().saturating_duration_since(since);
            if age < REST {
                return Ok(Reading { age, ..*reading });
            }
        }
        let reading = self.open()?.read(pass)?;
        if reading
            .sample
            .utilization_percent
            .is_none_or(|percent| percent == 0.0)
        {
            self.set(Link::Resting(pass.now(), Box::new(reading.clone())));
        }
        Ok(reading)
    }
}
