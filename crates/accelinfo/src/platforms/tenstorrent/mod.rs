//! Tenstorrent chips from sysfs and hwmon. Opening a device would power it up, so none is opened.

mod mask;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::common::example::{Example, ProcessDetail, Reported::*};
use super::common::found::Found;
use super::common::gauges::{Gauge, Gauges};
use super::common::hwmon::Hwmon;
use super::common::nodes;
use super::common::pci::{self, Function, class};
use super::common::platform::{Platform, PrivateFile, Runtime};
use super::common::pseudonyms::{Pseudonyms, Secret};
use super::common::sensor::{Holder, PidSpace, Reading, Sensor, Usage};
use crate::Error;
use crate::model::{Arch, Backend, Device, Kind, Note, PciAddress, Vendor};
use crate::system::Pass;
use crate::text::hex;

pub(super) const PLATFORM: Platform = Platform {
    name: "tenstorrent",
    vendors: &[Vendor::Tenstorrent],
    discover,
    runtimes: &[Runtime::masked(Backend::TtMetal, mask::RULE)],
    private_files: &[PrivateFile {
        ending: "tt_serial",
        scrub: |serial, names| scrub_serial(serial, names) + "\n",
    }],
    scrub_serial,
    example: Some(Example {
        name: "Tenstorrent p150a",
        arch: Some("blackhole"),
        memory_mib: 32768,
        full_power_watts: 150.0,
        reports: &[Temperature, Power, PowerLimit, Held],
        processes: ProcessDetail::Identity,
        ..Example::plain(Vendor::Tenstorrent)
    }),
    ..Platform::PLAIN
};

const VENDOR_ID: u16 = 0x1e52;
const DRIVER: &str = "tenstorrent";
const ENTRY_PREFIX: &str = "tenstorrent!";

struct BoardType {
    name: &'static str,
    code: u64,
    gib_a_chip: u64,
}

const fn board(name: &'static str, code: u64, gib_a_chip: u64) -> BoardType {
    BoardType {
        name,
        code,
        gib_a_chip,
    }
}

const BOARD_TYPES: &[BoardType] = &[
    board("n150", 0x18, 12),
    board("n300", 0x14, 12),
    board("galaxy-wormhole", 0x35, 12),
    board("p100", 0x36, 28),
    board("p100a", 0x43, 28),
    board("p150a", 0x40, 32),
    board("p150b", 0x41, 32),
    board("p150c", 0x42, 32),
    board("p300b", 0x44, 32),
    board("p300a", 0x45, 32),
    board("p300c", 0x46, 32),
    board("galaxy-blackhole", 0x47, 32),
];

/// The type codes that are known to be the PCI subsystem id too.
const SUBSYSTEM_CODES: [u64; 5] = [0x18, 0x14, 0x43, 0x40, 0x41];

/// The bits of a serial number that hold the type code.
const SERIAL_TYPE_BITS: u64 = 0xffff << 36;

/// The type code is kept, as discovery needs it.
fn scrub_serial(serial: &str, names: &mut Pseudonyms) -> String {
    let Some(number) = names.number_of(Secret::Serial, serial) else {
        return serial.trim().to_owned();
    };
    let type_code = hex(serial).unwrap_or(0) & SERIAL_TYPE_BITS;
    format!("{:016X}", 0xf << 60 | type_code | number as u64)
}

fn discover(pass: &Pass, _notes: &mut Vec<Note>) -> Vec<Found> {
    let files = &pass.files;
    let mut chips: BTreeMap<PciAddress, Option<(u32, PathBuf)>> = BTreeMap::new();
    for function in pci::functions(pass, VENDOR_ID, &[class::ACCELERATOR]) {
        chips.insert(
            function.address,
            files
                .numbered(function.dir.join(DRIVER), ENTRY_PREFIX, "")
                .pop(),
        );
    }
    for (number, dir) in files.numbered("/sys/class/tenstorrent", ENTRY_PREFIX, "") {
        let address_in = |link: &Path| {
            files
                .link(link)?
                .iter()
                .rev()
                .find_map(|part| part.to_str()?.parse().ok())
        };
        if let Some(address) = address_in(&dir).or_else(|| address_in(&dir.join("device"))) {
            chips.insert(address, Some((number, dir)));
        }
    }
    chips
        .into_iter()
        .map(|(address, entry)| chip(pass, &Function::at(files, address), entry))
        .collect()
}

