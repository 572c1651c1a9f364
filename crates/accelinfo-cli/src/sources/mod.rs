//! Where snapshots come from: this machine, agents, or a Prometheus server.
//!
//! Each is a [`Source`], and [`ClusterOptions::open`] chooses among them.

mod agents;
mod client;
mod descriptors;
mod endpoint;
mod hosts;
pub mod local;
mod node;
mod options;
mod prometheus;
mod runtime;
mod shape;
mod source;
mod token;
mod wait;

pub use hosts::MAX_HOSTS;
pub use node::{Fleet, Inbox, MAX_NODE_DEVICES, MAX_NODE_LEASES, MAX_NODE_WAITERS, News, Node};
pub use options::ClusterOptions;
pub use runtime::block_on;
pub use token::Token;
pub use wait::{Progress, Wait};
