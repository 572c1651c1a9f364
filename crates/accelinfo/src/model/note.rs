//! Why something is missing, hidden or broken.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Cause, DeviceId, Fix, Unsaved, Vendor};

open_enum! {
    /// What a [`Note`] is about.
    NoteKind {
        /// The hardware is there, but no compute driver is bound to it.
        DriverMissing = "driver_missing",
        /// Another driver holds it, such as vfio-pci or nouveau.
        OtherDriver = "other_driver",
        /// The vendor's library and the loaded kernel module differ in version.
        DriverMismatch = "driver_mismatch",
        /// The vendor's tool or library is not installed.
        ToolMissing = "tool_missing",
        /// The vendor's tool or library failed.
        ToolFailed = "tool_failed",
        /// A driver or tool did not answer in time.
        Timeout = "timeout",
        /// This user may not open the device.
        PermissionDenied = "permission_denied",
        /// A container, cgroup or administrator withholds the device.
        DeviceWithheld = "device_withheld",
        /// The driver reports a fault.
        DeviceFailed = "device_failed",
        /// The device is asleep, or is being allowed to fall asleep.
        DeviceSuspended = "device_suspended",
        /// A garbled or impossible value was dropped.
        BadReading = "bad_reading",
        /// There is more than this library will list.
        LimitReached = "limit_reached",
        /// A mask hides the device.
        MaskApplied = "mask_applied",
        /// Part of a mask is not what its runtime accepts.
        MaskInvalid = "mask_invalid",
        /// The runtime's choice or order of devices cannot be known without starting it.
        OrderUncertain = "order_uncertain",
        /// MIG keeps the device from this process.
        MigRestricted = "mig_restricted",
        /// The device is not from the vendor asked for.
        VendorMismatch = "vendor_mismatch",
        /// A figure means less, or more, than it seems to.
        Info = "info",
        /// The file that holds the device's lease cannot be used, so it counts as leased.
        LeaseUnusable = "lease_unusable",
        /// The driver or device is slow to start, and its calls keep returning. That is no fault.
        Starting = "starting",
        /// The system refused a thread, so a driver or device could not be asked.
        ResourceExhausted = "resource_exhausted",
        /// The device is slower or less safe than it should be.
        DeviceDegraded = "device_degraded",
        /// The compute runtime cannot start in this environment.
        RuntimeUnusable = "runtime_unusable",
        /// The compute runtime may not start, or not for every program.
        RuntimeDoubtful = "runtime_doubtful",
        /// The compute runtime was asked, and contradicts what was predicted.
        RuntimeDiffers = "runtime_differs",
        /// Another process holds the device, in a mode that lets no second one in.
        DeviceHeld = "device_held",
        /// A program or a Python package cannot use a GPU, or there is no framework.
        BuildUnusable = "build_unusable",
        /// A program or a Python package may not run on a GPU, or not well.
        BuildDoubtful = "build_doubtful",
        /// The driver counts memory for a process that has ended.
        ProcessGone = "process_gone",
        /// The machine has an accelerator of a kind that this release cannot read.
        UnknownDevice = "unknown_device",
        /// A mask is set, but whether it leaves this device cannot be told.
        MaskUnresolved = "mask_unresolved",
        /// A read that could have shown a fault has failed.
        HealthUnknown = "health_unknown",
        /// Activity was asked for, and the device gives none. That is no fault.
        ActivityUnavailable = "activity_unavailable",
        /// What tells who has been given the devices cannot be read, so some grants may be missing.
        GrantsUnknown = "grants_unknown",
        /// A model's files do not tell the size of its weights or of its cache.
        SizeUnknown = "size_unknown",
        /// The device does not compute in a model's number format.
        FormatLacking = "format_lacking",
        /// Not every runtime can split a model over these devices as was counted.
        SplitDoubtful = "split_doubtful",
    }
}

impl NoteKind {
    /// Whether the note follows from the environment or the question, and not from the machine.
    pub(crate) fn is_about_visibility(self) -> bool {
        use NoteKind::*;
        matches!(
            self,
            MaskApplied
                | MaskInvalid
                | MaskUnresolved
                | OrderUncertain
                | MigRestricted
                | VendorMismatch
        )
    }
}

/// What happened, and what to do about it. Match on the kind: the wording may change in any release.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "note")
)]
#[non_exhaustive]
pub struct Note {
    /// What it is about.
    pub kind: NoteKind,
    /// The vendor concerned, if only one is.
    pub vendor: Option<Vendor>,
    /// The device concerned, if only one is.
    pub device: Option<DeviceId>,
    /// What happened.
    pub message: String,
    /// What to do. It may name a setting of [`ProbeBuilder`](crate::ProbeBuilder), such as `wake`.
    #[cfg_attr(feature = "schema", schemars(description = "What to do."))]
    pub fix: Option<String>,
    /// The root cause, where one was found. The message says if it is only likely.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(extend("x-added" = true)))]
    pub cause: Option<Cause>,
    /// How the fix starts, if it names a setting.
    #[serde(skip)]
    pub(crate) setting: Unsaved<Option<Fix>>,
}

impl Note {
    /// Makes a note about the whole machine.
    pub fn new(kind: NoteKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            vendor: None,
            device: None,
            message: message.into(),
            fix: None,
            cause: None,
            setting: Unsaved(None),
        }
    }

    /// Adds what to do.
    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self {
            fix: Some(fix.into()),
            ..self
        }
    }

    pub(crate) fn with_cause(self, cause: Cause) -> Self {
        Self {
            cause: Some(cause),
            ..self
        }
    }

    pub(crate) fn with_setting(self, fix: Fix) -> Self {
        Self {
            setting: Unsaved(Some(fix)),
            ..self.with_fix(fix.for_programs())
        }
    }

    /// Adds a second thing to do.
    pub(crate) fn add_to_fix(&mut self, more: &str) {
        if let Some(fix) = &mut self.fix {
            *fix += &format!("; {more}");
        }
    }

    /// Has a fix that names a setting, such as `wake`, name the flag of the `accelinfo` command instead.
    pub fn name_flags(&mut self) {
        if let (Some(setting), Some(fix)) = (self.setting.0.take(), &mut self.fix) {
            *fix = fix.replacen(&setting.for_programs(), &setting.for_the_command(), 1);
        }
    }

    /// Narrows the note to one vendor.
    pub fn with_vendor(self, vendor: Vendor) -> Self {
        Self {
            vendor: Some(vendor),
            ..self
        }
    }

    /// Narrows the note to one device.
    pub fn with_device(self, device: DeviceId) -> Self {
        Self {
            device: Some(device),
            ..self.with_vendor(device.vendor)
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(id) = self.device
            && !self.message.contains(&id.to_string())
        {
            write!(f, "{id}: ")?;
        }
        f.write_str(&self.message)?;
        if let Some(fix) = &self.fix {
            write!(f, " (fix: {fix})")?;
        }
        Ok(())
    }
}
