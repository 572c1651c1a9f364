//! NVIDIA GPUs. PCI and procfs say what is installed; NVML or `nvidia-smi` says the rest.

mod board;
mod facts;
mod mask;
mod nvml;
mod procfs;
mod scrub;
mod sensors;
mod smi;
mod tegra;

use super::common::example::{Example, Reported::*};
use super::common::found::Found;
use super::common::pci::{self, class};
use super::common::platform::{Platform, Runtime, usual_lease_key};
use crate::model::{Backend, Device, Kind, Note, NoteKind, Vendor};
use crate::system::{Contact, Pass};
use board::{Board, Stack};
use facts::{Listed, Listing};
use tegra::Tegra;

pub(super) const PLATFORM: Platform = Platform {
    name: "nvidia",
    vendors: &[Vendor::Nvidia],
    discover,
    runtimes: &[Runtime {
        checks_versions: true,
        ..Runtime::masked(Backend::Cuda, mask::RULE).only_for(Kind::Gpu)
    }],
    private_files: scrub::FILES,
    tools: scrub::TOOLS,
    lease_key,
    example: Some(Example {
        name: "NVIDIA GeForce RTX 4090",
        arch: Some("sm_89"),
        memory_mib: 24564,
        full_power_watts: 450.0,
        uuid_pattern: Some("GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"),
        driver_version: Some("580.95.05"),
        library_version: Some("13.0"),
        reports: &[
            Memory,
            Load,
            Temperature,
            Power,
            PowerLimit,
            Energy,
            Clocks,
            Throttling,
            Ecc,
        ],
        ..Example::plain(Vendor::Nvidia)
    }),
    #[cfg(any(test, fuzzing))]
    fuzz: parse_as_everything,
    ..Platform::PLAIN
};

const VENDOR_ID: u16 = 0x10de;

fn discover(pass: &Pass, notes: &mut Vec<Note>) -> Vec<Found> {
    let tegra = Tegra::detect(&pass.files);
    let mut boards = installed_boards(pass);
    let module_version = procfs::module_version(&pass.files);
    let has_driver = module_version.is_some() || boards.iter().any(Board::has_driver);

    let mut listing = match ask_driver(pass, &boards, has_driver) {
        Ok(listing) => Some(listing),
        Err(note) => {
            let explained = match note.kind {
                NoteKind::ToolMissing => {
                    !has_driver || tegra.is_some() || pass.contact == Contact::Files
                }
                NoteKind::DriverMissing => !has_driver && !boards.is_empty(),
                _ => false,
            };
            notes
                .extend((!explained).then(|| with_module_version(note, module_version.as_deref())));
            None
        }
    };
    if let Some(listing) = &mut listing {
        notes.append(&mut listing.notes);
        place(&mut boards, std::mem::take(&mut listing.gpus));
    }
    if let Some(tegra) = &tegra {
        mark_integrated(&mut boards, tegra);
    }
    // With the driver's boards first, an index is the one that nvidia-smi shows.
    boards.sort_by_key(|board| !board.has_driver());

    let stack = Stack {
        answered: listing.as_ref().is_some_and(|listing| !listing.partial),
        broken: notes.iter().any(|note| {
            matches!(
                note.kind,
                NoteKind::DriverMismatch
                    | NoteKind::DriverMissing
                    | NoteKind::PermissionDenied
                    | NoteKind::DeviceWithheld
            )
        }),
        driver_version: listing
            .as_ref()
            .and_then(|listing| listing.driver_version.clone())
            .or(module_version),
        cuda_version: listing.and_then(|listing| listing.cuda_version),
    };
    boards
        .into_iter()
        .map(|board| board.describe(pass, &stack))
        .collect()
}

/// What PCI and procfs know, by address.
fn installed_boards(pass: &Pass) -> Vec<Board> {
    let on_bus = pci::functions(pass, VENDOR_ID, &[class::VGA, class::GRAPHICS_3D]);
    let in_procfs = procfs::addresses(&pass.files);
    let mut addresses: Vec<_> = on_bus
        .iter()
        .map(|function| function.address)
        .chain(in_procfs.iter().copied())
        .collect();
    addresses.sort();
    addresses.dedup();
    addresses
        .into_iter()
        .map(|address| Board::at(pass, address, &in_procfs))
        .collect()
}

