//! Environment variables: the process's own, or a set passed in.

use std::collections::BTreeMap;

#[derive(Clone, Debug)]
pub(crate) enum Env {
    /// Read anew each time, as a launcher may change a mask between surveys.
    Process,
    Given(BTreeMap<String, String>),
    /// Variables set on top of another environment.
    Overlaid(BTreeMap<String, String>, Box<Env>),
}

impl Env {
    pub fn get(&self, name: &str) -> Option<String> {
        match self {
            Self::Process => {
                std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
            }
            Self::Given(variables) => variables.get(name).cloned(),
            Self::Overlaid(variables, below) => {
                variables.get(name).cloned().or_else(|| below.get(name))
            }
        }
    }

    pub fn with(&self, variables: &BTreeMap<String, String>) -> Self {
        Self::Overlaid(variables.clone(), Box::new(self.clone()))
    }
}
