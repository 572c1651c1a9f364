//! Intel GPUs under i915 or xe, and the Intel NPU.

#[cfg(target_os = "linux")]
mod ioctl;
mod mask;
mod sensor;
mod vram;

use super::common::example::{Example, Reported::*};
use super::common::found::Found;
use super::common::hwmon::Hwmon;
use super::common::pci::{self, Function, class};
use super::common::platform::{Platform, Runtime};
use super::common::{accel, drm, nodes};
use crate::host;
use crate::model::{Backend, Device, Kind, Note, PciAddress, Vendor};
use crate::system::Pass;
use sensor::GpuSensor;

pub(super) const PLATFORM: Platform = Platform {
    name: "intel",
    vendors: &[Vendor::Intel],
    discover,
    runtimes: &[
        Runtime::masked(Backend::LevelZero, mask::RULE).only_for(Kind::Gpu),
        Runtime::new(Backend::LevelZero).only_for(Kind::Npu),
    ],
    node_prefixes: &["/dev/dri/", "/dev/accel/"],
    example: Some(Example {
        name: "Intel Arc B580",
        memory_mib: 12216,
        full_power_watts: 190.0,
        reports: &[Memory, Temperature, Power, PowerLimit],
        ..Example::plain(Vendor::Intel)
    }),
    #[cfg(any(test, fuzzing))]
    fuzz: parse_as_everything,
    ..Platform::PLAIN
};

const VENDOR_ID: u16 = 0x8086;
const NPU_DRIVER: &str = "intel_vpu";
const NPU_GENERATIONS: [(u16, &str); 4] = [
    (0x7d1d, "Meteor Lake"),
    (0xad1d, "Arrow Lake"),
    (0x643e, "Lunar Lake"),
    (0xb03e, "Panther Lake"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Driver {
    I915,
    Xe,
}

fn discover(pass: &Pass, _notes: &mut Vec<Note>) -> Vec<Found> {
    let mut found: Vec<Found> = pci::functions(pass, VENDOR_ID, class::DISPLAY)
        .into_iter()
        .map(|function| gpu(pass, function))
        .collect();
    // Level Zero counts discrete cards first.
    found.sort_by_key(|gpu| (gpu.instruments.sensor.is_none(), gpu.device.is_unified()));
    found.extend(
        pci::functions(pass, VENDOR_ID, &[class::ACCELERATOR])
            .into_iter()
            .filter_map(|function| npu(pass, function)),
    );
    found
}

fn gpu(pass: &Pass, function: Function) -> Found {
    let files = &pass.files;
    let device = function.device(pass, Vendor::Intel, Kind::Gpu, None);
    if !function.is_driven(files, &["i915", "xe"], "drm") {
        return function.without_driver(device, "xe or i915");
    }
    let is_xe = function.driver.as_ref().map_or_else(
        || files.exists(function.dir.join("tile0")),
        |driver| driver == "xe",
    );
    let driver = if is_xe { Driver::Xe } else { Driver::I915 };
    let render_minor = drm::render_minor(files, &function);
    let node = render_minor.map(drm::render_node);
    let asleep = function.must_sleep(pass);

    let vram = node
        .as_ref()
        .filter(|_| !asleep)
        .and_then(|node| vram::query(pass, node, driver));
    let in_cpu_slot = matches!(
        function.address,
        PciAddress {
            domain: 0,
            bus: 0,
            device: 2,
            ..
        }
    );
    let integrated = match vram {
        Some(vram) => vram.total_bytes == 0,
        None => in_cpu_slot && !Hwmon::of(files, &function.dir).is_present(),
    };
    let total = if integrated {
        host::memory(pass).map(|host| host.total_bytes)
    } else {
        vram.map(|vram| vram.total_bytes)
    };
    let device = Device {
        node_number: render_minor,
        memory_total_bytes: total,
        unified_memory: Some(integrated),
        ..device
    };
    let obstacle = node.as_ref().and_then(|node| nodes::obstacle(files, node));
    let sensor = GpuSensor::new(files, function.clone(), driver, node, integrated, asleep);
    let mut found = Found::new(device)
        .barred_by(obstacle)
        .with_sensor(sensor)
        .with_finder(move |pass| sensor::holders(pass, &function, integrated));
    found.instruments.asleep = asleep;
    found
}

fn npu(pass: &Pass, function: Function) -> Option<Found> {
    let generation = NPU_GENERATIONS
        .iter()
        .find(|(id, _)| Some(*id) == function.device_id);
    let name = generation.map(|(_, generation)| format!("Intel {generation} NPU"));
    (name.is_some() || function.driver.as_deref() == Some(NPU_DRIVER))
        .then(|| accel::npu(pass, function, Vendor::Intel, NPU_DRIVER, name))
}

#[cfg(any(test, fuzzing))]
fn parse_as_everything(text: &str) {
    let bytes = text.as_bytes();
    vram::Vram::parse(bytes, Driver::I915);
    vram::Vram::parse(bytes, Driver::Xe);
}
