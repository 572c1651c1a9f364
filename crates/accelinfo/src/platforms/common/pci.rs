//! PCI functions that could be accelerators.

use std::path::PathBuf;

use super::found::{Found, new_device};
use super::pci_names;
use crate::model::{Device, Kind, Note, NoteKind, PciAddress, Vendor};
use crate::system::{Files, Pass};
use crate::text::{self, hex};
use crate::{Error, ErrorKind};

/// Class and subclass.
pub(crate) mod class {
    pub const VGA: u16 = 0x0300;
    pub const GRAPHICS_3D: u16 = 0x0302;
    pub const OTHER_DISPLAY: u16 = 0x0380;
    pub const DISPLAY: &[u16] = &[VGA, GRAPHICS_3D, OTHER_DISPLAY];
    pub const SIGNAL_PROCESSOR: u16 = 0x1180;
    pub const ACCELERATOR: u16 = 0x1200;
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub address: PciAddress,
    pub dir: PathBuf,
    pub vendor_id: Option<u16>,
    pub device_id: Option<u16>,
    pub class: Option<u16>,
    pub driver: Option<String>,
}

struct Bus(Vec<Function>);

/// One vendor's functions of these classes, by address.
pub(crate) fn functions(pass: &Pass, vendor_id: u16, classes: &[u16]) -> Vec<Function> {
    let wanted = |function: &&Function| {
        function.vendor_id == Some(vendor_id)
            && function.class.is_some_and(|class| classes.contains(&class))
    };
    pass.once(|| scan(&pass.files))
        .0
        .iter()
        .filter(wanted)
        .cloned()
        .collect()
}

fn scan(files: &Files) -> Bus {
    // A server has hundreds of functions, and most are dismissed by one read.
    let may_compute = |class| {
        class::DISPLAY.contains(&class)
            || [class::SIGNAL_PROCESSOR, class::ACCELERATOR].contains(&class)
    };
    let entries = files.entries("/sys/bus/pci/devices", |name| {
        name.parse::<PciAddress>().ok()
    });
    let candidates = entries.into_iter().filter(|(_, dir)| {
        files
            .line(dir.join("class"))
            .and_then(|text| class_of(&text))
            .is_none_or(may_compute)
    });
    Bus(candidates
        .map(|(address, _)| Function::at(files, address))
        .collect())
}

fn class_of(text: &str) -> Option<u16> {
    (hex(text)? >> 8).try_into().ok()
}

fn id_of(text: &str) -> Option<u16> {
    hex(text)?.try_into().ok()
}

impl Function {
    /// Whatever sysfs has at `address`, which may be nothing. `uevent` stands in for a bad file.
    pub fn at(files: &Files, address: PciAddress) -> Self {
        let dir = PathBuf::from(format!("/sys/bus/pci/devices/{address}"));
        let uevent = files.text(dir.join("uevent")).unwrap_or_default();
        let event = |key| text::field(&uevent, key, '=');
        let ids = event("PCI_ID").and_then(|ids| ids.split_once(':'));
        let read = |name, parse: fn(&str) -> Option<u16>, spare: Option<&str>| {
            files
                .line(dir.join(name))
                .and_then(|text| parse(&text))
                .or_else(|| parse(spare?))
        };
        Self {
            address,
            vendor_id: read("vendor", id_of, ids.map(|ids| ids.0)),
            device_id: read("device", id_of, ids.map(|ids| ids.1)),
            class: read("class", class_of, event("PCI_CLASS")),
            driver: event("DRIVER")
                .map(str::to_owned)
                .or_else(|| files.link_name(dir.join("driver"))),
            dir,
        }
    }

    pub fn id(&self, files: &Files, name: &str) -> Option<u16> {
        id_of(&files.line(self.dir.join(name))?)
    }

    /// Whether one of `drivers` is bound, or no driver is shown but the `class` directory has an entry.
    pub fn is_driven(&self, files: &Files, drivers: &[&str], class: &str) -> bool {
        match &self.driver {
            Some(driver) => drivers.contains(&driver.as_str()),
            None => files.exists(self.dir.join(class)),
        }
    }

    /// Whether runtime power management has it asleep. Asking does not wake it.
    pub fn is_asleep(&self, files: &Files) -> bool {
        files
            .line(self.dir.join("power/runtime_status"))
            .is_some_and(|status| status == "suspended" || status == "suspending")
    }

    /// Whether it must be left asleep in this pass.
    pub fn must_sleep(&self, pass: &Pass) -> bool {
        !pass.wake && self.is_asleep(&pass.files)
    }

    pub fn require_awake(&self, pass: &Pass) -> Result<(), Error> {
        match self.must_sleep(pass) {
            true => Err(Error::new(
                ErrorKind::Suspended,
                "it is asleep, and was not woken",
            )),
            false => Ok(()),
        }
    }

    /// The name in the system's `pci.ids`, with the vendor's in front.
    pub fn listed_name(&self, pass: &Pass, vendor: Vendor) -> Option<String> {
        let name = pci_names::find(pass, self.vendor_id?, self.device_id?)?;
        Some(if name.starts_with(vendor.brand()) {
            name
        } else {
            format!("{} {name}", vendor.brand())
        })
    }

    /// Starts a record with this function's facts. Without a `name` it is looked up, or made of the id.
    pub fn device(&self, pass: &Pass, vendor: Vendor, kind: Kind, name: Option<String>) -> Device {
        let name = name
            .or_else(|| self.listed_name(pass, vendor))
            .unwrap_or_else(|| {
                let id = self
                    .device_id
                    .map(|id| format!(" {id:04x}"))
                    .unwrap_or_default();
                format!("{} {}{id}", vendor.brand(), kind.as_str().to_uppercase())
            });
        Device {
            pci_address: Some(self.address),
            pci_vendor_id: self.vendor_id,
            pci_device_id: self.device_id,
            numa_node: pass.files.number(self.dir.join("numa_node")),
            ..new_device(vendor, kind, name)
        }
        .with_detail("driver", self.driver.as_ref())
    }

    /// Says why the `wanted` driver does not have this function.
    pub fn driver_obstacle(&self, wanted: &str) -> Note {
        match self.driver.as_deref() {
            Some("nouveau") => Note::new(
                NoteKind::OtherDriver,
                "it is bound to nouveau, which cannot run CUDA",
            )
            .with_fix("install NVIDIA's driver, blacklist nouveau and reboot"),
            Some(driver) if driver.starts_with("vfio") || driver == "pci-stub" => Note::new(
                NoteKind::OtherDriver,
                format!("it is bound to {driver}, and so reserved for a virtual machine"),
            )
            .with_fix(format!(
                "to use it here, unbind it from {driver} and bind it to {wanted}"
            )),
            Some(driver) => Note::new(
                NoteKind::OtherDriver,
                format!("it is bound to {driver}, not {wanted}"),
            )
            .with_fix(format!("unbind it from {driver} and bind it to {wanted}")),
            None => Note::new(NoteKind::DriverMissing, "no driver is bound to it")
                .with_fix(format!("install and load the {wanted} kernel module")),
        }
    }

    /// Lists hardware that the `wanted` driver does not have.
    pub fn without_driver(&self, device: Device, wanted: &str) -> Found {
        Found::new(device).barred_by(Some(self.driver_obstacle(wanted)))
    }
}

/// The version of a loaded kernel module. Those built with the kernel have none.
pub(crate) fn module_version(files: &Files, module: &str) -> Option<String> {
    files.version(format!("/sys/module/{module}/version"))
}
