//! Files that each hold one live number, chosen at discovery and read for every sample.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::sensor::Reading;
use crate::model::{Note, NoteKind, Sample};
use crate::system::Files;

/// A value of a sample, and the unit that the file has for it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Gauge {
    LoadPercent,
    LoadPerMille,
    Millidegrees,
    PowerMicrowatts,
    PowerMilliwatts,
    PowerLimitMicrowatts,
    EnergyMicrojoules,
    CoreHertz,
    CoreMegahertz,
    MemoryHertz,
    FanRpm,
    /// A duty cycle from 0 to 255.
    FanPwm,
}

impl Gauge {
    /// Where the value goes, and what the file's number is divided by.
    fn place(self, sample: &mut Sample) -> (&mut Option<f64>, f64) {
        match self {
            Self::LoadPercent => (&mut sample.utilization_percent, 1.0),
            Self::LoadPerMille => (&mut sample.utilization_percent, 10.0),
            Self::Millidegrees => (&mut sample.temperature_celsius, 1e3),
            Self::PowerMicrowatts => (&mut sample.power_watts, 1e6),
            Self::PowerMilliwatts => (&mut sample.power_watts, 1e3),
            Self::PowerLimitMicrowatts => (&mut sample.power_limit_watts, 1e6),
            Self::EnergyMicrojoules => (&mut sample.energy_joules, 1e6),
            Self::CoreHertz => (&mut sample.core_clock_mhz, 1e6),
            Self::CoreMegahertz => (&mut sample.core_clock_mhz, 1.0),
            Self::MemoryHertz => (&mut sample.memory_clock_mhz, 1e6),
            Self::FanRpm => (&mut sample.fan_rpm, 1.0),
            Self::FanPwm => (&mut sample.fan_percent, 255.0 / 100.0),
        }
    }
}

#[derive(Default)]
pub(crate) struct Gauges(Vec<(Gauge, PathBuf)>);

impl Gauges {
    /// Adds a file, if there is one. Of several for one value, the first that reads is used.
    pub fn with(mut self, gauge: Gauge, path: impl Into<Option<PathBuf>>) -> Self {
        if let Some(path) = path.into() {
            self.0.push((gauge, path));
        }
        self
    }

    /// Fills the values that `reading` still lacks.
    pub fn read(&self, files: &Files, reading: &mut Reading) {
        for (gauge, path) in &self.0 {
            let (value, divisor) = gauge.place(&mut reading.sample);
            if value.is_none()
                && let Some(number) = number::<i64>(files, path, &mut reading.notes)
            {
                *value = Some(number as f64 / divisor);
            }
        }
    }
}

/// Reads a live number. A file that is absent, empty or refuses to be read is normal; a garbled one gets a note.
pub(crate) fn number<T: FromStr>(files: &Files, path: &Path, notes: &mut Vec<Note>) -> Option<T> {
    let text = files.text(path)?;
    if text.trim().is_empty() {
        return None;
    }
    let number = text.trim().parse().ok();
    if number.is_none() {
        notes.push(Note::new(
            NoteKind::BadReading,
            format!("{} does not hold a number", path.display()),
        ));
    }
    number
}
