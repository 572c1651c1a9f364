//! One GPU's static record, from every source that knows it.

use super::facts::{self, Facts, Listed};
use super::procfs::Information;
use super::sensors::{AsleepAtDiscovery, Integrated, WhileAwake};
use super::tegra::Tegra;
use crate::host;
use crate::model::{Device, Kind, Note, NoteKind, PciAddress, Vendor};
use crate::platforms::common::found::{Found, new_device};
use crate::platforms::common::nodes;
use crate::platforms::common::pci::Function;
use crate::platforms::common::sensor::Sensor;
use crate::system::Pass;

const DRIVER: &str = "nvidia";

#[derive(Default)]
pub(super) struct Board {
    function: Option<Function>,
    /// Present if procfs has the GPU, and empty if that was left asleep.
    information: Option<Information>,
    pub listed: Option<Listed>,
    pub tegra: Option<Tegra>,
    /// A container's procfs can show only the GPUs that it was granted.
    pub left_out_of_procfs: bool,
    pub asleep: bool,
    /// Whether it has ever slept, and so will again unless NVML keeps it awake.
    pub has_slept: bool,
}

/// What holds for all boards.
pub(super) struct Stack {
    /// Whether NVML or `nvidia-smi` gave a list.
    pub answered: bool,
    /// Whether they failed in a way that CUDA will too.
    pub broken: bool,
    pub driver_version: Option<String>,
    pub cuda_version: Option<String>,
}

impl Board {
    pub fn at(pass: &Pass, address: PciAddress, all_in_procfs: &[PciAddress]) -> Self {
        let (files, in_procfs) = (&pass.files, all_in_procfs.contains(&address));
        let function = Function::at(files, address);
        let driven = in_procfs || function.driver.as_deref() == Some(DRIVER);
        let asleep = driven && function.must_sleep(pass);
        Self {
            information: in_procfs.then(|| {
                if asleep {
                    Information::default()
                } else {
                    Information::read(files, address)
                }
            }),
            left_out_of_procfs: !in_procfs && !all_in_procfs.is_empty(),
            asleep,
            has_slept: driven
                && files
                    .number::<u64>(function.dir.join("power/runtime_suspended_time"))
                    .is_some_and(|time| time > 0),
            function: Some(function),
            ..Self::default()
        }
    }

    pub fn address(&self) -> Option<PciAddress> {
        self.function
            .as_ref()
            .map(|function| function.address)
            .or_else(|| self.listed.as_ref()?.facts.address)
    }

    pub fn has_driver(&self) -> bool {
        let bound = self
            .function
            .as_ref()
            .is_some_and(|function| function.driver.as_deref() == Some(DRIVER));
        bound || self.information.is_some() || self.listed.is_some() || self.tegra.is_some()
    }

    /// The driver's facts, with procfs filling the gaps.
    pub fn facts(&self) -> Facts {
        let listed = self
            .listed
            .as_ref()
            .map(|listed| listed.facts.clone())
            .unwrap_or_default();
        let procfs = self.information.clone().unwrap_or_default();
        Facts {
            address: self.address(),
            name: listed.name.or(procfs.model),
            uuid: listed.uuid.or(procfs.uuid),
            vbios: listed.vbios.or(procfs.vbios),
            minor: listed.minor.or(procfs.minor),
            ..listed
        }
    }

