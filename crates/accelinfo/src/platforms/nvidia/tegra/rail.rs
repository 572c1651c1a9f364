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
        let iio_chips = chips(files, "ina3221x");
        let hwmon_chips = chips(files, "ina3221");
        for name in OWN_RAILS.into_iter().chain(SHARED_RAILS) {
            let mut meter = hwmon_chips
                .iter()
                .find_map(|chip| hwmon_meter(files, chip, name));
            if meter.is_none() {
                meter = iio_chips
                    .iter()
                    .find_map(|chip| iio_meter(files, chip, name));
            }
            if let Some(meter) = meter {
                return Some(Self {
                    name,
                    shared: SHARED_RAILS.contains(&name),
                    meter,
                });
            }
        }
        None
    }

    pub fn fill(&self, files: &Files, reading: &mut Reading) {
        if reading.sample.power_watts.is_some() {
            return;
        }
        match &self.meter {
            Meter::Power(gauge) => {
                // The meter is a chip of its own, so its failure is not the GPU's.
                let _ = gauge.read(files, reading);
            }
            Meter::VoltsAndAmps {
                millivolts,
                milliamps,
            } => {
                let notes = &mut reading.notes;
                if let Some(millivolts) = gauges::number::<i32>(files, millivolts, notes)
                    && let Some(milliamps) = gauges::number::<i32>(files, milliamps, notes)
                {
                    let microwatts = f64::from(millivolts) * f64::from(milliamps);
                    reading.sample.power_watts = Some(microwatts / 1e6);
                }
            }
        }
    }
}

/// The folders of the chips that `driver` has, which are named by bus and address: `1-0040`.
fn chips(files: &Files, driver: &str) -> Vec<PathBuf> {
    let dir = format!("/sys/bus/i2c/drivers/{driver}");
    let entries = files.entries(dir, |name| name.contains("-004").then_some(()));
    entries.into_iter().map(|((), chip)| chip).collect()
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
    for (channel, path) in files.numbered(&dir, "rail_name_", "") {
        if files.line(path).as_deref() == Some(rail) {
            let input = dir.join(format!("in_power{channel}_input"));
            let gauge = Gauges::default().with(Gauge::PowerMilliwatts, input);
            return Some(Meter::Power(gauge));
        }
    }
    None
}
