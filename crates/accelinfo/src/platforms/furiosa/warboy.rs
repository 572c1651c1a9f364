//! Warboy, which reports no memory, and no held cores without being opened.

use super::Chip;
use crate::platforms::common::found::Found;
use crate::platforms::common::gauges::{Gauge, Gauges};
use crate::platforms::common::hwmon::Hwmon;
use crate::platforms::common::nodes;
use crate::platforms::common::sensor::{Reading, Sensor, Usage};
use crate::system::Pass;
use crate::{Error, ErrorKind};

pub(super) fn discover(pass: &Pass) -> impl Iterator<Item = Found> {
    pass.files
        .numbered("/sys/class/npu_mgmt", "npu", "_mgmt")
        .into_iter()
        .map(|(number, dir)| {
            let chip = Chip {
                number,
                dir,
                nodes_dir: "/dev",
            };
            let (found, function) = chip.describe(pass, "Warboy");
            let gauges = function.map_or_else(Gauges::default, |function| {
                let hwmon = Hwmon::of(&pass.files, &function.dir);
                Gauges::default()
                    .with(
                        Gauge::Millidegrees,
                        hwmon.labelled("temp", &["Peak"], "input"),
                    )
                    .with(
                        Gauge::PowerMicrowatts,
                        hwmon.labelled("power", &["PCI Total RMS PWR"], "average"),
                    )
            });
            found.with_sensor(Warboy { chip, gauges })
        })
}

struct Warboy {
    chip: Chip,
    gauges: Gauges,
}

impl Sensor for Warboy {
    fn read(&self, pass: &Pass) -> Result<Reading, Error> {
        if pass.files.number(self.chip.dir.join("alive")) == Some(0) {
            return Err(Error::new(
                ErrorKind::DeviceFailed,
                "its driver says that it is not alive",
            ));
        }
        let mut reading = Reading::new(Usage::default());
        self.gauges.read(&pass.files, &mut reading);
        reading.holders = nodes::holders(pass, |node| self.chip.is_core_path(node));
        // Other users' descriptors are not seen, so finding none proves nothing.
        reading.sample.held = reading
            .holders
            .as_ref()
            .is_some_and(|holders| !holders.is_empty())
            .then_some(true);
        Ok(reading)
    }
}
