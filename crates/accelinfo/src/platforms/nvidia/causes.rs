//! Why NVIDIA's module refuses a card, or cannot start it.

use std::ops::RangeInclusive;

use super::{libraries, procfs};
use crate::model::Cause;
use crate::platforms::common::causes::{
    Case, Explanation, KernelDriver, REBUILD_INITRAMFS, because,
};
use crate::text::version_numbers;

pub(super) const DRIVER: KernelDriver = KernelDriver {
    module: "nvidia",
    is_in_tree: false,
    is_for: |_| true,
    rivals: &["nouveau", "nova_core", "nvidiafb"],
    bars: 3,
    rules: &[
        no_power,
        off_the_bus,
        too_old,
        too_new,
        needs_proprietary,
        needs_open,
        firmware,
        failed_start,
        in_a_driver_container,
    ],
};

struct Generation {
    name: &'static str,
    /// From the chips' names in `pci.ids`.
    ids: &'static [RangeInclusive<u16>],
    /// No earlier branch has any of its cards.
    first_branch: u32,
    last_branch: Option<u32>,
}

#[rustfmt::skip]
const GENERATIONS: &[Generation] = &[
    Generation { name: "Fermi", ids: &[0x06c0..=0x06df, 0x0dc0..=0x0f06, 0x1040..=0x109b, 0x1140..=0x1140, 0x1200..=0x1251], first_branch: 0, last_branch: Some(390) },
    Generation { name: "Kepler", ids: &[0x0fa0..=0x103f, 0x1180..=0x11ff, 0x1280..=0x130b], first_branch: 0, last_branch: Some(470) },
    Generation { name: "Maxwell", ids: &[0x1340..=0x1436, 0x1613..=0x1676, 0x174d..=0x17fd], first_branch: 0, last_branch: Some(580) },
    Generation { name: "Pascal", ids: &[0x15c2..=0x15ff, 0x1725..=0x172f, 0x1b00..=0x1d56], first_branch: 0, last_branch: Some(580) },
    Generation { name: "Volta", ids: &[0x1d81..=0x1df6], first_branch: 0, last_branch: Some(580) },
    Generation { name: "Turing", ids: &[0x1e02..=0x1ff9, 0x2182..=0x21d1], first_branch: 410, last_branch: None },
    Generation { name: "Ampere", ids: &[0x2080..=0x20ff, 0x2200..=0x223f, 0x2414..=0x25fb], first_branch: 450, last_branch: None },
    Generation { name: "Hopper", ids: &[0x2302..=0x23f0], first_branch: 520, last_branch: None },
    Generation { name: "Ada", ids: &[0x2681..=0x28f8], first_branch: 520, last_branch: None },
    Generation { name: "Blackwell", ids: &[0x2900..=0x2f58, 0x3180..=0x3400], first_branch: 570, last_branch: None },
];

/// Earlier cards lack the processor, GSP, that the open module needs.
const FIRST_ID_WITH_GSP: u16 = 0x1e00;
/// From Blackwell on, only the open module drives a card.
const FIRST_ID_FOR_OPEN_ONLY: u16 = 0x2900;

const FIRST_BRANCH_WITH_CUDA_12: u32 = 525;

fn generation(case: &Case) -> Option<&'static Generation> {
    let id = case.function.device_id?;
    GENERATIONS
        .iter()
        .find(|generation| generation.ids.iter().any(|ids| ids.contains(&id)))
}

/// That of the loaded module, or else of the installed library. A container's library may be its image's.
fn version(case: &Case) -> Option<String> {
    let installed = || libraries::installed_version(case.pass).filter(|_| !case.is_in_container());
    procfs::module_version(&case.pass.files).or_else(installed)
}

fn branch_of(version: &str) -> Option<u32> {
    version_numbers(version).first().copied()
}

/// `None` if that cannot be told.
fn is_open(case: &Case) -> Option<bool> {
    let is_named_so = || {
        case.module_files()
            .iter()
            .any(|file| file.contains("open"))
            .then_some(true)
    };
    procfs::is_open_module(&case.pass.files).or_else(is_named_so)
}

fn no_power(case: &Case) -> Option<Explanation> {
    case.logged(&["does not have the necessary power cables"])?;
    because(
        Cause::NoPower,
        "its power cables are not connected, by the kernel's log",
        "turn the machine off, and connect them all",
    )
}

fn off_the_bus(case: &Case) -> Option<Explanation> {
    case.logged(&["fallen off the bus"])?;
    because(
        Cause::FaultyCard,
        "it has fallen off the bus, by the kernel's log",
        "power-cycle the machine; if it happens again, check the card's power and seating",
    )
}

fn too_old(case: &Case) -> Option<Explanation> {
    let version = version(case);
    let generation = generation(case);
    // The message that names the branch has no address, and the one after it has.
    let logged_branch = || {
        let message = case.logged_anywhere(&["NVRM", "Legacy drivers"])?;
        branch_of(
            message
                .split(" Legacy drivers")
                .next()?
                .rsplit(' ')
                .next()?,
        )
    };
    let last = match generation.and_then(|generation| generation.last_branch) {
        Some(last) => last,
        None => case
            .logged(&["ignoring the legacy GPU"])
            .and_then(|_| logged_branch())?,
    };
    let is_too_old = match &version {
        Some(version) => branch_of(version)? > last,
        None => logged_branch() == Some(last),
    };
    if !is_too_old || case.has_working_twin() {
        return None;
    }
    let driver = version.map_or("the installed driver".to_owned(), |version| {
        format!("driver {version}")
    });
    let kind = generation.map_or("its kind", |generation| generation.name);
    let explanation = because(
        Cause::CardTooOld,
        format!("the card is too old for {driver}: the last branch for {kind} is {last}"),
        format!("install the {last} branch, with its proprietary module"),
    )?;
    // Today's programs need a branch with CUDA 12, so it is no advice to take working cards back before that.
    let would_harm_others = case
        .working_ids
        .iter()
        .any(|&id| last < FIRST_BRANCH_WITH_CUDA_12 || id >= FIRST_ID_FOR_OPEN_ONLY);
    Some(if would_harm_others {
        explanation.beside_newer_cards(case)
    } else {
        explanation
    })
}

