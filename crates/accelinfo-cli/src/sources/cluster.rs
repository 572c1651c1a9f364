//! The flags that name a cluster, and the source that they open.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use clap::Args;

use super::client::Client;
use super::hosts::{Endpoint, HostList};
use super::{Fleet, Inbox, Token, agents, block_on, prometheus};
use crate::failure::Failure;

const MAX_HOSTFILE_BYTES: u64 = 4 << 20;

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterOptions {
    /// Read these agents: a,b:9777 or node[01-16]
    #[arg(long, value_name = "LIST")]
    hosts: Vec<String>,
    /// Read the agents in FILE, one a line
    #[arg(long, value_name = "FILE")]
    hostfile: Option<PathBuf>,
    /// Read the agents' metrics from a Prometheus server
    #[arg(long, value_name = "URL", conflicts_with_all = ["hosts", "hostfile"], value_parser = prometheus::endpoint)]
    prometheus: Option<Endpoint>,
    /// Send the bearer token in FILE
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

pub struct Cluster {
    client: Client,
    origin: Origin,
}

enum Origin {
    Agents(Vec<Endpoint>),
    Prometheus(Endpoint),
}

impl ClusterOptions {
    /// `None` if no cluster is named.
    pub fn open(&self, timeout: Duration) -> Result<Option<Cluster>, Failure> {
        let origin = match &self.prometheus {
            Some(server) => Origin::Prometheus(server.clone()),
            None if self.hostfile.is_some() || !self.hosts.is_empty() => {
                Origin::Agents(self.endpoints().map_err(Failure::Input)?)
            }
            None if self.token_file.is_some() => {
                return Err(Failure::Input(
                    "--token-file needs --hosts, --hostfile or --prometheus".to_owned(),
                ));
            }
            None => return Ok(None),
        };
        let secure = match &origin {
            Origin::Agents(endpoints) => endpoints.iter().any(|endpoint| endpoint.secure),
            Origin::Prometheus(server) => server.secure,
        };
        let token = self.token_file.as_deref().map(Token::read).transpose()?;
        Ok(Some(Cluster {
            client: Client::new(secure, token.as_ref(), timeout)?,
            origin,
        }))
    }

    fn endpoints(&self) -> Result<Vec<Endpoint>, String> {
        let mut list = HostList::default();
        self.hosts
            .iter()
            .try_for_each(|hosts| list.add_list(hosts))
            .map_err(|problem| format!("--hosts {problem}"))?;
        if let Some(path) = &self.hostfile {
            let text = accelinfo::read_user_file(path, MAX_HOSTFILE_BYTES)
                .map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
            list.add_file(&text)
                .map_err(|problem| format!("{}, {problem}", path.display()))?;
        }
        Some(list.into_endpoints())
            .filter(|endpoints| !endpoints.is_empty())
            .ok_or_else(|| "the list of hosts is empty".to_owned())
    }
}

impl Cluster {
    pub fn knows_masks(&self) -> bool {
        matches!(self.origin, Origin::Agents(_))
    }

    pub fn fetch_once(&self) -> Result<Fleet, Failure> {
        match &self.origin {
            Origin::Agents(endpoints) => block_on(agents::fetch_once(&self.client, endpoints)),
            Origin::Prometheus(server) => {
                block_on(prometheus::fetch_once(&self.client, server))?.map_err(Failure::Work)
            }
        }
    }

    /// Fills `inbox` from a thread that lasts as long as the process.
    pub fn keep_polling(
        self,
        interval: Option<Duration>,
        inbox: Arc<Inbox>,
    ) -> Result<(), Failure> {
        let every = move |seconds| interval.unwrap_or(Duration::from_secs(seconds));
        let poller = move || {
            let outcome = match self.origin {
                Origin::Agents(endpoints) => block_on(agents::keep_polling(
                    self.client,
                    endpoints,
                    every(2),
                    Arc::clone(&inbox),
                )),
                Origin::Prometheus(server) => block_on(prometheus::keep_polling(
                    &self.client,
                    &server,
                    every(5),
                    &inbox,
                )),
            };
            inbox.put_fleet(Fleet {
                nodes: Vec::new(),
                warnings: outcome
                    .err()
                    .map(|failure| failure.to_string())
                    .into_iter()
                    .collect(),
            });
        };
        thread::Builder::new()
            .name("poller".to_owned())
            .spawn(poller)
            .map(drop)
            .map_err(Failure::cannot("start polling"))
    }
}
