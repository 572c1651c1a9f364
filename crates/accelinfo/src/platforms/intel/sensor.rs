//! Live readings of an Intel GPU. Neither driver has a load percentage or a power gauge, so
//! those come from the time that it is awake and from its energy.

use std::path::PathBuf;

use super::idle::Gt;
use super::{Driver, vram};
use crate::Error;
use crate::platforms::common::drm::{self, Regions};
use crate::platforms::common::gauges::{Gauge, Gauges};
use crate::platforms::common::hwmon::Hwmon;
use crate::platforms::common::pci::Function;
use crate::platforms::common::sensor::{Holder, Reading, Sensor, Usage};
use crate::system::{Files, Pass};

pub(super) struct GpuSensor {
    function: Function,
    driver: Driver,
    node: Option<String>,
    integrated: bool,
    found_asleep: bool,
    gauges: Gauges,
    gts: Vec<Gt>,
}

impl GpuSensor {
    pub fn new(
        files: &Files,
        function: Function,
        driver: Driver,
        node: Option<String>,
        integrated: bool,
        found_asleep: bool,
    ) -> Self {
        let hwmon = Hwmon::of(files, &function.dir);
        // A limit of 0 means none, and on xe the card's energy counter can be stuck at 0.
        let first_positive = |names: &[&str]| -> Option<PathBuf> {
            let mut paths = names.iter().filter_map(|name| hwmon.file(name));
            paths.find(|path| {
                found_asleep || files.number::<u64>(path).is_some_and(|value| value > 0)
            })
        };
        let cards = files.numbered(function.dir.join("drm"), "card", "");
        let card = cards.first().map(|(_, dir)| dir);
        let (temperature, clock, gts) = match driver {
            Driver::Xe => (
                hwmon.labelled("temp", &["pkg"], "input"),
                Some(function.dir.join("tile0/gt0/freq0/act_freq")),
                Gt::all_under_xe(files, &function.dir),
            ),
            Driver::I915 => (
                hwmon.file("temp1_input"),
                card.map(|dir| dir.join("gt_act_freq_mhz")),
                card.map_or_else(Vec::new, |dir| Gt::all_under_i915(files, dir)),
            ),
        };
        let gauges = Gauges::default()
            .with(Gauge::Millidegrees, temperature)
            .with(Gauge::CoreMegahertz, clock)
            .with(
                Gauge::EnergyMicrojoules,
                first_positive(&["energy1_input", "energy2_input"]),
            )
            .with(
                Gauge::PowerLimitMicrowatts,
                first_positive(&["power1_cap", "power1_max", "power2_max"]),
            )
            .with(Gauge::FanRpm, hwmon.file("fan1_input"));
        Self {
            function,
            driver,
            node,
            integrated,
            found_asleep,
            gauges,
            gts,
        }
    }
}

impl Sensor for GpuSensor {
    fn memory(&self, pass: &Pass) -> Result<Usage, Error> {
        if self.integrated {
            return Ok(Usage::of_host(pass));
        }
        self.function.require_awake(pass)?;
        let vram = self
            .node
            .as_ref()
            .and_then(|node| vram::query(pass, node, self.driver));
        Ok(vram.map_or_else(Usage::default, |vram| {
            Usage::of(Some(vram.total_bytes), vram.used_bytes)
        }))
    }

    fn read(&self, pass: &Pass) -> Result<Reading, Error> {
        self.function.require_awake(pass)?;
        let mut reading = Reading::new(self.memory(pass)?);
        self.gauges.read(&pass.files, &mut reading)?;
        reading.power_from_energy = true;
        for gt in &self.gts {
            let idle_time = gt.idle_time(&pass.files, &mut reading.notes);
            reading.idle_times.push(idle_time);
        }
        Ok(reading)
    }

    fn outdated(&self, pass: &Pass) -> bool {
        self.found_asleep && !self.function.is_asleep(&pass.files)
    }
}

/// `None` while it sleeps, as reading a client's figures can wake it.
pub(super) fn holders(pass: &Pass, function: &Function, integrated: bool) -> Option<Vec<Holder>> {
    if function.must_sleep(pass) {
        return None;
    }
    let regions = if integrated {
        Regions::All
    } else {
        Regions::Vram
    };
    drm::holders(pass, function.address, regions)
}