fn too_new(case: &Case) -> Option<Explanation> {
    let version = version(case);
    if case.has_working_twin() {
        return None;
    }
    if let (
        Some(version),
        Some(Generation {
            name, first_branch, ..
        }),
    ) = (&version, generation(case))
        && branch_of(version)? < *first_branch
    {
        return because(
            Cause::CardTooNew,
            format!(
                "the card is too new for driver {version}: {name} needs at least {first_branch}"
            ),
            "install the current driver",
        );
    }
    // A message about a driver that has since been replaced does not count.
    case.logged(&[
        "is not supported by the",
        &format!("{} driver release", version.unwrap_or_default()),
    ])?;
    because(
        Cause::CardTooNew,
        "the card is likely too new for the driver, which logs it as not supported",
        "install the current driver; if that says the same, the card may be faulty",
    )
}

fn needs_proprietary(case: &Case) -> Option<Explanation> {
    let is_refused = match is_open(case) {
        Some(is_open) => is_open && case.function.device_id? < FIRST_ID_WITH_GSP,
        None => case
            .logged(&["does not include the required GPU"])
            .is_some(),
    };
    if !is_refused || case.has_working_twin() {
        return None;
    }
    let explanation = because(
        Cause::WrongModule,
        "the open kernel module cannot drive a card from before Turing",
        "install the proprietary module, from branch 580 or older",
    )?;
    let would_harm_others = case
        .working_ids
        .iter()
        .any(|&id| id >= FIRST_ID_FOR_OPEN_ONLY);
    Some(if would_harm_others {
        explanation.beside_newer_cards(case)
    } else {
        explanation
    })
}

fn needs_open(case: &Case) -> Option<Explanation> {
    let is_refused = match is_open(case) {
        Some(is_open) => !is_open && case.function.device_id? >= FIRST_ID_FOR_OPEN_ONLY,
        None => case
            .logged(&["requires use of the NVIDIA open kernel modules"])
            .is_some(),
    };
    if !is_refused || case.has_working_twin() {
        return None;
    }
    because(
        Cause::WrongModule,
        "it needs the open kernel module, and has the proprietary one",
        "install the open one, which packages call nvidia-open or nvidia-driver-VERSION-open, and reboot",
    )
}

/// The proprietary module can do without the firmware on some cards.
fn firmware(case: &Case) -> Option<Explanation> {
    let files = &case.pass.files;
    if case.has_working_twin() || !case.is_loaded() || case.function.device_id? < FIRST_ID_WITH_GSP
    {
        return None;
    }
    let version = version(case)?;
    let folder = format!("/lib/firmware/nvidia/{version}");
    let is_failure = |line: &str| !line.contains("gsp_log");
    let has_failed = case
        .logged(&[&format!("firmware load for nvidia/{version}/gsp"), "failed"])
        .is_some_and(is_failure);
    let is_installed = !files
        .entries(&folder, |name| name.starts_with("gsp").then_some(()))
        .is_empty();
    // The kernel can be told to look elsewhere, as on NixOS and under NVIDIA's GPU Operator.
    let would_be_there = !case.is_in_container()
        && files.exists("/lib/firmware")
        && files
            .unrecorded()
            .line("/sys/module/firmware_class/parameters/path")
            .is_none();
    let needs_it = is_open(case) == Some(true);
    let likely = if has_failed && needs_it {
        ""
    } else {
        "likely "
    };
    if has_failed && is_installed && would_be_there {
        because(
            Cause::FirmwareMissing,
            format!("the initramfs {likely}lacks the GSP firmware that is in {folder}"),
            format!("{REBUILD_INITRAMFS} and reboot"),
        )
    } else if has_failed || (needs_it && would_be_there && !is_installed) {
        because(
            Cause::FirmwareMissing,
            format!("the GSP firmware of driver {version} is {likely}missing"),
            format!("install the package that has {folder}, {REBUILD_INITRAMFS} and reboot"),
        )
    } else {
        None
    }
}

fn failed_start(case: &Case) -> Option<Explanation> {
    if case.has_working_twin() || case.function.driver.as_deref() != Some(DRIVER.module) {
        return None;
    }
    let (_, codes) = case
        .logged(&["RmInitAdapter failed"])?
        .split_once("failed!")?;
    because(
        Cause::ProbeFailed,
        format!(
            "RmInitAdapter failed{}, which is often the hardware's fault",
            crate::text::excerpt(codes)
        ),
        "power-cycle the machine; if that does not help, try the card in another, and report it with nvidia-bug-report.sh",
    )
}

/// The host's own modules then prove nothing.
fn in_a_driver_container(case: &Case) -> Option<Explanation> {
    if case.is_loaded()
        || !case.module_files().is_empty()
        || !case.pass.files.exists("/run/nvidia/driver")
    {
        return None;
    }
    because(
        Cause::NotLoaded,
        "NVIDIA's GPU Operator has not loaded the module from its driver container",
        "read the log of this node's nvidia-driver-daemonset pod",
    )
}
