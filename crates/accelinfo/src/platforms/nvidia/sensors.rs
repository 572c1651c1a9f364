//! Sensors that stand in for the driver's, or stand before it.

use super::tegra;
use crate::platforms::common::pci::Function;
use crate::platforms::common::sensor::{Reading, Sensor, Usage};
use crate::system::Pass;
use crate::{Error, ErrorKind};

/// A GPU that was asleep at discovery, of which the driver was asked nothing.
pub(super) struct AsleepAtDiscovery(pub Function);

impl Sensor for AsleepAtDiscovery {
    fn memory(&self, pass: &Pass) -> Result<Usage, Error> {
        self.0.require_awake(pass)?;
        Err(Error::unavailable("it has only just woken"))
    }

    fn read(&self, pass: &Pass) -> Result<Reading, Error> {
        self.memory(pass).map(Reading::new)
    }

    fn outdated(&self, pass: &Pass) -> bool {
        !self.0.is_asleep(&pass.files)
    }
}

/// Keeps the driver away from a GPU that has fallen asleep since discovery.
pub(super) struct WhileAwake {
    pub function: Function,
    pub has_slept: bool,
    pub inner: Box<dyn Sensor>,
}

impl Sensor for WhileAwake {
    fn memory(&self, pass: &Pass) -> Result<Usage, Error> {
        // A GPU that never sleeps is spared the file read on the hot path.
        if self.has_slept {
            self.function.require_awake(pass)?;
        }
        self.inner.memory(pass)
    }

    fn read(&self, pass: &Pass) -> Result<Reading, Error> {
        self.function.require_awake(pass)?;
        self.inner.read(pass)
    }

    fn outdated(&self, pass: &Pass) -> bool {
        self.inner.outdated(pass)
    }

    fn stuck(&self) -> bool {
        self.inner.stuck()
    }
}

/// A GPU in the host's RAM: GB10, or a Jetson, where sysfs gives what the driver does not.
pub(super) struct Integrated {
    pub driver: Option<Box<dyn Sensor>>,
    pub tegra: Option<tegra::Sensors>,
}

impl Sensor for Integrated {
    fn memory(&self, pass: &Pass) -> Result<Usage, Error> {
        Ok(Usage::of_host(pass))
    }

    fn read(&self, pass: &Pass) -> Result<Reading, Error> {
        let mut reading = match self.driver.as_ref().map(|driver| driver.read(pass)) {
            Some(Ok(reading)) => reading,
            Some(Err(error)) if error.kind() != ErrorKind::Unavailable => return Err(error),
            _ => Reading::new(Usage::default()),
        };
        reading.set_usage(Usage::of_host(pass));
        self.tegra
            .iter()
            .for_each(|tegra| tegra.fill(pass, &mut reading));
        Ok(reading)
    }

    fn outdated(&self, pass: &Pass) -> bool {
        self.driver
            .as_ref()
            .is_some_and(|driver| driver.outdated(pass))
    }

    fn stuck(&self) -> bool {
        self.driver.as_ref().is_some_and(|driver| driver.stuck())
    }
}
