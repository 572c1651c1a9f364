//! The kernel's hardware-monitoring directories.

use std::path::{Path, PathBuf};

use crate::system::Files;

/// One hwmon directory, or none. Listing it and reading its labels never wakes a device.
pub(crate) struct Hwmon<'a> {
    files: &'a Files,
    dir: Option<PathBuf>,
}

impl<'a> Hwmon<'a> {
    /// The first under a device's directory: a card has been seen with two alike.
    pub fn of(files: &'a Files, device_dir: &Path) -> Self {
        let dir = files
            .numbered(device_dir.join("hwmon"), "hwmon", "")
            .into_iter()
            .next()
            .map(|(_, dir)| dir);
        Self { files, dir }
    }

    pub fn is_present(&self) -> bool {
        self.dir.is_some()
    }

    /// The path of an attribute, if the device has it.
    pub fn file(&self, name: &str) -> Option<PathBuf> {
        Some(self.dir.as_ref()?.join(name)).filter(|path| self.files.exists(path))
    }

    /// The number of the first channel of this `kind` whose label is `label`.
    pub fn channel(&self, kind: &str, label: &str) -> Option<u32> {
        let labels = self.files.numbered(self.dir.as_ref()?, kind, "_label");
        labels
            .into_iter()
            .find(|(_, path)| self.files.line(path).is_some_and(|text| text == label))
            .map(|(number, _)| number)
    }

    /// The `attribute` file of the channel with the first of `labels` that exists.
    pub fn labelled(&self, kind: &str, labels: &[&str], attribute: &str) -> Option<PathBuf> {
        labels.iter().find_map(|label| {
            self.file(&format!("{kind}{}_{attribute}", self.channel(kind, label)?))
        })
    }
}
