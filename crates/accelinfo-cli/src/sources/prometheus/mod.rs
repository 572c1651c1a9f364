//! A fleet read back from Prometheus, in three queries whatever its size.

mod api;
mod assemble;

use std::time::{Duration, UNIX_EPOCH};

use super::client::Client;
use super::hosts::Endpoint;
use super::{Fleet, Inbox, Node};
use api::Vector;

const USUAL_PORT: u16 = 9090;

/// Enough for 5,000 nodes of eight devices.
const MAX_ANSWER_BYTES: usize = 256 << 20;

/// Every series of ours, less the many that only say that nothing is throttled.
const SERIES: &str = r#"{__name__=~"accelinfo_.+",__name__!="accelinfo_throttled"} or label_replace(accelinfo_throttled == 1, "active", "1", "", "")"#;

/// Targets whose scrape fails, and that were agents within a day or are in a job of nothing but agents.
const DOWN: &str = concat!(
    "(up == 0 and on(job, instance) last_over_time(accelinfo_build_info[1d]))",
    " or (up == 0 and on(job) (count by(job) (accelinfo_build_info) == sum by(job) (up)))",
    r#" or up{job=~".*accelinfo.*"} == 0"#,
);

/// When each agent that is now silent last answered, within the past hour.
const LAST_SEEN: &str =
    "max_over_time(timestamp(accelinfo_build_info)[1h:30s]) and on(job, instance) up == 0";

pub fn endpoint(text: &str) -> Result<Endpoint, String> {
    // With a scheme it is a URL, and means what it would in a browser.
    Endpoint::parse(text, if text.contains("://") { 80 } else { USUAL_PORT })
}

async fn ask(
    client: &Client,
    server: &Endpoint,
    query: &str,
) -> Result<super::client::Reply, String> {
    let query: String = form_urlencoded::byte_serialize(query.as_bytes()).collect();
    client
        .get_json(
            &server.url(&format!("/api/v1/query?query={query}")),
            MAX_ANSWER_BYTES,
        )
        .await
}

pub async fn fetch_once(client: &Client, server: &Endpoint) -> Result<Fleet, String> {
    fetch(client, server)
        .await
        .map_err(|reason| format!("Prometheus at {server}: {reason}"))
}

async fn fetch(client: &Client, server: &Endpoint) -> Result<Fleet, String> {
    let (series, down, last_seen) = tokio::try_join!(
        ask(client, server, SERIES),
        ask(client, server, DOWN),
        ask(client, server, LAST_SEEN)
    )?;
    let [series, down, last_seen] =
        [&series, &down, &last_seen].map(|reply| Vector::parse(reply.status.as_u16(), &reply.body));
    let (series, down, last_seen) = (series?, down?, last_seen?);

    let mut nodes = assemble::nodes(&series.samples);
    for instance in down
        .samples
        .iter()
        .filter(|sample| sample.value == Some(0.0))
        .filter_map(|sample| sample.label("instance"))
    {
        nodes.entry(instance.to_owned()).or_insert_with(|| {
            Node::down(
                instance.to_owned(),
                "Prometheus cannot scrape it".to_owned(),
                None,
            )
        });
    }
    for sample in &last_seen.samples {
        if let Some(node) = sample
            .label("instance")
            .and_then(|instance| nodes.get_mut(instance))
            .filter(|node| !node.is_up())
        {
            node.last_seen = sample.value.and_then(|seconds| {
                UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?)
            });
        }
    }
    let mut warnings: Vec<String> = [series, down, last_seen]
        .into_iter()
        .flat_map(|vector| vector.warnings)
        .map(|warning| format!("Prometheus warns: {warning}"))
        .collect();
    warnings.dedup();
    warnings.extend(nodes.is_empty().then(|| {
        format!("Prometheus at {server} has no accelinfo metrics; does it scrape the agents?")
    }));
    Ok(Fleet {
        nodes: nodes.into_values().collect(),
        warnings,
    })
}

pub async fn keep_polling(client: &Client, server: &Endpoint, interval: Duration, inbox: &Inbox) {
    let mut known: Vec<Node> = Vec::new();
    loop {
        // Old figures must not pass for new, so a server that fails takes its nodes down with it.
        let fleet = fetch_once(client, server)
            .await
            .unwrap_or_else(|reason| Fleet {
                nodes: known.clone(),
                warnings: vec![reason],
            });
        known = fleet
            .nodes
            .iter()
            .map(|node| {
                Node::down(
                    node.address.clone(),
                    "Prometheus does not answer".to_owned(),
                    node.last_seen,
                )
            })
            .collect();
        inbox.put_fleet(fleet);
        tokio::time::sleep(interval).await;
    }
}
