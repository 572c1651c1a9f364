//! Rigs as people write them. A key that is not known is taken for a typing error.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Rig;
use crate::model::{Arch, Device, DeviceId, DeviceStatus, Note, NoteKind, Sample, Vendor};
use crate::platforms::MAX_DEVICES;
use crate::text::excerpt;

/// A JSON object, and the way to it for messages.
struct Object<'a> {
    place: String,
    fields: &'a Map<String, Value>,
}

impl<'a> Object<'a> {
    fn new(place: String, value: &'a Value, keys: &[&str]) -> Result<Self, String> {
        let fields = value
            .as_object()
            .ok_or_else(|| format!("{place} must be an object"))?;
        match fields.keys().find(|key| !keys.contains(&key.as_str())) {
            Some(key) => Err(format!(
                "{place} has the unknown key {:?}; the keys are {}",
                excerpt(key),
                keys.join(", ")
            )),
            None => Ok(Self { place, fields }),
        }
    }

    fn error(&self, key: &str, problem: impl std::fmt::Display) -> String {
        format!("{}.{key}: {}", self.place, excerpt(&problem.to_string()))
    }

    fn optional<T: Deserialize<'a>>(&self, key: &str) -> Result<Option<T>, String> {
        let value = self.fields.get(key).map_or(Ok(None), Option::deserialize);
        value.map_err(|cause| {
            self.error(
                key,
                cause
                    .to_string()
                    .replace("a borrowed string", "a string in quotes"),
            )
        })
    }

    fn parsed<T: std::str::FromStr<Err = crate::Error>>(
        &self,
        key: &str,
    ) -> Result<Option<T>, String> {
        self.optional::<&str>(key)?
            .map(str::parse)
            .transpose()
            .map_err(|cause| format!("{}.{key}: {cause}", self.place))
    }

    fn whole_number(&self, key: &str) -> Result<Option<u64>, String> {
        let number = |value: &Value| {
            value.as_u64().or_else(|| {
                value
                    .as_f64()
                    .filter(|n| n.fract() == 0.0 && (0.0..1e15).contains(n))
                    .map(|n| n as u64)
            })
        };
        let value = self.fields.get(key).filter(|value| !value.is_null());
        value
            .map(|value| {
                number(value).ok_or_else(|| {
                    self.error(
                        key,
                        format_args!("expected a whole number of 0 or more, found {value}"),
                    )
                })
            })
            .transpose()
    }

    fn mebibytes(&self, key: &str) -> Result<Option<u64>, String> {
        self.whole_number(key)?
            .map(|size| {
                size.checked_mul(1 << 20)
                    .ok_or_else(|| self.error(key, "it is too large"))
            })
            .transpose()
    }

    fn list(&self, key: &str) -> Result<Option<&'a [Value]>, String> {
        self.fields
            .get(key)
            .map(|value| {
                value
                    .as_array()
                    .map(Vec::as_slice)
                    .ok_or_else(|| format!("{key} must be a list"))
            })
            .transpose()
    }
}

pub(super) fn parse(document: &Value) -> Result<Rig, String> {
    let (devices, notes) = match document {
        Value::Array(devices) => (devices.as_slice(), [].as_slice()),
        _ if document.get("vendor").is_some() => {
            return Err("a device must be in a list: write [{...}]".to_owned());
        }
        _ => {
            let rig = Object::new("the rig".to_owned(), document, &["devices", "notes"])?;
            (
                rig.list("devices")?
                    .ok_or("the rig has no \"devices\" list")?,
                rig.list("notes")?.unwrap_or_default(),
            )
        }
    };
    let mut rig = Rig {
        notes: notes
            .iter()
            .enumerate()
            .map(|(position, value)| note(position, value))
            .collect::<Result<_, _>>()?,
        ..Rig::default()
    };
    let mut counts: BTreeMap<Vendor, u32> = BTreeMap::new();
    for (position, value) in devices.iter().enumerate() {
        let entry = Object::new(
            format!("devices[{position}]"),
            value,
            &[
                "vendor", "arch", "vram_mb", "name", "uuid", "used_mb", "unified", "count",
            ],
        )?;
        let status = device(&entry)?;
        let index = counts.entry(status.device.vendor).or_default();
        // One past the limit is enough for the core to notice.
        for _ in 0..entry
            .whole_number("count")?
            .unwrap_or(1)
            .min(MAX_DEVICES as u64 + 1 - u64::from(*index))
        {
            let mut copy = status.clone();
            (copy.device.id.index, copy.device.index) = (*index, *index);
            rig.members.push(copy.into());
            *index += 1;
        }
    }
    Ok(rig)
}

fn device(entry: &Object) -> Result<DeviceStatus, String> {
    let vendor: Vendor = entry
        .parsed("vendor")?
        .ok_or_else(|| entry.error("vendor", "it is missing"))?;
    let arch = entry
        .optional("arch")?
        .map(|label| arch(vendor, label).map_err(|problem| entry.error("arch", problem)))
        .transpose()?;
    let (total, used) = (
        entry.mebibytes("vram_mb")?,
        entry.mebibytes("used_mb")?.unwrap_or(0),
    );
    if total.is_some_and(|total| used > total) {
        return Err(entry.error("used_mb", "it is more than vram_mb"));
    }
    let kind = vendor.usual_kind();
    let name = entry.optional("name")?.unwrap_or_else(|| {
        format!(
            "{} {}",
            vendor.brand(),
            arch.as_ref()
                .map_or_else(|| kind.as_str().to_uppercase(), Arch::to_string)
        )
    });
    let device = Device {
        arch,
        uuid: entry.optional("uuid")?,
        memory_total_bytes: total,
        unified_memory: entry.optional("unified")?,
        ..Device::new(DeviceId::new(vendor, 0), kind, name)
    };
    Ok(DeviceStatus::new(
        device,
        Sample {
            memory_used_bytes: Some(used),
            memory_available_bytes: total.map(|total| total - used),
            ..Sample::default()
        },
    ))
}

fn arch(vendor: Vendor, label: &str) -> Result<Arch, String> {
    match (
        vendor,
        Arch::from_capability(label).unwrap_or_else(|| Arch::from_label(label)),
    ) {
        (Vendor::Nvidia, arch @ Arch::Sm { .. }) | (Vendor::Amd, arch @ Arch::Gfx { .. }) => {
            Ok(arch)
        }
        (Vendor::Nvidia, _) => Err(format!("expected a label such as sm_90, found {label:?}")),
        (Vendor::Amd, _) => Err(format!("expected a label such as gfx942, found {label:?}")),
        _ => Ok(Arch::from_label(label)),
    }
}

/// A note as in the JSON output, or just its message.
fn note(position: usize, value: &Value) -> Result<Note, String> {
    if let Some(message) = value.as_str() {
        return Ok(Note::new(NoteKind::Info, message));
    }
    let entry = Object::new(
        format!("notes[{position}]"),
        value,
        &["kind", "vendor", "device", "message", "fix"],
    )?;
    Ok(Note {
        kind: entry.optional("kind")?.unwrap_or(NoteKind::Info),
        vendor: entry.parsed("vendor")?,
        device: entry.optional("device")?,
        message: entry
            .optional("message")?
            .ok_or_else(|| entry.error("message", "it is missing"))?,
        fix: entry.optional("fix")?,
    })
}
