//! What a source says of each machine, and the way from a source's thread to the screen.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use accelinfo::Snapshot;

/// A node that lists more is down.
pub const MAX_NODE_DEVICES: usize = 2048;
pub const MAX_NODE_LEASES: usize = 8192;
pub const MAX_NODE_WAITERS: usize = 4096;

/// A machine that is up has a snapshot, one that is down has an error, and one not yet asked has neither.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub address: String,
    pub snapshot: Option<Arc<Snapshot>>,
    pub error: Option<String>,
    pub last_seen: Option<SystemTime>,
    /// The jobs known to wait. Metrics carry their number, and no list for the snapshot.
    pub queue_length: usize,
}

impl Node {
    /// Another machine's figures are checked as ours are, so that one cannot spoil a fleet's totals.
    pub fn remote(address: String, mut snapshot: Snapshot) -> Self {
        for status in &mut snapshot.devices {
            let Some(sample) = &mut status.sample else {
                continue;
            };
            for note in sample.drop_implausible() {
                snapshot.notes.push(note.with_device(status.device.id));
            }
        }
        Self::up(address, snapshot)
    }

    pub fn up(address: String, snapshot: Snapshot) -> Self {
        Self {
            address,
            queue_length: snapshot.waiting.as_ref().map_or(0, Vec::len),
            snapshot: Some(Arc::new(snapshot)),
            error: None,
            last_seen: Some(SystemTime::now()),
        }
    }

    pub fn down(address: String, error: String, last_seen: Option<SystemTime>) -> Self {
        log::debug!("{address} is down: {error}");
        Self {
            address,
            snapshot: None,
            error: Some(error),
            last_seen,
            queue_length: 0,
        }
    }

    /// A node that has yet to be asked.
    pub fn pending(address: String) -> Self {
        Self {
            address,
            ..Self::default()
        }
    }

    pub fn is_up(&self) -> bool {
        self.snapshot.is_some()
    }

    /// A pending node is neither up nor down.
    pub fn is_down(&self) -> bool {
        self.error.is_some()
    }

    pub fn state(&self) -> &'static str {
        if self.is_up() { "up" } else { "down" }
    }
}

/// Every node at one time.
#[derive(Clone, Debug, Default)]
pub struct Fleet {
    pub nodes: Vec<Node>,
    /// What the source says about itself.
    pub warnings: Vec<String>,
}

impl Fleet {
    pub fn of(nodes: Vec<Node>) -> Self {
        Self {
            nodes,
            warnings: Vec::new(),
        }
    }

    /// Those of the nodes that are up.
    pub fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.nodes
            .iter()
            .filter_map(|node| node.snapshot.as_deref())
    }
}

/// What has arrived since the screen last looked. A newer value replaces an older, so it stays small.
#[derive(Default)]
pub struct Inbox(Mutex<News>);

#[derive(Default)]
pub struct News {
    pub fleet: Option<Fleet>,
    /// Newer than the fleet, by address.
    pub nodes: HashMap<String, Node>,
}

impl News {
    pub fn is_empty(&self) -> bool {
        self.fleet.is_none() && self.nodes.is_empty()
    }
}

impl Inbox {
    fn news(&self) -> MutexGuard<'_, News> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn put_fleet(&self, fleet: Fleet) {
        *self.news() = News {
            fleet: Some(fleet),
            nodes: HashMap::new(),
        };
    }

    pub fn put_node(&self, node: Node) {
        self.news().nodes.insert(node.address.clone(), node);
    }

    pub fn take(&self) -> News {
        std::mem::take(&mut self.news())
    }
}
