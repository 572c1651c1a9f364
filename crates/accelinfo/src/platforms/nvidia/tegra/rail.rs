//! The power rail that feeds a Jetson's GPU, measured by an INA3221.

use std::path::{Path, PathBuf};

use crate::platforms::common::gauges::{self, Gauge, Gauges};
use crate::platforms::common::hwmon::Hwmon;
use crate::platforms::common::sensor::Reading;
use crate::system::Files;

const OWN_RAILS: [&str; 3] = ["VDD_GPU", "POM_5V_GPU", "GPU"];
const SHARED_RAILS: [&str; 2] = ["VDD_GPU_SOC", "VDD_CPU_GPU_CV"];

pub(super) struct Rail {
    pub name: &'static str,
    pub shared: bool,
    meter: Meter,
}

enum Meter {
    /// Up to JetPack 4 the driver gives power.
    Power(Gauges),
    VoltsAndAmps {
        millivolts: PathBuf,
        milliamps: PathBuf,
    },
}

impl Rail {
    pub fn find(files: &Files) -> Option<Self> {
        let chips = |driver| {
            files.entries(format!("/sys/bus/i2c/drivers/{driver}"), |name| {
                name.contains("-004").then_some(())
            })
        };
        let (old_chips, chips) = (chips("ina3221x"), chips("ina3221"));
        OWN_RAILS.into_iter().chain(SHARED_RAILS).find_map(|name| {
            let meter = (chips
                .iter()
                .find_map(|(_, chip)| hwmon_meter(files, chip, name)))
            .or_else(|| {
                old_chips
                    .iter()
                    .find_map(|(_, chip)| iio_meter(files, chip, name))
            })?;
            Some(Self {
                name,
                shared: SHARED_RAILS.contains(&name),
                meter,
            })
        })
    }

    pub fn fill(&self, files: &Files, reading: &mut Reading) {
        match &self.meter {
            Meter::Power(gauge) => gauge.read(files, reading),
            Meter::VoltsAndAmps {
                millivolts,
                milliamps,
            } => {
                let mut read =
                    |path| gauges::number::<i32>(files, path, &mut reading.notes).map(f64::from);
                reading.sample.power_watts = reading
                    .sample
                    .power_watts
                    .or_else(|| Some(read(millivolts)? * read(milliamps)? / 1e6));
            }
        }
    }
}

fn hwmon_meter(files: &Files, chip: &Path, rail: &str) -> Option<Meter> {
    let hwmon = Hwmon::of(files, chip);
    let channel = hwmon.channel("in", rail)?;
    let input = |kind| hwmon.file(&format!("{kind}{channel}_input"));
    Some(Meter::VoltsAndAmps {
        millivolts: input("in")?,
        milliamps: input("curr")?,
    })
}

fn iio_meter(files: &Files, chip: &Path, rail: &str) -> Option<Meter> {
    let (_, dir) = files.numbered(chip, "iio:device", "").pop()?;
    let (channel, _) = files
        .numbered(&dir, "rail_name_", "")
        .into_iter()
        .find(|(_, path)| files.line(path).is_some_and(|name| name == rail))?;
    Some(Meter::Power(Gauges::default().with(
        Gauge::PowerMilliwatts,
        dir.join(format!("in_power{channel}_input")),
    )))
}
