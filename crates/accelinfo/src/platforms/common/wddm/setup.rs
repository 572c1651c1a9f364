//! An adapter's PCI address and driver version, from Windows's list of display devices.

#![allow(unsafe_code)]

use log::debug;
use windows::Win32::Devices::DeviceAndDriverInstallation::{
    DIGCF_PRESENT, GUID_DEVCLASS_DISPLAY, HDEVINFO, SP_DEVINFO_DATA, SetupDiDestroyDeviceInfoList,
    SetupDiEnumDeviceInfo, SetupDiGetClassDevsW, SetupDiGetDevicePropertyW,
};
use windows::Win32::Devices::Properties::{
    DEVPKEY_Device_Address, DEVPKEY_Device_BusNumber, DEVPKEY_Device_DriverVersion, DEVPROPTYPE,
};
use windows::Win32::Foundation::DEVPROPKEY;
use windows::core::{GUID, w};

use super::{Adapter, Luid};
use crate::model::PciAddress;
use crate::system::native::from_wide;

/// Windows 10 and later have it, but no header does.
const GPU_LUID: DEVPROPKEY = DEVPROPKEY {
    fmtid: GUID::from_u128(0x60b193cb_5276_4d0f_96fc_f173abad3ec6),
    pid: 2,
};

struct DisplayDevice {
    list: HDEVINFO,
    data: SP_DEVINFO_DATA,
}

pub(super) fn add_places(adapters: &mut [Adapter]) {
    // SAFETY: the class and the bus's name are constants.
    let listed = unsafe {
        SetupDiGetClassDevsW(Some(&GUID_DEVCLASS_DISPLAY), w!("PCI"), None, DIGCF_PRESENT)
    };
    let Ok(list) = listed.inspect_err(|cause| debug!("SetupDiGetClassDevsW failed: {cause}"))
    else {
        return;
    };
    for entry in (0..).map_while(|index| DisplayDevice::at(list, index)) {
        let luid = entry.luid();
        if let Some(adapter) = adapters
            .iter_mut()
            .find(|adapter| Some(adapter.luid) == luid)
        {
            adapter.address = entry.address();
            adapter.driver_version = entry.text(&DEVPKEY_Device_DriverVersion);
        }
    }
    // SAFETY: the list is not used again.
    let _ = unsafe { SetupDiDestroyDeviceInfoList(list) };
}

impl DisplayDevice {
    fn at(list: HDEVINFO, index: u32) -> Option<Self> {
        let mut data = SP_DEVINFO_DATA {
            cbSize: size_of::<SP_DEVINFO_DATA>() as u32,
            ..Default::default()
        };
        // SAFETY: the list is live, and `data` has its size set.
        unsafe { SetupDiEnumDeviceInfo(list, index, &mut data) }.ok()?;
        Some(Self { list, data })
    }

    /// A property of at most `N` bytes.
    fn property<const N: usize>(&self, key: &DEVPROPKEY) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        let mut kind = DEVPROPTYPE::default();
        // SAFETY: the list is live, and the buffer's length goes with it.
        unsafe {
            SetupDiGetDevicePropertyW(
                self.list,
                &self.data,
                key,
                &mut kind,
                Some(&mut bytes),
                None,
                0,
            )
        }
        .inspect_err(|cause| {
            debug!(
                "SetupDiGetDevicePropertyW failed for {:?} {}: {cause}",
                key.fmtid, key.pid
            )
        })
        .ok()?;
        Some(bytes)
    }

    fn luid(&self) -> Option<Luid> {
        Some(Luid(u64::from_le_bytes(self.property(&GPU_LUID)?)))
    }

    /// The segment is above the bus's byte, and the device above the function's half.
    fn address(&self) -> Option<PciAddress> {
        let bus = u32::from_le_bytes(self.property(&DEVPKEY_Device_BusNumber)?);
        let slot = u32::from_le_bytes(self.property(&DEVPKEY_Device_Address)?);
        Some(PciAddress {
            domain: bus >> 8,
            bus: bus as u8,
            device: (slot >> 16).try_into().ok()?,
            function: (slot & 0xffff).try_into().ok()?,
        })
    }

    fn text(&self, key: &DEVPROPKEY) -> Option<String> {
        let bytes: [u8; 128] = self.property(key)?;
        let (pairs, _) = bytes.as_chunks();
        let units: Vec<u16> = pairs.iter().copied().map(u16::from_le_bytes).collect();
        Some(from_wide(&units))
    }
}
