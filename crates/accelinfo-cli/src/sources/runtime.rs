//! The runtime that network code runs on.

use std::sync::Arc;
use std::thread;

use super::descriptors;
use super::node::{Fleet, Inbox};
use crate::failure::Failure;

/// Runs network code on this thread. One is enough for thousands of connections.
pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T, Failure> {
    descriptors::raise_limit();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Failure::cannot("start the network runtime"))?;
    let outcome = runtime.block_on(work);
    // Dropping it would wait for name look-ups that have timed out.
    runtime.shutdown_background();
    Ok(outcome)
}

/// Runs `polling` on a thread of its own. If that thread gets no runtime, `inbox` is told why.
pub fn poll_in_background(
    polling: impl Future<Output = ()> + Send + 'static,
    inbox: Arc<Inbox>,
) -> Result<(), Failure> {
    let poller = move || {
        if let Err(failure) = block_on(polling) {
            inbox.put_fleet(Fleet {
                nodes: Vec::new(),
                warnings: vec![failure.to_string()],
            });
        }
    };
    thread::Builder::new()
        .name("poller".to_owned())
        .spawn(poller)
        .map_err(Failure::cannot("start polling"))?;
    Ok(())
}
