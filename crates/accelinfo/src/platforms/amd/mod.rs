//! AMD GPUs from KFD and amdgpu's sysfs files, and the Ryzen AI NPU. No ROCm and no root.

mod board;
mod kfd;
mod mask;
mod names;
mod sensor;

use super::common::example::{Example, Reported::*};
use super::common::found::Found;
use super::common::pci::{self, Function, class};
use super::common::platform::{MovableFile, Platform, Runtime};
use super::common::{accel, nodes};
use crate::model::{Backend, Kind, Note, PciAddress, Vendor};
use crate::system::{Access, Pass};
use board::Board;

pub(super) const PLATFORM: Platform = Platform {
    name: "amd",
    vendors: &[Vendor::Amd],
    discover,
    runtimes: &[
        Runtime::masked(Backend::Rocm, mask::RULE).only_for(Kind::Gpu),
        Runtime::new(Backend::Xdna),
    ],
    node_prefixes: &["/dev/dri/", "/dev/kfd", "/dev/accel/"],
    movable_files: &[MovableFile {
        folder: "opt/rocm",
        ending: ".info/version",
    }],
    example: Some(Example {
        name: "AMD Instinct MI300X",
        arch: Some("gfx942"),
        memory_mib: 196592,
        full_power_watts: 750.0,
        uuid_pattern: Some("GPU-xxxxxxxxxxxxxxxx"),
        library_version: Some("7.0.2"),
        reports: &[Memory, Load, Temperature, Power, PowerLimit],
        ..Example::plain(Vendor::Amd)
    }),
    ..Platform::PLAIN
};

const GPU_VENDOR_ID: u16 = 0x1002;
const CPU_VENDOR_ID: u16 = 0x1022;
const NPU_DEVICE_IDS: [u16; 2] = [0x1502, 0x17f0];

fn discover(pass: &Pass, _notes: &mut Vec<Note>) -> Vec<Found> {
    let mut found = gpus(pass);
    found.extend(npus(pass));
    found
}

fn gpus(pass: &Pass) -> Vec<Found> {
    let functions = pci::functions(
        pass,
        GPU_VENDOR_ID,
        &[
            class::VGA,
            class::GRAPHICS_3D,
            class::OTHER_DISPLAY,
            class::ACCELERATOR,
        ],
    );
    let topology = kfd::Topology::read(&pass.files);
    let mut boards: Vec<Board> = Vec::new();
    for node in topology.nodes {
        // A partition's number is written where the PCI function's would be.
        let is_function = functions
            .iter()
            .any(|function| function.address == node.location);
        let address = if is_function {
            node.location
        } else {
            PciAddress {
                function: 0,
                ..node.location
            }
        };
        match boards
            .iter_mut()
            .find(|board| board.function.address == address)
        {
            Some(board) => board.nodes.push(node),
            None => boards.push(Board {
                function: Function::at(&pass.files, address),
                nodes: vec![node],
            }),
        }
    }
    for function in functions {
        if !boards
            .iter()
            .any(|board| board.function.address == function.address)
        {
            boards.push(Board {
                function,
                nodes: Vec::new(),
            });
        }
    }
    if boards.is_empty() {
        return Vec::new();
    }
    let rocm = board::Rocm {
        version: rocm_version(pass),
        obstacle: start_up_obstacle(pass, &boards),
        withholds_nodes: topology.has_withheld_nodes,
    };
    boards
        .iter()
        .map(|board| board.describe(pass, &rocm))
        .collect()
}

/// What stops ROCm from starting at all: `/dev/kfd`, or any one render node that the user may not open.
fn start_up_obstacle(pass: &Pass, boards: &[Board]) -> Option<Note> {
    nodes::obstacle(&pass.files, "/dev/kfd").or_else(|| {
        let mut render_nodes = boards
            .iter()
            .flat_map(|board| &board.nodes)
            .filter_map(kfd::Node::render_node);
        let denied = render_nodes.find(|node| pass.files.access(node) == Access::Denied)?;
        let note = nodes::obstacle_of(Access::Denied, &denied)?;
        Some(Note {
            message: format!("{}, so ROCm cannot start", note.message),
            ..note
        })
    })
}

fn rocm_version(pass: &Pass) -> Option<String> {
    let home = pass.env.get("ROCM_PATH").filter(|path| !path.is_empty());
    let text = pass.files.line(format!(
        "{}/.info/version",
        home.as_deref().unwrap_or("/opt/rocm")
    ))?;
    let numbers: Vec<String> = crate::text::version_numbers(&text)
        .iter()
        .take(3)
        .map(u32::to_string)
        .collect();
    (numbers.len() > 1).then(|| numbers.join("."))
}

fn npus(pass: &Pass) -> impl Iterator<Item = Found> {
    const DRIVER: &str = "amdxdna";
    let is_npu = |function: &Function| {
        function.driver.as_deref() == Some(DRIVER)
            || function
                .device_id
                .is_some_and(|id| NPU_DEVICE_IDS.contains(&id))
    };
    pci::functions(pass, CPU_VENDOR_ID, &[class::SIGNAL_PROCESSOR])
        .into_iter()
        .filter(is_npu)
        .map(|function| {
            let name = pass
                .files
                .line(function.dir.join("vbnv"))
                .unwrap_or_else(|| "AMD Ryzen AI NPU".to_owned());
            accel::npu(pass, function, Vendor::Amd, DRIVER, Some(name))
        })
}
