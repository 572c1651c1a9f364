//! The names of each runtime's library and functions. HIP copies CUDA's signatures.

use std::env;

use accelinfo::{Backend, Vendor};

pub struct Api {
    pub backend: Backend,
    pub vendor: Vendor,
    /// What to load, in the order to try.
    pub files: fn() -> Vec<String>,
    pub init: &'static str,
    pub count: &'static str,
    pub device: &'static str,
    pub name: &'static str,
    pub pci_address: &'static str,
    /// The newest first.
    pub uuid: &'static [&'static str],
    pub spell_uuid: fn([u8; 16]) -> Option<String>,
}

pub const APIS: &[Api] = &[
    Api {
        backend: Backend::Cuda,
        vendor: Vendor::Nvidia,
        files: cuda_files,
        init: "cuInit",
        count: "cuDeviceGetCount",
        device: "cuDeviceGet",
        name: "cuDeviceGetName",
        pci_address: "cuDeviceGetPCIBusId",
        // For a MIG instance, the older one gives its board's.
        uuid: &["cuDeviceGetUuid_v2", "cuDeviceGetUuid"],
        spell_uuid: cuda_uuid,
    },
    Api {
        backend: Backend::Rocm,
        vendor: Vendor::Amd,
        files: hip_files,
        init: "hipInit",
        count: "hipGetDeviceCount",
        device: "hipDeviceGet",
        name: "hipDeviceGetName",
        pci_address: "hipDeviceGetPCIBusId",
        uuid: &["hipDeviceGetUuid"],
        spell_uuid: hip_uuid,
    },
];

fn cuda_files() -> Vec<String> {
    let name = if cfg!(windows) {
        "nvcuda.dll"
    } else {
        "libcuda.so.1"
    };
    vec![name.to_owned()]
}

fn hip_files() -> Vec<String> {
    if cfg!(windows) {
        return ["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"]
            .map(String::from)
            .into();
    }
    let mut files = vec!["libamdhip64.so".to_owned()];
    for major in [7, 6, 5] {
        files.push(format!("libamdhip64.so.{major}"));
    }
    // Programs that were built with ROCm look in its folder by themselves.
    let home = match env::var("ROCM_PATH") {
        Ok(path) if !path.is_empty() => path,
        _ => "/opt/rocm".to_owned(),
    };
    files.push(format!("{home}/lib/libamdhip64.so"));
    files
}

fn cuda_uuid(bytes: [u8; 16]) -> Option<String> {
    if bytes == [0; 16] {
        return None;
    }
    let mut text = String::new();
    for (place, byte) in bytes.iter().enumerate() {
        if matches!(place, 4 | 6 | 8 | 10) {
            text.push('-');
        }
        text += &format!("{byte:02x}");
    }
    Some(text)
}

/// HIP's bytes are already text: the 16 digits that follow `GPU-`, or `XX` for a card without any.
fn hip_uuid(bytes: [u8; 16]) -> Option<String> {
    if !bytes.iter().all(u8::is_ascii_hexdigit) {
        return None;
    }
    String::from_utf8(bytes.to_vec()).ok()
}
