//! The hosts that the user lists. Agents and SSH hosts may be mixed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::agents::Agents;
use super::hosts::Host;
use super::node::{Fleet, Inbox, Node};
use super::runtime::{block_on, poll_in_background};
use super::source::Source;
use super::ssh::SshHosts;
use super::token::Token;
use crate::failure::Failure;

pub struct Listed {
    /// In the user's order.
    addresses: Vec<String>,
    agents: Agents,
    ssh: SshHosts,
}

impl Listed {
    pub fn new(hosts: Vec<Host>, token: Option<Token>, timeout: Duration) -> Result<Self, Failure> {
        let addresses = hosts.iter().map(Host::to_string).collect();
        let mut endpoints = Vec::new();
        let mut logins = Vec::new();
        for host in hosts {
            match host {
                Host::Agent(endpoint) => endpoints.push(endpoint),
                Host::Ssh(login) => logins.push(login),
            }
        }
        Ok(Self {
            addresses,
            agents: Agents::new(endpoints, token, timeout)?,
            ssh: SshHosts::new(logins, timeout)?,
        })
    }
}

impl Source for Listed {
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
        let visits = self.ssh.visit_all()?;
        let mut nodes = block_on(self.agents.ask_all())?;
        nodes.extend(visits);
        let places: HashMap<&String, usize> = self.addresses.iter().zip(0..).collect();
        nodes.sort_by_key(|node| places.get(&node.address).copied());
        Ok(Fleet::of(nodes))
    }

    fn keep_reading(self: Box<Self>, interval: Duration, inbox: Arc<Inbox>) -> Result<(), Failure> {
        let pending = self.addresses.into_iter().map(Node::pending);
        inbox.put_fleet(Fleet::of(pending.collect()));
        self.ssh.watch_all(interval, &inbox)?;
        poll_in_background(self.agents.poll_all(interval, Arc::clone(&inbox)), inbox)
    }
}
