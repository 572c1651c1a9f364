//! Environment variables: the process's own, or a set passed in.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;

type Lookup = Arc<dyn Fn(&str) -> Option<OsString> + Send + Sync>;

#[derive(Clone)]
pub(crate) enum Env {
    /// Read anew each time, as a launcher may change a mask between surveys.
    Process,
    Given(BTreeMap<String, String>),
    Asked(Lookup),
    /// Variables set on top of another environment.
    Overlaid(BTreeMap<String, String>, Box<Env>),
}

impl Env {
    pub fn get(&self, name: &str) -> Option<String> {
        Some(self.get_os(name)?.to_string_lossy().into_owned())
    }

    /// For a path, which need not be text.
    pub fn get_os(&self, name: &str) -> Option<OsString> {
        match self {
            Self::Process => std::env::var_os(name),
            Self::Given(variables) => variables.get(name).map(OsString::from),
            Self::Asked(lookup) => lookup(name),
            Self::Overlaid(variables, below) => match variables.get(name) {
                Some(value) => Some(value.into()),
                None => below.get_os(name),
            },
        }
    }

    pub fn with(&self, variables: &BTreeMap<String, String>) -> Self {
        Self::Overlaid(variables.clone(), Box::new(self.clone()))
    }
}
