//! The copies of NVML that this process has loaded.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use log::debug;

use super::ffi::{Api, Attach, Session};
use super::status::Status;
use crate::system::{PerProcess, lock};

pub(super) struct Library {
    path: PathBuf,
    pub api: &'static Api,
    lasting: Mutex<Option<Arc<Session>>>,
}

impl Library {
    /// Loads a path once a process. A forked child starts a list of its own, and so initialises again.
    pub fn load(path: &Path) -> Result<Arc<Self>, String> {
        type Loaded = Mutex<Vec<Arc<Library>>>;
        static LOADED: LazyLock<PerProcess<Loaded>> =
            LazyLock::new(|| PerProcess::new(Loaded::default()));
        let loaded = LOADED.get(Loaded::default);
        if let Some(library) = lock(loaded).iter().find(|library| library.path == path) {
            return Ok(Arc::clone(library));
        }
        let library = Arc::new(Self {
            path: path.to_owned(),
            api: Api::load(path).inspect_err(|cause| debug!("cannot load NVML: {cause}"))?,
            lasting: Mutex::default(),
        });
        lock(loaded).push(Arc::clone(&library));
        Ok(library)
    }

    /// The session that is never shut down: cycling NVML leaks descriptors and has faulted drivers.
    pub fn lasting_session(&self) -> Result<Arc<Session>, Status> {
        if let Some(session) = lock(&self.lasting).clone() {
            return Ok(session);
        }
        let session = Session::open(self.api, Attach::Lazily)?;
        Ok(Arc::clone(
            lock(&self.lasting).get_or_insert_with(|| Arc::clone(&session)),
        ))
    }
}
