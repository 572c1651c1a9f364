//! What is installed: each source is discovered apart, and their devices are then merged and given ids.

mod machine;
mod roster;
mod source;
mod topology;

pub(crate) use machine::Machine;
pub(crate) use roster::Roster;
pub(crate) use source::{DiscoveredDevice, Discovery, Source};