fn chip(pass: &Pass, function: &Function, entry: Option<(u32, PathBuf)>) -> Found {
    let files = &pass.files;
    let attribute = |name| files.line(entry.as_ref()?.1.join(name));
    let (card_type, serial) = (
        attribute("tt_card_type").filter(|name| name != "unknown"),
        attribute("tt_serial"),
    );
    let with_code = |code: Option<u64>| BOARD_TYPES.iter().find(|board| Some(board.code) == code);
    let board = BOARD_TYPES
        .iter()
        .find(|board| Some(board.name) == card_type.as_deref())
        .or_else(|| {
            with_code(
                serial
                    .as_deref()
                    .and_then(hex)
                    .map(|serial| (serial & SERIAL_TYPE_BITS) >> 36),
            )
        })
        .or_else(|| {
            with_code(
                function
                    .id(files, "subsystem_device")
                    .map(u64::from)
                    .filter(|code| SUBSYSTEM_CODES.contains(code)),
            )
        });
    let arch = function.device_id.and_then(|id| match id {
        0x401e => Some("wormhole"),
        0xb140 => Some("blackhole"),
        0xfaca => Some("grayskull"),
        _ => None,
    });
    let name = board
        .map(|board| board.name.to_owned())
        .or(card_type)
        .map(|name| format!("Tenstorrent {name}"));
    let device = Device {
        arch: arch.map(Arch::from_label),
        uuid: attribute("tt_asic_id").filter(|id| hex(id).is_some()),
        memory_total_bytes: board.map(|board| board.gib_a_chip << 30),
        unified_memory: Some(false),
        ..function.device(pass, Vendor::Tenstorrent, Kind::Npu, name)
    }
    .with_detail("serial", serial)
    .with_detail("firmware", attribute("tt_fw_bundle_ver"))
    .with_detail("power_covers", Some("the chip's core supply"))
    .with_detail(
        "remote_chips",
        board
            .filter(|board| board.name == "n300")
            .map(|_| "1, over Ethernet and not listed"),
    );
    let Some((number, dir)) = entry else {
        return function.without_driver(device, DRIVER);
    };

    let hwmon = Hwmon::of(files, &function.dir);
    let gauges = Gauges::default()
        .with(Gauge::Millidegrees, hwmon.file("temp1_input"))
        .with(Gauge::PowerMicrowatts, hwmon.file("power1_input"))
        .with(Gauge::PowerLimitMicrowatts, hwmon.file("power1_max"))
        .with(Gauge::FanRpm, hwmon.file("fan1_input"))
        .with(Gauge::CoreMegahertz, dir.join("tt_aiclk"));
    Found::new(Device {
        node_number: Some(number),
        driver_version: pci::module_version(files, DRIVER),
        ..device
    })
    .barred_by(nodes::obstacle(
        files,
        &format!("/dev/tenstorrent/{number}"),
    ))
    .with_sensor(Chip {
        gauges,
        pids: format!("/proc/driver/tenstorrent/{number}/pids").into(),
    })
}

/// The driver reports neither utilisation nor memory in use.
struct Chip {
    gauges: Gauges,
    pids: PathBuf,
}

impl Sensor for Chip {
    fn read(&self, pass: &Pass) -> Result<Reading, Error> {
        let mut reading = Reading::new(Usage::default());
        self.gauges.read(&pass.files, &mut reading);
        let pids: Option<BTreeSet<u32>> = pass.files.text(&self.pids).and_then(|text| {
            text.split_whitespace()
                .map(|pid| pid.parse().ok())
                .collect()
        });
        reading.sample.held = pids.as_ref().map(|pids| !pids.is_empty());
        // A holder outside our pid namespace is printed as 0.
        reading.holders = pids.map(|pids| {
            pids.into_iter()
                .filter(|&pid| pid != 0)
                .map(|pid| Holder::new(pid, PidSpace::Ours, None))
                .collect()
        });
        Ok(reading)
    }
}
