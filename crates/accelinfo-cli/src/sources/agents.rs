//! Agents polled directly. Each has its own task, so a slow one delays no other.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use accelinfo::Snapshot;
use tokio::time::{Instant, Interval, MissedTickBehavior};

use super::client::Client;
use super::endpoint::Endpoint;
use super::node::{Fleet, Inbox, MAX_NODE_DEVICES, MAX_NODE_LEASES, MAX_NODE_WAITERS, Node};
use super::runtime::{block_on, poll_in_background};
use super::shape::Shape;
use super::source::Source;
use super::token::Token;
use crate::failure::Failure;

const MAX_SNAPSHOT_BYTES: usize = 4 << 20;

/// An entry as short as `0,` takes 32 bytes or more once parsed. An agent's own are about 20 bytes.
const BYTES_PER_ENTRY: usize = 12;
const FREE_ENTRIES: usize = 1024;

/// Each finding becomes a note and its lines, whenever a screen is drawn.
const MAX_FINDINGS: usize = 8192;

/// Hosts are asked in batches: one wake-up serves many, and few answers are in memory at once.
const BATCH: usize = 32;

pub struct Agents {
    client: Arc<Client>,
    endpoints: Vec<Endpoint>,
}

impl Source for Agents {
    fn is_cluster(&self) -> bool {
        true
    }

    fn knows_masks(&self) -> bool {
        true
    }

    fn default_interval(&self) -> Duration {
        Duration::from_secs(2)
    }

    fn read(&self) -> Result<Fleet, Failure> {
        block_on(self.ask_all())
    }

    fn keep_reading(self: Box<Self>, interval: Duration, inbox: Arc<Inbox>) -> Result<(), Failure> {
        poll_in_background(self.poll_all(interval, Arc::clone(&inbox)), inbox)
    }
}

impl Agents {
    pub fn new(
        endpoints: Vec<Endpoint>,
        token: Option<Token>,
        timeout: Duration,
    ) -> Result<Self, Failure> {
        let client = Arc::new(Client::new(&endpoints, token.as_ref(), timeout)?);
        Ok(Self { client, endpoints })
    }

    async fn ask_all(&self) -> Fleet {
        let mut tasks = Vec::new();
        for endpoint in self.endpoints.clone() {
            let client = Arc::clone(&self.client);
            tasks.push(tokio::spawn(
                async move { ask(&client, &endpoint, None).await },
            ));
        }
        let mut nodes = Vec::new();
        for (task, endpoint) in tasks.into_iter().zip(&self.endpoints) {
            nodes.push(match task.await {
                Ok(node) => node,
                Err(cause) => Node::down(endpoint.to_string(), cause.to_string(), None),
            });
        }
        Fleet::of(nodes)
    }

    async fn poll_all(self, interval: Duration, inbox: Arc<Inbox>) {
        let addresses = self.endpoints.iter().map(Endpoint::to_string);
        inbox.put_fleet(Fleet::of(addresses.map(Node::pending).collect()));

        // The batches take turns, and all have had their first within a second.
        let batches = self.endpoints.len().div_ceil(BATCH).max(1);
        let spacing = interval.min(Duration::from_secs(1)) / batches as u32;
        let start = Instant::now();
        for (position, endpoint) in self.endpoints.into_iter().enumerate() {
            let first_turn = start + spacing * (position / BATCH) as u32;
            let mut turns = tokio::time::interval_at(first_turn, interval);
            turns.set_missed_tick_behavior(MissedTickBehavior::Skip);
            let client = Arc::clone(&self.client);
            tokio::spawn(poll(client, endpoint, turns, Arc::clone(&inbox)));
        }
        // The tasks run only as long as this does.
        std::future::pending().await
    }
}

async fn poll(client: Arc<Client>, endpoint: Endpoint, mut turns: Interval, inbox: Arc<Inbox>) {
    let mut last_seen = None;
    loop {
        turns.tick().await;
        let node = ask(&client, &endpoint, last_seen).await;
        last_seen = node.last_seen;
        inbox.put_node(node);
    }
}

async fn ask(client: &Client, endpoint: &Endpoint, last_seen: Option<SystemTime>) -> Node {
    match fetch_snapshot(client, endpoint).await {
        Ok(snapshot) => Node::remote(endpoint.to_string(), snapshot),
        Err(reason) => Node::down(endpoint.to_string(), reason, last_seen),
    }
}

async fn fetch_snapshot(client: &Client, endpoint: &Endpoint) -> Result<Snapshot, String> {
    let url = endpoint.url("/v1/snapshot");
    let reply = client.get_json(&url, MAX_SNAPSHOT_BYTES).await?;
    if !reply.status.is_success() {
        return Err(format!("HTTP {}", reply.status));
    }
    let most_entries = FREE_ENTRIES + reply.body.len() / BYTES_PER_ENTRY;
    if Shape::of(&reply.body).entries > most_entries {
        return Err(not_a_snapshot(format!(
            "it has more than {most_entries} values, the limit for its size"
        )));
    }
    // Checking the whole text once is quicker than checking each string.
    let text = str::from_utf8(&reply.body).map_err(not_a_snapshot)?;
    let snapshot: Snapshot = serde_json::from_str(text).map_err(not_a_snapshot)?;
    if snapshot.devices.len() > MAX_NODE_DEVICES {
        return Err(format!("it lists more than {MAX_NODE_DEVICES} devices"));
    }
    if findings_in(&snapshot) > MAX_FINDINGS {
        return Err(format!("it lists more than {MAX_FINDINGS} findings"));
    }
    if leases_in(&snapshot) > MAX_NODE_LEASES {
        return Err(format!("it lists more than {MAX_NODE_LEASES} leases"));
    }
    if snapshot.waiting.as_ref().map_or(0, Vec::len) > MAX_NODE_WAITERS {
        return Err(format!(
            "it lists more than {MAX_NODE_WAITERS} waiting jobs"
        ));
    }
    Ok(snapshot)
}

fn leases_in(snapshot: &Snapshot) -> usize {
    let lists = snapshot.devices.iter().flat_map(|status| &status.leases);
    lists.map(Vec::len).sum()
}

fn findings_in(snapshot: &Snapshot) -> usize {
    let healths = snapshot.devices.iter().flat_map(|status| &status.health);
    healths.map(|health| health.findings.len()).sum()
}

fn not_a_snapshot(cause: impl ToString) -> String {
    let cause = cause.to_string();
    format!("it sent JSON that is not a snapshot: {cause:.200}")
}
