//! IOReport, the SMC and the HID sensors, through the `macmon` crate. Its `Sampler` gives 0 W for a
//! channel that is missing, so its lower layer is used.

#![allow(unsafe_code)]

use std::time::Duration;

use log::debug;
use macmon::sources::{self, IOHIDSensors, IOReport, SMC};

use super::power::{Sources, Window, catching, temperature_keys};

const ENERGY_GROUP: &str = "Energy Model";
const STATES: (&str, Option<&str>) = ("GPU Stats", Some("GPU Performance States"));

struct Mac {
    report: Option<IOReport>,
    megahertz: Vec<u32>,
    smc: Option<SMC>,
    /// Their names change with each chip.
    temperature_keys: Vec<String>,
    /// Before macOS 14 the SMC has no such keys. `None` once this has had none either.
    hid: Option<IOHIDSensors>,
}

// SAFETY: these are Core Foundation objects and a Mach port, which belong to no thread. `&mut` keeps
// two threads from using them at once.
unsafe impl Send for Mac {}

pub(super) fn open() -> Option<Box<dyn Sources>> {
    let mut smc = SMC::new()
        .inspect_err(|cause| debug!("cannot open the SMC: {cause}"))
        .ok();
    let keys = smc.as_mut().and_then(|smc| catching(|| gpu_keys(smc)));
    let chip = catching(|| {
        sources::get_soc_info()
            .inspect_err(|cause| debug!("cannot read the GPU's clock table: {cause}"))
            .ok()
    });
    Some(Box::new(Mac {
        report: IOReport::new(vec![(ENERGY_GROUP, None), STATES])
            .inspect_err(|cause| debug!("cannot subscribe to IOReport: {cause}"))
            .ok(),
        megahertz: chip.map(|chip| chip.gpu_freqs).unwrap_or_default(),
        smc,
        temperature_keys: keys.unwrap_or_default(),
        hid: IOHIDSensors::new()
            .inspect_err(|cause| debug!("cannot open the HID sensors: {cause}"))
            .ok(),
    }))
}

fn gpu_keys(smc: &mut SMC) -> Option<Vec<String>> {
    let count = smc
        .key_count()
        .inspect_err(|cause| debug!("cannot count the SMC's keys: {cause}"))
        .ok()?;
    temperature_keys(count, |index| {
        smc.key_by_index(index)
            .inspect_err(|cause| debug!("cannot read the name of the SMC's key {index}: {cause}"))
            .ok()
    })
}

impl Mac {
    fn temperatures(&mut self) -> Vec<f32> {
        let mut celsius = Vec::new();
        if let Some(smc) = &mut self.smc {
            celsius.extend(self.temperature_keys.iter().flat_map(|key| {
                smc.read_float_val(key)
                    .inspect_err(|cause| debug!("cannot read the SMC's key {key}: {cause}"))
            }));
        }
        if self.temperature_keys.is_empty()
            && let Some(sensors) = &self.hid
        {
            for (name, value) in sensors.get_metrics() {
                if name.starts_with("GPU MTR Temp Sensor") {
                    celsius.push(value);
                }
            }
            // Each fruitless call leaks a client.
            if celsius.is_empty() {
                debug!("neither the SMC nor the HID sensors have the GPU's temperature");
                self.hid = None;
            }
        }
        celsius
    }
}

impl Sources for Mac {
    fn window(&mut self, at_least: Duration) -> Window {
        let mut window = Window {
            megahertz: self.megahertz.clone(),
            ..Window::default()
        };
        if let Some(report) = &mut self.report
            && let Some((mut channels, milliseconds)) =
                report.get_samples(at_least.as_millis() as u64, 1).pop()
        {
            window.length = Duration::from_millis(milliseconds);
            for channel in &mut channels {
                // Other channels, such as `GPU0`, count the same energy again.
                if channel.group == ENERGY_GROUP && channel.channel == "GPU Energy" {
                    window.energy = Some((sources::cfio_integer_value(channel.item), channel.unit));
                } else if channel.channel == "GPUPH" {
                    window.residencies = sources::cfio_get_residencies(channel.item);
                }
            }
        }
        window.celsius = self.temperatures();
        window
    }
}
