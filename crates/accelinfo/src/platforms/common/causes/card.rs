//! The causes that lie with one card, whatever its vendor.

use super::{Case, Explanation, REBUILD_INITRAMFS, because};
use crate::host::{self, kernel::Setting};
use crate::model::Cause;
use crate::platforms::common::bars;

/// How the kernel and the drivers log that a card did not start. NVIDIA's calls one that answers nonsense unsupported.
const FAILURES: [&str; 4] = [
    "RmInitAdapter failed",
    "is not supported by",
    "Fatal error during GPU init",
    "failed with error",
];

pub(super) fn driver_override(case: &Case) -> Option<Explanation> {
    let address = case.function.address;
    let name = case
        .pass
        .files
        .line(case.function.dir.join("driver_override"))?;
    if name == "(null)" || name == case.driver.module {
        return None;
    }
    because(
        Cause::DriverOverride,
        format!("its driver_override allows only {name}"),
        format!(
            "to use it here, run `driverctl unset-override {address}`, or write an empty line to that file in sysfs and probe it again"
        ),
    )
}

pub(super) fn reserved_for_a_guest(case: &Case) -> Option<Explanation> {
    if case.function.driver.as_deref() != Some("vfio-pci") {
        return None;
    }
    let id = format!(
        "{:04x}:{:04x}",
        case.function.vendor_id?, case.function.device_id?
    );
    let has_it = |setting: &Setting| matches!(setting, Setting::VfioIds(ids) if ids.iter().any(|one| one.starts_with(&id)));
    let place = case.machine.settings.find(has_it)?.place();
    because(
        Cause::ReservedForGuest,
        format!("{place} gives {id} to vfio-pci"),
        format!("to use it here, remove that id, {REBUILD_INITRAMFS} and reboot"),
    )
}

pub(super) fn bar_unassigned(case: &Case) -> Option<Explanation> {
    let lacks_one = match bars::sizes(&case.pass.files, &case.function) {
        Some(sizes) => sizes.iter().flatten().count() < case.driver.bars,
        None => case.logged(&["PCI I/O region", "is invalid"]).is_some(),
    };
    if !lacks_one {
        return None;
    }
    let on_metal = "turn on Above 4G Decoding in the BIOS, or boot with pci=realloc";
    let in_a_guest =
        "give the guest's firmware a larger 64-bit MMIO window, or boot with pci=realloc";
    let fix = match host::has_hypervisor(case.pass) {
        Some(true) => in_a_guest.to_owned(),
        Some(false) => on_metal.to_owned(),
        None => format!("{on_metal}; in a virtual machine, enlarge its 64-bit MMIO window"),
    };
    because(
        Cause::BarUnassigned,
        "a BAR (memory window) of it has no address",
        fix,
    )
}

pub(super) fn does_not_wake(case: &Case) -> Option<Explanation> {
    case.logged(&["change power state from D3", "to D0"])?;
    because(
        Cause::NoWake,
        "it does not wake from sleep (D3), by the kernel's log",
        "power-cycle the machine; if it happens again, boot with pcie_port_pm=off",
    )
}

pub(super) fn faulty_among_its_like(case: &Case) -> Option<Explanation> {
    if !case.has_working_twin() || case.rival().is_some() {
        return None;
    }
    let has_failed = FAILURES.iter().any(|words| case.logged(&[words]).is_some());
    let fix = "power-cycle the machine, and replace the card if that does not help";
    if has_failed {
        let message = "the card is likely faulty: its probe failed, and others of its model work";
        return because(Cause::FaultyCard, message, fix);
    }
    because(
        Cause::FaultyCard,
        "the card is likely faulty, as others of its model work",
        format!("unless someone unbound it, {fix}"),
    )
}
