//! DXGI's list of adapters, and DXCore's word on which are integrated. Neither creates a device.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;
use std::sync::LazyLock;

use libloading::os::windows::{LOAD_LIBRARY_SEARCH_SYSTEM32, Library};
use log::debug;
use windows::Win32::Foundation::LUID;
use windows::Win32::Graphics::DXCore::{IDXCoreAdapter, IDXCoreAdapterFactory, IsIntegrated};
use windows::Win32::Graphics::Dxgi::{
    CreateDXGIFactory1, DXGI_ADAPTER_FLAG_SOFTWARE, DXGI_ERROR_NOT_FOUND, IDXGIFactory1,
};
use windows::core::{GUID, HRESULT, Interface};

use super::{Adapter, Luid, setup};
use crate::platforms::common::found::MAX_DEVICES;
use crate::system::native::from_wide;
use crate::text::with_causes;

pub(super) fn adapters() -> Result<Vec<Adapter>, String> {
    // SAFETY: the call takes no pointer of ours.
    let factory: IDXGIFactory1 = unsafe { CreateDXGIFactory1() }
        .inspect_err(|cause| debug!("CreateDXGIFactory1 failed: {cause}"))
        .map_err(|cause| cause.to_string())?;
    let dxcore = dxcore_factory();
    let mut adapters = Vec::new();
    for index in 0..=MAX_DEVICES as u32 {
        // SAFETY: the factory is live. Past the last adapter the call fails.
        let adapter = match unsafe { factory.EnumAdapters1(index) } {
            Ok(adapter) => adapter,
            Err(cause) if cause.code() == DXGI_ERROR_NOT_FOUND => break,
            Err(cause) => {
                debug!("EnumAdapters1 failed for adapter {index}: {cause}");
                break;
            }
        };
        // SAFETY: the adapter is live.
        let facts = match unsafe { adapter.GetDesc1() } {
            Ok(facts) => facts,
            Err(cause) => {
                debug!("GetDesc1 failed for adapter {index}: {cause}");
                continue;
            }
        };
        let luid = facts.AdapterLuid;
        adapters.push(Adapter {
            index,
            luid: Luid::of(luid.HighPart as u32, luid.LowPart),
            name: from_wide(&facts.Description),
            vendor_id: facts.VendorId,
            device_id: facts.DeviceId,
            dedicated_bytes: facts.DedicatedVideoMemory as u64,
            shared_bytes: facts.SharedSystemMemory as u64,
            is_software: facts.Flags & DXGI_ADAPTER_FLAG_SOFTWARE.0 as u32 != 0,
            is_integrated: dxcore
                .as_ref()
                .and_then(|dxcore| is_integrated(dxcore, luid)),
            ..Adapter::default()
        });
    }
    setup::add_places(&mut adapters);
    Ok(adapters)
}

/// An older Windows lacks the library, so it is not linked.
fn dxcore_factory() -> Option<IDXCoreAdapterFactory> {
    type Create = unsafe extern "system" fn(*const GUID, *mut *mut c_void) -> HRESULT;
    static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
        // SAFETY: it is Windows's own, from Windows's own folder.
        unsafe { Library::load_with_flags("dxcore.dll", LOAD_LIBRARY_SEARCH_SYSTEM32) }
            .inspect_err(|cause| debug!("cannot load dxcore.dll: {}", with_causes(cause)))
            .ok()
    });
    let mut factory = ptr::null_mut();
    // SAFETY: the type is that of dxcore.h. On success `factory` is a reference that we own.
    unsafe {
        let create = LIBRARY
            .as_ref()?
            .get::<Create>(b"DXCoreCreateAdapterFactory")
            .inspect_err(|cause| debug!("dxcore.dll lacks DXCoreCreateAdapterFactory: {cause}"))
            .ok()?;
        let status = create(&IDXCoreAdapterFactory::IID, &mut factory);
        if status.is_err() {
            debug!("DXCoreCreateAdapterFactory failed with {status}");
        }
        (status.is_ok() && !factory.is_null()).then(|| IDXCoreAdapterFactory::from_raw(factory))
    }
}

fn is_integrated(factory: &IDXCoreAdapterFactory, luid: LUID) -> Option<bool> {
    let mut flag = 0u8;
    // SAFETY: both pointers are to live locals, and this property is one byte.
    unsafe {
        let adapter: IDXCoreAdapter = factory
            .GetAdapterByLuid(&luid)
            .inspect_err(|cause| debug!("DXCore's GetAdapterByLuid failed: {cause}"))
            .ok()?;
        adapter
            .GetProperty(IsIntegrated, 1, (&raw mut flag).cast())
            .inspect_err(|cause| debug!("DXCore's GetProperty failed for IsIntegrated: {cause}"))
            .ok()?;
    }
    Some(flag != 0)
}
