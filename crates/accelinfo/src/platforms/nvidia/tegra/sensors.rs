//! A Jetson's live values in sysfs.

use std::path::PathBuf;

use super::rail::Rail;
use crate::Error;
use crate::platforms::common::gauges::{Gauge, Gauges};
use crate::platforms::common::sensor::{Holder, PidSpace, Reading};
use crate::system::{Files, Pass};

const GPU_NODES: [&str; 6] = ["gpu", "gp10b", "gv11b", "ga10b", "gb10b", "gpu-gpc-0"];

/// What a thermal zone reads while its block is powered down.
const POWERED_DOWN_CELSIUS: f64 = -256.0;

pub(crate) struct Sensors {
    devfreq: Option<PathBuf>,
    temperature: Option<PathBuf>,
    rail: Option<Rail>,
}

impl Sensors {
    pub(super) fn find(files: &Files, rail: Option<Rail>) -> Self {
        let is_gpu = |zone: &PathBuf| {
            files
                .line(zone.join("type"))
                .is_some_and(|name| name.to_lowercase().starts_with("gpu"))
        };
        let zone = files
            .numbered("/sys/class/thermal", "thermal_zone", "")
            .into_iter()
            .map(|(_, zone)| zone)
            .find(is_gpu);
        Self {
            devfreq: find_devfreq(files),
            temperature: zone.map(|zone| zone.join("temp")),
            rail,
        }
    }

    /// Fills the values that the driver's library did not give.
    pub fn fill(&self, pass: &Pass, reading: &mut Reading) -> Result<(), Error> {
        let files = &pass.files;
        // The entry can appear late in boot.
        let devfreq = self.devfreq.clone().or_else(|| find_devfreq(files));
        let loads = devfreq.iter().map(|entry| entry.join("device/load"));
        let mut loads = loads.chain([
            "/sys/devices/platform/gpu.0/load".into(),
            "/sys/devices/gpu.0/load".into(),
        ]);
        Gauges::default()
            .with(Gauge::LoadPerMille, loads.find(|path| files.exists(path)))
            .with(
                Gauge::CoreHertz,
                devfreq.as_ref().map(|entry| entry.join("cur_freq")),
            )
            .with(Gauge::Millidegrees, self.temperature.clone())
            .read(files, reading)?;
        if reading.sample.temperature_celsius == Some(POWERED_DOWN_CELSIUS) {
            reading.sample.temperature_celsius = None;
        }
        if let Some(rail) = &self.rail {
            rail.fill(files, reading);
        }
        if reading.holders.is_none() && pass.processes {
            reading.holders = nvmap_clients(files);
        }
        Ok(())
    }
}

/// `of_node` leads into the device tree, which containers hide, so the entry's own name counts too.
fn find_devfreq(files: &Files) -> Option<PathBuf> {
    let entries = files.entries("/sys/class/devfreq", |name| {
        name.rsplit('.').next().map(str::to_owned)
    });
    let is_gpu = |name: &str| GPU_NODES.contains(&name);
    let named = |entry: &PathBuf| {
        files
            .line(entry.join("device/of_node/name"))
            .is_some_and(|name| is_gpu(&name))
    };
    entries
        .into_iter()
        .find(|(suffix, entry)| is_gpu(suffix) || named(entry))
        .map(|(_, entry)| entry)
}

/// Rows end with a pid and a size such as `1024K`. Only root can read the file.
fn nvmap_clients(files: &Files) -> Option<Vec<Holder>> {
    let table = files.text("/sys/kernel/debug/nvmap/iovmm/clients")?;
    Some(Holder::merge(table.lines().filter_map(|row| {
        let mut cells = row.split_whitespace().rev();
        let bytes = cells
            .next()?
            .strip_suffix('K')?
            .parse::<u64>()
            .ok()?
            .checked_mul(1 << 10)?;
        Some(Holder::new(
            cells.next()?.parse().ok()?,
            PidSpace::Host,
            Some(bytes),
        ))
    })))
}
