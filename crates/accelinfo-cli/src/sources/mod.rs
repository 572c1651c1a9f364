//! Where snapshots come from: this machine, agents, or a Prometheus server.

mod agents;
mod client;
mod cluster;
mod hosts;
pub mod local;
mod node;
mod prometheus;
mod token;

pub use cluster::{Cluster, ClusterOptions};
pub use hosts::MAX_HOSTS;
pub use node::{Fleet, Inbox, News, Node};
pub use token::Token;

use crate::failure::Failure;

/// Runs network code on this thread. One is enough for thousands of connections.
pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T, Failure> {
    allow_many_descriptors();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Failure::cannot("start the network runtime"))?;
    let outcome = runtime.block_on(work);
    // Dropping it would wait for name look-ups that have timed out.
    runtime.shutdown_background();
    Ok(outcome)
}

/// The usual soft limit of 1024 is less than a large fleet needs.
fn allow_many_descriptors() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.unwrap_or(u64::MAX).min(4 * MAX_HOSTS as u64);
        if limit.current.is_some_and(|current| current < wanted) {
            let _ = setrlimit(
                Resource::Nofile,
                Rlimit {
                    current: Some(wanted),
                    ..limit
                },
            );
        }
    }
}
