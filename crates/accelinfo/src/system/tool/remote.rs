//! A vendor's tool on another machine, which the caller knows how to run.

use std::io;
use std::process;
use std::sync::Arc;

use super::Output;
use super::child::Failure;

type Runner = dyn Fn(&[&str]) -> io::Result<process::Output> + Send + Sync;

#[derive(Clone)]
pub(crate) struct RemoteTool {
    pub name: String,
    pub runner: Arc<Runner>,
}

impl RemoteTool {
    pub(super) fn run(&self, arguments: &[&str]) -> Result<Output, Failure> {
        match (self.runner)(arguments) {
            Ok(output) => Ok(Output {
                status: output.status,
                stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
                stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            }),
            Err(cause) if cause.kind() == io::ErrorKind::TimedOut => Err(Failure::Late),
            Err(cause) => Err(Failure::Io(cause)),
        }
    }
}
