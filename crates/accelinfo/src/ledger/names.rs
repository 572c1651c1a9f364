//! The names that a device is leased under. A lease takes all, so two launches need only one in common.

use std::collections::BTreeMap;

use crate::model::{Device, DeviceId};
use crate::platforms::{self, Platform};

/// The names of a machine's devices, as they stand in the names of files.
pub(crate) struct Names {
    /// The first of each is the one that every release uses.
    by_device: BTreeMap<DeviceId, Vec<String>>,
    by_name: BTreeMap<String, DeviceId>,
}

impl Names {
    pub fn of<'a>(devices: impl Iterator<Item = &'a Device>, simulated: bool) -> Self {
        let mut by_device = BTreeMap::new();
        let mut uses: BTreeMap<String, usize> = BTreeMap::new();
        for device in devices {
            let names = names_of(device, simulated);
            for name in &names {
                *uses.entry(name.clone()).or_default() += 1;
            }
            by_device.insert(device.id, names);
        }
        let mut by_name = BTreeMap::new();
        for (id, names) in &mut by_device {
            // Some boards give one UUID for all their chips.
            let mut aliases = names.split_off(1);
            aliases.retain(|alias| uses[alias] == 1);
            names.extend(aliases);
            for name in names {
                by_name.insert(name.clone(), *id);
            }
        }
        Self { by_device, by_name }
    }

    pub fn devices(&self) -> impl Iterator<Item = DeviceId> {
        self.by_device.keys().copied()
    }

    pub fn of_device(&self, id: DeviceId) -> &[String] {
        self.by_device.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn of_all(&self, devices: &[DeviceId]) -> Vec<String> {
        devices
            .iter()
            .flat_map(|id| self.of_device(*id))
            .cloned()
            .collect()
    }

    pub fn device_named(&self, name: &str) -> Option<DeviceId> {
        self.by_name.get(name).copied()
    }
}

fn names_of(device: &Device, simulated: bool) -> Vec<String> {
    let mut keys = Vec::new();
    if simulated {
        keys.push(format!("simulated-{}", device.id));
    } else {
        let platform = platforms::platform_of(device).unwrap_or(&Platform::PLAIN);
        keys.push((platform.lease_key)(device));
        // A partition can have its board's UUID.
        if let (Some(uuid), None) = (&device.uuid, device.parent) {
            keys.push(format!("{}-{uuid}", device.vendor));
        }
        keys.extend((platform.lease_aliases)(device));
    }
    let mut names = Vec::new();
    for key in keys {
        let name = key.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}
