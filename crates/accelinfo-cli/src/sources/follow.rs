//! The whole fleet, again and again, from a source whose nodes each answer in their own time.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::node::{Fleet, Inbox};

const POLL: Duration = Duration::from_millis(10);
const LONGEST_OFFSET: Duration = Duration::from_millis(250);

pub trait Follower {
    /// The first call waits until every node is up or down. Later ones wait for no slow node.
    fn latest(&mut self) -> Fleet;
}

pub struct Listener {
    inbox: Arc<Inbox>,
    interval: Duration,
    fleet: Option<Fleet>,
}

impl Listener {
    pub fn new(inbox: Arc<Inbox>, interval: Duration) -> Self {
        Self {
            inbox,
            interval,
            fleet: None,
        }
    }

    fn take_news(&mut self) {
        let mut news = self.inbox.take();
        if news.fleet.is_some() {
            self.fleet = news.fleet;
        }
        for node in self.fleet.iter_mut().flat_map(|fleet| &mut fleet.nodes) {
            if let Some(newer) = news.nodes.remove(&node.address) {
                *node = newer;
            }
        }
    }

    fn has_heard_of_all(&self) -> bool {
        let Some(fleet) = &self.fleet else {
            return false;
        };
        fleet
            .nodes
            .iter()
            .all(|node| node.is_up() || node.is_down())
    }
}

impl Follower for Listener {
    fn latest(&mut self) -> Fleet {
        if !self.has_heard_of_all() {
            while !self.has_heard_of_all() {
                thread::sleep(POLL);
                self.take_news();
            }
            // Ticks that fell just as the answers come would see some twice, and others never.
            thread::sleep(LONGEST_OFFSET.min(self.interval / 2));
        }
        self.take_news();
        self.fleet.clone().unwrap_or_default()
    }
}
