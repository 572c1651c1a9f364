//! IOKit and Metal. Only look-ups are here: what the values mean is decided by portable code.

#![allow(unsafe_code)]

use objc2::rc::autoreleasepool;
use objc2_core_foundation::{CFDictionary, CFNumber, CFRetained, CFString, CFType};
use objc2_io_kit::{
    IOObjectRelease, IORegistryEntryCreateCFProperty, IOServiceGetMatchingService,
    IOServiceMatching, io_service_t,
};
use objc2_metal::{MTLCopyAllDevices, MTLDevice};

use super::{Metal, Properties, RegistryEntry};
use crate::system::native::sysctl_number;

/// The null port, which IOKit takes as its default on every version of macOS.
const DEFAULT_PORT: libc::mach_port_t = 0;

struct Service(io_service_t);

impl Service {
    fn property(&self, key: &str) -> Option<CFRetained<CFType>> {
        // SAFETY: the service is held until `self` drops, and the key is a valid string.
        unsafe { IORegistryEntryCreateCFProperty(self.0, Some(&CFString::from_str(key)), None, 0) }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        IOObjectRelease(self.0);
    }
}

impl RegistryEntry for Service {
    fn text(&self, key: &str) -> Option<String> {
        Some(self.property(key)?.downcast_ref::<CFString>()?.to_string())
    }

    fn number(&self, group: Option<&str>, key: &str) -> Option<u64> {
        let value = match group {
            Some(group) => {
                let group = self.property(group)?.downcast::<CFDictionary>().ok()?;
                // SAFETY: a registry dictionary has string keys, and its values are CF objects.
                unsafe { group.cast_unchecked::<CFString, CFType>() }
                    .get(&CFString::from_str(key))?
            }
            None => self.property(key)?,
        };
        value.downcast_ref::<CFNumber>()?.as_i64()?.try_into().ok()
    }
}

pub(super) fn properties() -> Option<Properties> {
    // SAFETY: the class name is a C string.
    let matching = unsafe { IOServiceMatching(c"AGXAccelerator".as_ptr()) }?;
    // SAFETY: the dictionary is the one that IOKit just made for this use.
    let service =
        unsafe { IOServiceGetMatchingService(DEFAULT_PORT, Some(CFRetained::from(&**matching))) };
    (service != 0).then(|| Service(service).properties())
}

pub(super) fn metal() -> Option<Metal> {
    autoreleasepool(|_| {
        let device = MTLCopyAllDevices()
            .to_vec()
            .into_iter()
            .find(|device| device.hasUnifiedMemory())?;
        Some(Metal {
            working_set_bytes: device.recommendedMaxWorkingSetSize(),
            max_buffer_bytes: device.maxBufferLength() as u64,
            own_bytes: device.currentAllocatedSize() as u64,
        })
    })
}

pub(super) fn wired_limit_mib() -> Option<u64> {
    sysctl_number(c"iogpu.wired_limit_mb")
}
