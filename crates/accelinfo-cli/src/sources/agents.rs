//! Agents polled directly. Each has its own task, so a slow one delays no other.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use accelinfo::Snapshot;
use tokio::time::{Instant, Interval, MissedTickBehavior};

use super::client::Client;
use super::endpoint::Endpoint;
use super::node::{Inbox, Node};
use super::received::{self, MAX_SNAPSHOT_BYTES};
use super::token::Token;
use crate::failure::Failure;

/// Hosts are asked in batches: one wake-up serves many, and few answers are in memory at once.
const BATCH: usize = 32;

pub struct Agents {
    client: Arc<Client>,
    endpoints: Vec<Endpoint>,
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

    pub async fn ask_all(&self) -> Vec<Node> {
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
        nodes
    }

    pub async fn poll_all(self, interval: Duration, inbox: Arc<Inbox>) {
        // The batches take turns, and all have had their first within a second.
        let batches = self.endpoints.len().div_ceil(BATCH).max(1);
        let spacing = interval.min(Duration::from_secs(1)) / batches as u32;
        let start = Instant::now();
        for (position, endpoint) in self.endpoints.into_iter().enumerate() {
            let first_tick = start + spacing * (position / BATCH) as u32;
            let mut ticks = tokio::time::interval_at(first_tick, interval);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
            let client = Arc::clone(&self.client);
            tokio::spawn(poll(client, endpoint, ticks, Arc::clone(&inbox)));
        }
        // The tasks run only as long as this does.
        std::future::pending().await
    }
}

async fn poll(client: Arc<Client>, endpoint: Endpoint, mut ticks: Interval, inbox: Arc<Inbox>) {
    let mut last_seen = None;
    loop {
        ticks.tick().await;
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
    received::snapshot(&reply.body)
}
