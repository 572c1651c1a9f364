//! NVML, loaded at run time.

mod describe;
mod ffi;
mod laptop;
mod library;
mod sensor;
mod status;

use std::path::PathBuf;
use std::sync::Arc;

use super::facts::{self, Listing};
use crate::model::{Note, NoteKind, PciAddress};
use crate::platforms::common::found::MAX_DEVICES;
use crate::system::{Contact, Pass};
use describe::Context;
use ffi::{Attach, Locator, Session};
use library::Library;

/// Lists the GPUs, or returns `None` if NVML is not allowed or not installed.
///
/// Where GPUs sleep, `only_awake` names those that may be touched, and NVML is not kept open.
pub(super) fn list(
    pass: &Pass,
    only_awake: Option<&Vec<PciAddress>>,
) -> Option<Result<Listing, Note>> {
    if pass.contact < Contact::Libraries {
        return None;
    }
    let library = match &pass.nvml {
        Some(path) => Library::load(path).map_err(|cause| {
            Note::new(NoteKind::ToolFailed, format!("cannot load NVML: {cause}"))
                .with_fix("name a working libnvidia-ml.so.1")
        }),
        None if pass.live => Ok(usual_paths(pass)
            .iter()
            .find_map(|path| Library::load(path).ok())?),
        None => return None,
    };
    Some(library.and_then(|library| {
        list_from(pass, library, only_awake).map_err(status::Status::start_up_note)
    }))
}

fn list_from(
    pass: &Pass,
    library: Arc<Library>,
    only_awake: Option<&Vec<PciAddress>>,
) -> Result<Listing, status::Status> {
    let (session, locators): (_, Vec<_>) = match only_awake {
        Some(awake) => (
            Session::open(library.api, Attach::OnDemand)?,
            awake.iter().copied().map(Locator::Address).collect(),
        ),
        None => {
            let session = library.lasting_session()?;
            let count = session.device_count()?.min(MAX_DEVICES as u32 + 1);
            (session, (0..count).map(Locator::Index).collect())
        }
    };
    let driver_version = session.driver_version().ok();
    let cuda_version = session
        .cuda_version()
        .ok()
        .filter(|&version| version > 0)
        .map(|version| format!("{}.{}", version / 1000, version % 1000 / 10));
    let process_format = sensor::ProcessFormat::of(
        facts::pid_space(&pass.files, driver_version.as_deref()),
        driver_version.as_deref(),
    );
    let gpus = describe::all(
        pass,
        &Context {
            library,
            session,
            process_format,
        },
        &locators,
    );
    Ok(Listing {
        driver_version,
        cuda_version,
        gpus,
        ..Listing::default()
    })
}

fn usual_paths(pass: &Pass) -> Vec<PathBuf> {
    if cfg!(windows) {
        // Full paths only: a bare name would also be sought in the working directory.
        return windows_folders(pass)
            .map(|folder| folder.join("nvml.dll"))
            .collect();
    }
    ["libnvidia-ml.so.1", "/usr/lib/wsl/lib/libnvidia-ml.so.1"]
        .map(PathBuf::from)
        .into()
}

/// Where the Windows driver puts both its library and its tool.
pub(super) fn windows_folders(pass: &Pass) -> impl Iterator<Item = PathBuf> {
    let places = [
        ("SystemRoot", r"C:\Windows", "System32"),
        (
            "ProgramW6432",
            r"C:\Program Files",
            r"NVIDIA Corporation\NVSMI",
        ),
    ];
    places
        .into_iter()
        .filter(|_| cfg!(windows))
        .map(|(variable, usual, below)| {
            PathBuf::from(pass.env.get(variable).as_deref().unwrap_or(usual)).join(below)
        })
}
