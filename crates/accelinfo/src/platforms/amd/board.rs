//! One board's static record, from its PCI function and its KFD nodes.

use super::kfd::Node;
use super::names;
use super::sensor::{self, BoardSensor, PartitionSensor, Pool};
use crate::model::{Arch, Device, Kind, Note, NoteKind, Vendor};
use crate::platforms::common::drm::Regions;
use crate::platforms::common::found::Found;
use crate::platforms::common::hwmon::Hwmon;
use crate::platforms::common::pci::{self, Function};
use crate::platforms::common::{drm, nodes};
use crate::system::{Access, Files, Pass};
use crate::text::hex;

const DRIVER: &str = "amdgpu";
const MI300A: u16 = 0x74a0;

pub(super) struct Board {
    pub function: Function,
    /// One, or one a partition, or none if KFD lacks the card.
    pub nodes: Vec<Node>,
}

/// What holds for all boards.
pub(super) struct Rocm {
    pub version: Option<String>,
    pub obstacle: Option<Note>,
    pub withholds_nodes: bool,
}

impl Board {
    pub fn describe(&self, pass: &Pass, rocm: &Rocm) -> Found {
        let (files, function) = (&pass.files, &self.function);
        let node = self.nodes.first();
        let arch = node.and_then(|node| node.arch.clone());
        let name = names::marketing_name(pass, function)
            .or_else(|| function.listed_name(pass, Vendor::Amd))
            .or_else(|| Some(format!("AMD {}", arch.as_ref()?)));
        let device = Device {
            arch,
            ..function.device(pass, Vendor::Amd, Kind::Gpu, name)
        };
        if node.is_none() && !function.is_driven(files, &[DRIVER], "drm") {
            return function.without_driver(device, DRIVER);
        }

        let attribute = |name| files.line(function.dir.join(name));
        let mode = attribute("current_compute_partition");
        let partitioned = self.nodes.len() > 1
            || (node.is_some() && matches!(mode.as_deref(), Some("DPX" | "TPX" | "QPX" | "CPX")));
        let vram_bytes = files.number(function.dir.join("mem_info_vram_total"));
        let bank_bytes = node
            .and_then(|node| node.bank_bytes)
            .filter(|_| !partitioned);
        let apu = bank_bytes
            .zip(vram_bytes)
            .is_some_and(|(bank, vram)| bank > vram)
            || self.looks_like_an_apu(pass);
        let (total, pool) = match node {
            Some(_) if apu && !partitioned => {
                (bank_bytes, self.apu_pool(files, bank_bytes, vram_bytes))
            }
            _ => (vram_bytes.or(bank_bytes), Some(Pool::Vram)),
        };
        let unique_id = node
            .and_then(|node| node.unique_id)
            .or_else(|| hex(&attribute("unique_id")?));
        let device = Device {
            partitioned,
            uuid: uuid(unique_id),
            node_number: node
                .and_then(|node| node.render_minor)
                .or_else(|| drm::render_minor(files, function)),
            driver_version: pci::module_version(files, DRIVER),
            library_version: rocm.version.clone(),
            memory_total_bytes: total,
            unified_memory: Some(apu),
            ..device
        }
        .with_detail("vbios", attribute("vbios_version"))
        .with_detail("compute_partition", mode)
        .with_detail("memory_partition", attribute("current_memory_partition"))
        .with_detail(
            "compute_units",
            node.and_then(|node| node.compute_units)
                .filter(|_| !partitioned),
        )
        .with_detail("xgmi_hive", node.and_then(|node| node.hive_id))
        .with_detail("memory_pool", pool.filter(|_| apu))
        .with_detail(
            "power_covers",
            apu.then_some("the whole package, CPU included"),
        );

        let sensor = BoardSensor::new(files, function.clone(), &device, pool);
        let mut found = Found::new(device).with_sensor(sensor);
        if !partitioned {
            let (address, gpu_id) = (function.address, node.and_then(|node| node.gpu_id));
            let regions = if apu { Regions::All } else { Regions::Vram };
            found = found.with_finder(move |pass| sensor::holders(pass, address, regions, gpu_id));
            let obstacle = node.map_or_else(
                || Some(self.absence_from_kfd(files, rocm)),
                |node| node_obstacle(files, node, rocm),
            );
            return found.barred_by(obstacle);
        }
        // The number in a node's location stays right when a cgroup hides its siblings, but not every driver writes one.
        let numbered = self
            .nodes
            .is_sorted_by(|a, b| a.location.function < b.location.function);
        let numbers = self.nodes.iter().zip(0..).map(|(node, position)| {
            if numbered {
                node.location.function.into()
            } else {
                position
            }
        });
        found.partitions = numbers
            .zip(
                self.nodes
                    .iter()
                    .map(|node| partition(files, &found.device, node, rocm)),
            )
            .collect();
        found.device.accessible = found
            .partitions
            .iter()
            .any(|(_, partition)| partition.device.accessible);
        found
    }

