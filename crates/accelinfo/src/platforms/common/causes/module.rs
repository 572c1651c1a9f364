//! The causes that lie with the kernel module, whatever its vendor.

use super::{Case, Explanation, REBUILD_INITRAMFS, because};
use crate::host::kernel::{self, Installation, Setting};
use crate::model::Cause;

/// Where Ubuntu's DKMS, other DKMS and akmods keep the key that they sign with.
const SIGNING_KEYS: [&str; 3] = [
    "/var/lib/shim-signed/mok/MOK.der",
    "/var/lib/dkms/mok.pub",
    "/etc/pki/akmods/certs/public_key.der",
];

impl Case<'_> {
    /// The installation, if the running kernel is known to lack the module.
    pub fn lacking(&self) -> Option<&Installation> {
        let installation = self.machine.installation.as_ref()?;
        (installation.files.is_empty() && !self.is_loaded()).then_some(installation)
    }

    /// The other driver that has the card.
    pub(super) fn rival(&self) -> Option<&str> {
        self.function
            .driver
            .as_deref()
            .filter(|driver| *driver != self.driver.module)
    }

    /// It shows that the module was let in, even if that is gone again.
    fn failed_probe(&self) -> Option<&str> {
        self.logged(&[self.driver.module, "probe ", "failed with error"])
    }

    /// Whether the module that would load may lack the distribution's signature.
    fn may_be_unsigned(&self) -> bool {
        let installation = self.machine.installation.as_ref();
        !self.is_loaded()
            && self.failed_probe().is_none()
            && installation.map_or(!self.driver.is_in_tree, Installation::is_built_here)
    }
}

pub(super) fn no_modeset(case: &Case) -> Option<Explanation> {
    let stops_it = |setting: &Setting| matches!(setting, Setting::NoModeset(name) if name.as_deref().is_none_or(|name| name == case.driver.module));
    let entry = case.machine.settings.find(stops_it)?;
    if !case.driver.is_in_tree || case.has_working_twin() || case.function.driver.is_some() {
        return None;
    }
    because(
        Cause::NoModeset,
        format!(
            "`{}` in {} turns {} off",
            entry.text,
            entry.place(),
            case.driver.module
        ),
        "remove it, and reboot",
    )
}

pub(super) fn awaits_reboot(case: &Case) -> Option<Explanation> {
    let installation = case
        .lacking()
        .filter(|installation| installation.is_removed)?;
    let other = installation.other_kernel(&case.pass.files, case.driver.module)?;
    because(
        Cause::OtherKernel,
        format!(
            "the modules of the running kernel, {}, were removed, as by an upgrade",
            installation.release
        ),
        format!("reboot into {other}"),
    )
}

pub(super) fn no_headers(case: &Case) -> Option<Explanation> {
    let installation = case.lacking()?;
    if !installation.has_dkms() || installation.has_headers(&case.pass.files) {
        return None;
    }
    let (module, release) = (case.driver.module, &installation.release);
    because(
        Cause::NoHeaders,
        format!("DKMS has no kernel headers to build {module} for {release}"),
        format!(
            "install linux-headers-{release} or kernel-devel-{release}, run `dkms autoinstall`, and reboot"
        ),
    )
}

/// Where the kernel has a module of its own, that older one loads instead.
pub(super) fn build_failed(case: &Case) -> Option<Explanation> {
    let installation = case.machine.installation.as_ref()?;
    let is_needed = case.lacking().is_some()
        || (case.driver.is_in_tree && !installation.is_built_here() && case.is_loaded());
    if !is_needed || case.has_working_twin() {
        return None;
    }
    let log = installation.failed_build(&case.pass.files)?;
    because(
        Cause::BuildFailed,
        format!(
            "DKMS failed to build {} for kernel {}",
            case.driver.module, installation.release
        ),
        format!(
            "read {} for why; most often this kernel needs a newer driver",
            log.display()
        ),
    )
}

pub(super) fn not_installed(case: &Case) -> Option<Explanation> {
    let installation = case.lacking()?;
    let (module, release) = (case.driver.module, &installation.release);
    let other_kernel = installation.other_kernel(&case.pass.files, module);
    let install = if installation.has_dkms() {
        "run `dkms autoinstall`, and reboot".to_owned()
    } else if case.driver.is_in_tree {
        format!(
            "install the rest of this kernel's modules, such as linux-modules-extra-{release}, and reboot"
        )
    } else if other_kernel.is_some() {
        "install the driver again for this kernel, with DKMS so that it follows upgrades".to_owned()
    } else {
        "install the driver's kernel module, and reboot".to_owned()
    };
    match other_kernel {
        Some(other) => because(
            Cause::OtherKernel,
            format!("{module} is built for another kernel, {other}, and {release} is running"),
            format!("{install}; or boot {other}"),
        ),
        None => because(
            Cause::NotInstalled,
            format!("the {module} module is not installed for kernel {release}"),
            install,
        ),
    }
}

pub(super) fn blocked(case: &Case) -> Option<Explanation> {
    let module = case.driver.module;
    let entry = case
        .machine
        .settings
        .find(|setting| *setting == Setting::Block(module.to_owned()))?;
    if case.is_loaded() {
        return None;
    }
    because(
        Cause::Blacklisted,
        format!(
            "{module} is blocked by `{}` in {}",
            entry.text,
            entry.place()
        ),
        format!("remove that, {REBUILD_INITRAMFS} and reboot"),
    )
}