/// Asks NVML where that is allowed and works, and otherwise `nvidia-smi`.
fn ask_driver(pass: &Pass, boards: &[Board], has_driver: bool) -> Result<Listing, Note> {
    let any_asleep = boards.iter().any(|board| board.asleep);
    let awake: Vec<_> = boards
        .iter()
        .filter(|board| board.has_driver() && !board.asleep)
        .filter_map(Board::address)
        .collect();
    let left_asleep = || {
        Note::new(
            NoteKind::DeviceSuspended,
            "the driver was not asked, as that would wake a sleeping GPU",
        )
        .with_fix("set `wake`")
    };
    if any_asleep && awake.is_empty() {
        return Err(left_asleep());
    }
    let may_sleep = !pass.wake && boards.iter().any(|board| board.has_slept);
    let nvml_failure = match nvml::list(pass, (any_asleep || may_sleep).then_some(&awake)) {
        Some(Ok(listing)) => return Ok(listing),
        Some(Err(note)) => Some(note),
        None => None,
    };
    if any_asleep {
        return Err(nvml_failure.unwrap_or_else(left_asleep));
    }
    let sign = has_driver
        || cfg!(windows)
        || ["/dev/nvidiactl", "/dev/dxg"]
            .iter()
            .any(|node| pass.files.exists(node));
    match (smi::list(pass, sign), nvml_failure) {
        (Ok(mut listing), failure) => {
            listing.notes.extend(failure.map(|note| {
                Note::new(
                    NoteKind::Info,
                    format!("{}; nvidia-smi was used instead", note.message),
                )
            }));
            Ok(listing)
        }
        (Err(note), failure) => Err(failure.unwrap_or(note)),
    }
}

fn with_module_version(note: Note, version: Option<&str>) -> Note {
    match version.filter(|_| note.kind == NoteKind::DriverMismatch) {
        Some(version) => Note {
            message: format!("{} (the loaded module is {version})", note.message),
            ..note
        },
        None => note,
    }
}

/// Joins what the driver lists to the boards. Both lists are in PCI order.
fn place(boards: &mut Vec<Board>, gpus: Vec<Listed>) {
    let claimed: Vec<_> = gpus.iter().filter_map(|gpu| gpu.facts.address).collect();
    let mut next = 0;
    for gpu in gpus {
        let known = match gpu.facts.address {
            Some(address) => boards
                .iter()
                .position(|board| board.address() == Some(address) && board.listed.is_none()),
            None if gpu.facts.is_integrated() => None,
            // A lost GPU gives no address. It is the next board that no other GPU accounts for.
            None => (next..boards.len())
                .find(|&position| {
                    boards[position].has_driver() && !boards[position].left_out_of_procfs
                })
                .filter(|&position| {
                    boards[position]
                        .address()
                        .is_some_and(|address| !claimed.contains(&address))
                }),
        };
        let position = known.unwrap_or_else(|| {
            let earlier = |board: &&Board| {
                board
                    .address()
                    .zip(gpu.facts.address)
                    .is_some_and(|(theirs, ours)| theirs < ours)
            };
            let position = next + boards[next..].iter().take_while(earlier).count();
            boards.insert(position, Board::default());
            position
        });
        boards[position].listed = Some(gpu);
        next = position + 1;
    }
}

/// A Tegra's GPU can be found in the device tree, on PCI and by NVML, and is still one device.
fn mark_integrated(boards: &mut Vec<Board>, tegra: &Tegra) {
    let known = boards.iter().position(|board| {
        board.facts().is_integrated()
            || (board.address().is_some() && board.address() == tegra.pci_address())
    });
    let position = known.unwrap_or_else(|| {
        boards.insert(0, Board::default());
        0
    });
    boards[position].tegra = Some(tegra.clone());
}

/// A MIG instance is named by its own ids, as its slot differs between containers.
fn lease_key(device: &Device) -> String {
    match device.mig {
        Some(mig) => usual_lease_key(
            device,
            Some(format!("{}.{}", mig.gpu_instance, mig.compute_instance)),
        ),
        None => usual_lease_key(device, device.id.partition),
    }
}

#[cfg(any(test, fuzzing))]
fn parse_as_everything(text: &str) {
    procfs::Information::parse(text);
    procfs::version_in(text);
    smi::parse_as_everything(text);
}