    pub fn describe(mut self, pass: &Pass, stack: &Stack) -> Found {
        let facts = self.facts();
        let mut device = self.identity(pass, &facts);
        if let Some(function) = self.function.as_ref().filter(|_| !self.has_driver()) {
            return function.without_driver(device, DRIVER);
        }
        let integrated = self.tegra.is_some() || facts.is_integrated();
        device.driver_version = stack.driver_version.clone();
        device.library_version = stack.cuda_version.clone();
        device.unified_memory = (integrated || facts.total_bytes.is_some()).then_some(integrated);
        if integrated {
            device.memory_total_bytes = host::memory(pass).map(|host| host.total_bytes);
        }
        // Up to Orin a Jetson is not on PCI, and its driver works without NVML.
        device.accessible = !stack.broken || (self.tegra.is_some() && self.function.is_none());

        let obstacle = self.obstacle(pass, stack, facts.minor);
        let listed = self.listed.take().unwrap_or_default();
        let partitions = listed
            .instances
            .into_iter()
            .map(|(slot, listed)| (slot, instance(&device, listed)))
            .collect();
        let mut found = Found {
            partitions,
            asleep: self.asleep,
            ..Found::new(device)
        }
        .barred_by(obstacle);
        let mut sensor = listed.sensor;
        if integrated {
            let tegra = self
                .tegra
                .as_ref()
                .map(|tegra| tegra.sensors(&pass.files, &mut found));
            sensor = Some(Box::new(Integrated {
                driver: sensor,
                tegra,
            }));
        }
        found.sensor = match self.function {
            Some(function) if self.asleep => Some(Box::new(AsleepAtDiscovery(function))),
            Some(function) if !integrated => sensor.map(|inner| {
                Box::new(WhileAwake {
                    function,
                    has_slept: self.has_slept,
                    inner,
                }) as Box<dyn Sensor>
            }),
            _ => sensor,
        };
        found
    }

    fn identity(&self, pass: &Pass, facts: &Facts) -> Device {
        let name = facts
            .name
            .clone()
            .or_else(|| Some(self.tegra.as_ref()?.name()));
        let base = match &self.function {
            Some(function) => function.device(pass, Vendor::Nvidia, Kind::Gpu, name),
            None => new_device(
                Vendor::Nvidia,
                Kind::Gpu,
                name.unwrap_or_else(|| "NVIDIA GPU".to_owned()),
            ),
        };
        Device {
            partitioned: facts.mig_enabled,
            uuid: facts.uuid.clone(),
            pci_address: facts.address,
            pci_vendor_id: base.pci_vendor_id.or(facts.pci_ids.map(|ids| ids as u16)),
            pci_device_id: base
                .pci_device_id
                .or(facts.pci_ids.map(|ids| (ids >> 16) as u16)),
            node_number: facts.minor,
            arch: facts.arch.clone().or_else(|| self.tegra.as_ref()?.arch()),
            memory_total_bytes: facts.total_bytes,
            ..base
        }
        .with_detail("vbios", facts.vbios.as_ref())
    }

    fn obstacle(&self, pass: &Pass, stack: &Stack, minor: Option<u32>) -> Option<Note> {
        if let Some(listed) = &self.listed {
            return listed.obstacle.clone();
        }
        if let Some(tegra) = &self.tegra {
            return tegra.obstacle(&pass.files);
        }
        if self
            .information
            .as_ref()
            .is_some_and(|information| information.excluded)
        {
            let note = Note::new(NoteKind::DeviceWithheld, "an administrator excluded it");
            return Some(note.with_fix("remove it from the module's NVreg_ExcludedGpus"));
        }
        if self.left_out_of_procfs || (stack.answered && !self.asleep) {
            return Some(facts::not_shown());
        }
        let node = minor.map_or_else(
            || "/dev/nvidiactl".to_owned(),
            |minor| format!("/dev/nvidia{minor}"),
        );
        nodes::obstacle(&pass.files, &node).filter(|_| !stack.broken)
    }
}

fn instance(board: &Device, listed: Listed) -> Found {
    let Facts {
        name,
        uuid,
        total_bytes,
        mig,
        ..
    } = listed.facts;
    let name = name.unwrap_or_else(|| format!("{} MIG", board.name));
    let device = Device {
        partitioned: false,
        name,
        uuid,
        mig,
        memory_total_bytes: total_bytes,
        unified_memory: Some(false),
        ..board.clone()
    };
    Found {
        sensor: listed.sensor,
        ..Found::new(device)
    }
}
