//! Agents polled directly. Each has its own task, so a slow one delays no other.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use accelinfo::Snapshot;
use tokio::time::{Instant, MissedTickBehavior};

use super::client::Client;
use super::hosts::Endpoint;
use super::{Fleet, Inbox, Node};

const MAX_SNAPSHOT_BYTES: usize = 4 << 20;
const MAX_SNAPSHOT_DEVICES: usize = 2048;

async fn snapshot(client: &Client, endpoint: &Endpoint) -> Result<Snapshot, String> {
    let reply = client
        .get_json(&endpoint.url("/v1/snapshot"), MAX_SNAPSHOT_BYTES)
        .await?;
    if !reply.status.is_success() {
        return Err(format!("HTTP {}", reply.status));
    }
    parse(&reply.body)
}

fn parse(body: &[u8]) -> Result<Snapshot, String> {
    let not_a_snapshot = |cause: &dyn std::fmt::Display| {
        format!(
            "it sent JSON that is not a snapshot: {:.200}",
            cause.to_string()
        )
    };
    // Checking the whole text once is quicker than checking each string.
    let text = str::from_utf8(body).map_err(|cause| not_a_snapshot(&cause))?;
    let snapshot: Snapshot = serde_json::from_str(text).map_err(|cause| not_a_snapshot(&cause))?;
    if snapshot.devices.len() > MAX_SNAPSHOT_DEVICES {
        return Err(format!("it lists more than {MAX_SNAPSHOT_DEVICES} devices"));
    }
    Ok(snapshot)
}

async fn ask(client: &Client, endpoint: &Endpoint, last_seen: Option<SystemTime>) -> Node {
    match snapshot(client, endpoint).await {
        Ok(snapshot) => Node::remote(endpoint.to_string(), snapshot),
        Err(reason) => Node::down(endpoint.to_string(), reason, last_seen),
    }
}

pub async fn fetch_once(client: &Client, endpoints: &[Endpoint]) -> Fleet {
    let start = |endpoint: &Endpoint| {
        let (client, endpoint) = (client.clone(), endpoint.clone());
        tokio::spawn(async move { ask(&client, &endpoint, None).await })
    };
    let mut fleet = Fleet::default();
    for (task, endpoint) in endpoints
        .iter()
        .map(start)
        .collect::<Vec<_>>()
        .into_iter()
        .zip(endpoints)
    {
        fleet.nodes.push(
            task.await
                .unwrap_or_else(|cause| Node::down(endpoint.to_string(), cause.to_string(), None)),
        );
    }
    fleet
}

pub async fn keep_polling(
    client: Client,
    endpoints: Vec<Endpoint>,
    interval: Duration,
    inbox: Arc<Inbox>,
) {
    /// Hosts are asked in batches: one wake-up serves many, and few answers are in memory at once.
    const BATCH: usize = 32;
    let nodes = endpoints
        .iter()
        .map(|endpoint| Node {
            address: endpoint.to_string(),
            ..Node::default()
        })
        .collect();
    inbox.put_fleet(Fleet {
        nodes,
        warnings: Vec::new(),
    });
    let (client, start) = (Arc::new(client), Instant::now());
    let spacing =
        interval.min(Duration::from_secs(1)) / endpoints.len().div_ceil(BATCH).max(1) as u32;
    for (position, endpoint) in endpoints.into_iter().enumerate() {
        let (client, inbox) = (Arc::clone(&client), Arc::clone(&inbox));
        tokio::spawn(async move {
            let mut ticks =
                tokio::time::interval_at(start + spacing * (position / BATCH) as u32, interval);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
            let mut last_seen = None;
            loop {
                ticks.tick().await;
                let node = ask(&client, &endpoint, last_seen).await;
                last_seen = node.last_seen;
                inbox.put_node(node);
            }
        });
    }
    std::future::pending().await
}
