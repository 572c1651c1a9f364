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
        let dirs = files.numbered(device_dir.join("hwmon"), "hwmon", "");
        let dir = dirs.into_iter().next().map(|(_, dir)| dir);
        Self { files, dir }
    }

    pub fn is_present(&self) -> bool {
        self.dir.is_some()
    }

    /// The path of an attribute, if the device has it.
    pub fn file(&self, name: &str) -> Option<PathBuf> {
        let path = self.dir.as_ref()?.join(name);
        if self.files.exists(&path) {
            Some(path)
        } else {
            None
        }
    }

    /// The number of the first channel of this `kind` whose label is `label`.
    pub fn channel(&self, kind: &str, label: &str) -> Option<u32> {
        for (number, path) in self.files.numbered(self.dir.as_ref()?, kind, "_label") {
            if self.files.line(path).as_deref() == Some(label) {
                return Some(number);
            }
        }
        None
    }

    /// The `attribute` file of the channel with the first of `labels` that exists.
    pub fn labelled(&self, kind: &str, labels: &[&str], attribute: &str) -> Option<PathBuf> {
        for label in labels {
            if let Some(channel) = self.channel(kind, label)
                && let Some(path) = self.file(&format!("{kind}{channel}_{attribute}"))
            {
                return Some(path);
            }
        }
        None
    }
}
