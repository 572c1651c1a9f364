//! What the view knows, and what the user has chosen.

use std::cmp::{Ordering, Reverse};
use std::collections::HashMap;

use accelinfo::{DeviceStatus, Snapshot};

use super::history::History;
use crate::output::cluster::Member;
use crate::output::processes::{self, Row};
use crate::sources::{News, Node};

#[derive(Default)]
pub struct App {
    pub is_cluster: bool,
    pub members: Vec<Member>,
    pub warnings: Vec<String>,
    places: HashMap<String, usize>,
    histories: HashMap<String, History>,
    pub screen: Screen,
    pub nodes: List<NodeOrder>,
    /// By address, so that it stays on its node while the list is sorted anew. `None` is the first row.
    pub selected_node: Option<String>,
    pub selected_device: usize,
    pub processes: List<ProcessOrder>,
    /// The first line shown of the pane.
    pub scroll: usize,
    pub pane: Pane,
    pub typing: bool,
    pub help: bool,
    pub done: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Screen {
    #[default]
    Machine,
    Cluster,
}

/// What is under a machine's devices.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pane {
    #[default]
    Processes,
    Detail,
    Notes,
}

/// How a table is sorted and filtered.
#[derive(Default)]
pub struct List<Order> {
    pub order: Order,
    pub reversed: bool,
    pub filter: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum NodeOrder {
    #[default]
    Listed,
    Idle,
    Load,
    Memory,
    Temperature,
    Trouble,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ProcessOrder {
    #[default]
    Device,
    Memory,
    Load,
    User,
    Pid,
}

impl NodeOrder {
    pub fn next(self) -> Self {
        [
            Self::Idle,
            Self::Load,
            Self::Memory,
            Self::Temperature,
            Self::Trouble,
            Self::Listed,
        ][self as usize]
    }
}

impl ProcessOrder {
    pub fn next(self) -> Self {
        [
            Self::Memory,
            Self::Load,
            Self::User,
            Self::Pid,
            Self::Device,
        ][self as usize]
    }
}

impl<Order> List<Order> {
    /// Keeps the items in which each word of the filter is found, sorted by `compare`.
    fn arrange<T>(
        &self,
        mut items: Vec<T>,
        text_of: impl Fn(&T) -> String,
        compare: impl Fn(&T, &T) -> Ordering,
    ) -> Vec<T> {
        let filter = self.filter.to_lowercase();
        if !filter.is_empty() {
            items.retain(|item| {
                let text = text_of(item).to_lowercase();
                filter.split_whitespace().all(|word| text.contains(word))
            });
        }
        items.sort_by(compare);
        if self.reversed {
            items.reverse();
        }
        items
    }
}

/// Highest first, and unknown last.
fn descending(a: Option<f64>, b: Option<f64>) -> Ordering {
    b.unwrap_or(f64::MIN).total_cmp(&a.unwrap_or(f64::MIN))
}

impl App {
    pub fn for_one_machine() -> Self {
        Self::default()
    }

    pub fn for_cluster() -> Self {
        Self {
            is_cluster: true,
            screen: Screen::Cluster,
            ..Self::default()
        }
    }

    /// Returns whether there was anything new.
    pub fn receive(&mut self, news: News) -> bool {
        let any = news.fleet.is_some() || !news.nodes.is_empty();
        if let Some(fleet) = news.fleet {
            (self.members, self.places, self.warnings) =
                (Vec::new(), HashMap::new(), fleet.warnings);
            fleet.nodes.into_iter().for_each(|node| self.update(node));
            self.histories
                .retain(|address, _| self.places.contains_key(address));
        }
        news.nodes.into_values().for_each(|node| self.update(node));
        any
    }

    fn update(&mut self, node: Node) {
        if let Some(snapshot) = &node.snapshot {
            self.histories
                .entry(node.address.clone())
                .or_default()
                .record(snapshot);
        }
        match self.places.get(&node.address) {
            Some(&place) => self.members[place] = node.into(),
            None => {
                self.places.insert(node.address.clone(), self.members.len());
                self.members.push(node.into());
            }
        }
    }

    /// The rows of the node list.
    pub fn listed_nodes(&self) -> Vec<&Member> {
        let text_of = |member: &&Member| {
            let host = member
                .node
                .snapshot
                .as_ref()
                .and_then(|snapshot| snapshot.host.name.as_ref());
            let names = [&member.node.address]
                .into_iter()
                .chain(host)
                .chain(member.summary.models.keys())
                .chain(member.summary.users.keys());
            names
                .map(String::as_str)
                .chain([member.node.state()])
                .collect::<Vec<_>>()
                .join(" ")
        };
        let key = |Member { node, summary }: &Member| match self.nodes.order {
            NodeOrder::Listed => None,
            NodeOrder::Idle => node.is_up().then_some(summary.idle as f64),
            NodeOrder::Load => summary.load_percent(),
            NodeOrder::Memory => summary.memory.map(|fill| fill.used_bytes as f64),
            NodeOrder::Temperature => summary.hottest_celsius,
            NodeOrder::Trouble => Some(if node.is_up() {
                summary.unwell as f64
            } else {
                f64::MAX
            }),
        };
        self.nodes
            .arrange(self.members.iter().collect(), text_of, |a, b| {
                descending(key(a), key(b))
            })
    }

    pub fn selected_row(&self, listed: &[&Member]) -> usize {
        listed
            .iter()
            .position(|member| Some(&member.node.address) == self.selected_node.as_ref())
            .unwrap_or(0)
    }

    /// The node that the one-machine view shows.
    pub fn open_node(&self) -> Option<&Node> {
        let place = if self.is_cluster {
            *self.places.get(self.selected_node.as_ref()?)?
        } else {
            0
        };
        self.members.get(place).map(|member| &member.node)
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.open_node()?.snapshot.as_deref()
    }

    pub fn history(&self) -> Option<&History> {
        self.histories.get(&self.open_node()?.address)
    }

    pub fn device_row(&self) -> usize {
        self.selected_device.min(
            self.snapshot()
                .map_or(0, |snapshot| snapshot.devices.len().saturating_sub(1)),
        )
    }

    pub fn device(&self) -> Option<&DeviceStatus> {
        self.snapshot()?.devices.get(self.device_row())
    }

    pub fn listed_processes(&self) -> Vec<Row<'_>> {
        let text_of = |Row { device, process }: &Row| {
            let names = [
                process.user.clone(),
                process.command.clone(),
                processes::origin(process),
            ];
            format!(
                "{device} {} {}",
                process.pid,
                names.map(Option::unwrap_or_default).join(" ")
            )
        };
        let compare = |a: &Row, b: &Row| match self.processes.order {
            ProcessOrder::Device => Ordering::Equal,
            ProcessOrder::Memory => {
                Reverse(a.process.memory_bytes).cmp(&Reverse(b.process.memory_bytes))
            }
            ProcessOrder::Load => {
                descending(a.process.utilization_percent, b.process.utilization_percent)
            }
            ProcessOrder::User => a.process.user.cmp(&b.process.user),
            ProcessOrder::Pid => a.process.pid.cmp(&b.process.pid),
        };
        self.processes.arrange(
            self.snapshot().map(processes::rows).unwrap_or_default(),
            text_of,
            compare,
        )
    }
}
