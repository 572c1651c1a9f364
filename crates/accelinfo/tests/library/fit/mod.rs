//! Whether a model fits. `.ci/fit_oracles.py` holds each family against llama.cpp and transformers.

// Its files are large, and Windows would give each hole its room on the disk.
#[cfg(unix)]
mod devices;
mod files;
mod sizes;

use std::path::{Path, PathBuf};

use accelinfo::{Error, Fit, FitRequest, Probe};
use serde_json::Value;
use tempfile::TempDir;
use testkit::models::{self, GgufType};

use crate::support::*;

/// A folder for models, Hugging Face's cache and the leases.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn gguf(&self, name: &str, keys: &Value, tensors: &[(&str, u64, GgufType)]) -> PathBuf {
        models::write(self.path(name), models::gguf_header(keys, tensors))
    }

    fn safetensors(&self, name: &str, tensors: &[(&str, &str, &[u64])]) -> PathBuf {
        models::write(self.path(name), models::safetensors_header(tensors))
    }

    fn text(&self, name: &str, text: impl ToString) -> PathBuf {
        models::write_text(self.path(name), text)
    }

    fn probe(&self, rig: impl ToString, env: &[(&str, &str)]) -> Probe {
        let root = self.0.path().to_str().unwrap();
        simulated(
            rig,
            &[&[("HF_HOME", root), ("ACCELINFO_LEASE_DIR", root)], env].concat(),
        )
    }

    fn ask(&self, model: impl AsRef<Path>, request: FitRequest) -> Result<Fit, Error> {
        self.probe("dgx-h100", &[]).fit(model, &request)
    }

    #[track_caller]
    fn fit(&self, model: impl AsRef<Path>) -> Fit {
        self.ask(model, FitRequest::new()).unwrap()
    }

    #[track_caller]
    fn refuses(&self, model: impl AsRef<Path>, cause: &str) {
        assert_has(self.ask(model, FitRequest::new()).unwrap_err(), cause);
    }
}

fn notes_of(fit: &Fit) -> String {
    fit.notes.iter().map(|note| format!("{note}\n")).collect()
}