pub(super) fn blacklisted(case: &Case) -> Option<Explanation> {
    let module = case.driver.module;
    let entry = case
        .machine
        .settings
        .find(|setting| *setting == Setting::Blacklist(module.to_owned()))?;
    if case.is_loaded() {
        return None;
    }
    because(
        Cause::Blacklisted,
        format!("{module} is blacklisted in {}", entry.place()),
        format!(
            "run `modprobe {module}`; to have it load at boot, remove `{}` and {REBUILD_INITRAMFS}",
            entry.text
        ),
    )
}

pub(super) fn missing_symbol(case: &Case) -> Option<Explanation> {
    let module = case.driver.module;
    if case.is_loaded() {
        return None;
    }
    case.logged_anywhere(&[&format!("{module}: Unknown symbol")])?;
    because(
        Cause::MissingSymbol,
        format!("{module} needs a symbol that no installed module has, by the kernel's log"),
        "install the rest of this kernel's modules, such as linux-modules-extra-$(uname -r), and reboot",
    )
}

/// The log does not say which module it was.
pub(super) fn rejected_signature(case: &Case) -> Option<Explanation> {
    if !case.may_be_unsigned() {
        return None;
    }
    case.logged_anywhere(&["Loading of ", "module", " is rejected"])
        .or_else(|| case.logged_anywhere(&["unsigned module loading is restricted"]))?;
    signature(case, "the kernel has rejected a module's signature")
}

pub(super) fn secure_boot(case: &Case) -> Option<Explanation> {
    // In a container nothing tells whether the host has the module at all.
    if !case.may_be_unsigned()
        || case.is_in_container()
        || !kernel::needs_signatures(&case.pass.files)
    {
        return None;
    }
    signature(case, "it is on, and the module is not loaded")
}

fn signature(case: &Case, proof: &str) -> Option<Explanation> {
    let key = SIGNING_KEYS
        .into_iter()
        .find(|key| !case.is_in_container() && case.pass.files.exists(key));
    let enrol = match key {
        Some(key) => format!("enrol its key with `mokutil --import {key}` and reboot"),
        None => "sign it, and enrol the key with `mokutil --import`".to_owned(),
    };
    because(
        Cause::SecureBoot,
        format!("Secure Boot likely refuses {}: {proof}", case.driver.module),
        format!("{enrol}; or turn Secure Boot off"),
    )
}

pub(super) fn kernel_too_old(case: &Case) -> Option<Explanation> {
    let (module, function) = (case.driver.module, &case.function);
    if !case.driver.is_in_tree || case.has_working_twin() || function.driver.is_some() {
        return None;
    }
    let id = function.device_id?;
    let installation = case.machine.installation.as_ref();
    let is_unnamed = || {
        installation?
            .names_device(&case.pass.files, module, function.vendor_id?, id)
            .map(|is_named| !is_named)
    };
    if case.logged(&[module, "force_probe"]).is_some() {
        return because(
            Cause::KernelTooOld,
            format!("this kernel's {module} does not support the card yet"),
            format!("boot a newer kernel, or try this one with {module}.force_probe={id:04x}"),
        );
    }
    is_unnamed()?.then_some(())?;
    because(
        Cause::KernelTooOld,
        format!(
            "kernel {} is older than the card: its {module} does not know the id {id:04x}",
            installation?.release
        ),
        "boot a newer kernel",
    )
}

pub(super) fn rival(case: &Case) -> Option<Explanation> {
    let (rival, module) = (case.rival()?, case.driver.module);
    if case.module_files().is_empty() && !case.is_loaded() {
        return None;
    }
    let bars_it = |setting: &Setting| matches!(setting, Setting::Blacklist(name) | Setting::Block(name) if name == rival);
    match case.machine.settings.find(bars_it) {
        Some(entry) if entry.file.is_some() => because(
            Cause::RivalDriver,
            format!(
                "{rival} likely came from the initramfs, as {} blacklists it",
                entry.place()
            ),
            format!("{REBUILD_INITRAMFS} and reboot"),
        ),
        // Some distributions load it by name when the vendor's module fails.
        Some(_) => secure_boot(case).or_else(|| {
            because(
                Cause::RivalDriver,
                format!("{rival} is blacklisted, and was likely loaded because {module} failed to"),
                "run `accelinfo doctor` as root, which can read why in the kernel's log",
            )
        }),
        None => because(
            Cause::RivalDriver,
            format!("{rival} loaded before {module}"),
            format!(
                "put `blacklist {rival}` in a file in /etc/modprobe.d, {REBUILD_INITRAMFS} and reboot"
            ),
        ),
    }
}

pub(super) fn probe_failed(case: &Case) -> Option<Explanation> {
    let module = case.driver.module;
    let failure = case.failed_probe();
    if case.function.driver.is_some() || (failure.is_none() && !case.is_loaded()) {
        return None;
    }
    let message = match failure.and_then(|line| line.rsplit(' ').next()?.parse::<i32>().ok()) {
        Some(error) => format!("the {module} driver failed to take it, with error {error}"),
        None => format!("the {module} driver is loaded, and did not take it"),
    };
    let address = case.function.address;
    because(
        Cause::ProbeFailed,
        message,
        format!("look for why in the kernel's log: `dmesg | grep -B4 -A4 {address}` as root"),
    )
}

pub(super) fn not_loaded(case: &Case) -> Option<Explanation> {
    let module = case.driver.module;
    if case.is_loaded() || case.module_files().is_empty() {
        return None;
    }
    because(
        Cause::NotLoaded,
        format!("the {module} module is installed for this kernel, and not loaded"),
        format!(
            "run `modprobe {module}` as root; if that fails, `accelinfo doctor` as root can read why"
        ),
    )
}