    /// The kernel's own flag needs an ioctl, but any one of these signs is enough.
    fn looks_like_an_apu(&self, pass: &Pass) -> bool {
        let (files, function) = (&pass.files, &self.function);
        let target = self.nodes.first().and_then(|node| node.arch.as_ref());
        let has_apu_metrics = || {
            files
                .bytes(function.dir.join("gpu_metrics"))
                .is_ok_and(|table| matches!(table.get(2), Some(2 | 3)))
        };
        matches!(target, Some(&Arch::Gfx { major, minor, stepping })
            if matches!((major, minor, stepping), (9, 0, 2 | 12) | (10, 1, 3) | (10, 3, 3 | 5 | 6) | (11, 0, 3) | (11, 5, _)))
            || function.device_id == Some(MI300A)
            || Hwmon::of(files, &function.dir)
                .channel("in", "vddnb")
                .is_some()
            || (!function.is_asleep(files) && has_apu_metrics())
    }

    /// ROCm allocates from the carve-out or from GTT, never both, and KFD's bank has that pool's size.
    fn apu_pool(
        &self,
        files: &Files,
        bank_bytes: Option<u64>,
        vram_bytes: Option<u64>,
    ) -> Option<Pool> {
        let bank = bank_bytes?;
        match vram_bytes {
            Some(vram) => Some(if vram == bank { Pool::Vram } else { Pool::Gtt }),
            None if self.function.device_id == Some(MI300A) => Some(Pool::Gtt),
            None => (files.number(self.function.dir.join("mem_info_gtt_total")) == Some(bank))
                .then_some(Pool::Gtt),
        }
    }

    fn absence_from_kfd(&self, files: &Files, rocm: &Rocm) -> Note {
        let node = drm::render_minor(files, &self.function)
            .map_or_else(|| "its render node".to_owned(), drm::render_node);
        nodes::obstacle_of(Access::Forbidden, &node)
            .filter(|_| rocm.withholds_nodes)
            .unwrap_or_else(|| {
                Note::new(
                    NoteKind::DriverMissing,
                    "KFD has no node for it, so ROCm cannot use it",
                )
                .with_fix(
                    "use a kernel built with CONFIG_HSA_AMD; an old card may have no ROCm support",
                )
            })
    }
}

fn uuid(unique_id: Option<u64>) -> Option<String> {
    unique_id
        .filter(|&id| id != 0)
        .map(|id| format!("GPU-{id:016x}"))
}

fn node_obstacle(files: &Files, node: &Node, rocm: &Rocm) -> Option<Note> {
    rocm.obstacle
        .clone()
        .or_else(|| nodes::obstacle(files, &node.render_node()?))
}

fn partition(files: &Files, board: &Device, node: &Node, rocm: &Rocm) -> Found {
    let device = Device {
        partitioned: false,
        uuid: uuid(node.unique_id),
        node_number: node.render_minor,
        memory_total_bytes: node.bank_bytes,
        ..board.clone()
    }
    .with_detail("compute_units", node.compute_units);
    let sensor = PartitionSensor {
        gpu_id: node.gpu_id,
        total_bytes: node.bank_bytes,
        unified: device.is_unified(),
    };
    Found::new(device)
        .barred_by(node_obstacle(files, node, rocm))
        .with_sensor(sensor)
}
