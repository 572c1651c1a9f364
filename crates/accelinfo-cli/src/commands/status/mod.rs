//! `accelinfo status`

use std::sync::Arc;

use accelinfo::Snapshot;
use clap::Args;
use serde::Serialize;

use crate::args::{Machine, View};
use crate::failure::{Answer, Failure, Outcome};
use crate::output::{self, cluster, csv, machine};
use crate::sources::{ClusterOptions, Node};

#[derive(Args, Default, PartialEq)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    cluster: ClusterOptions,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
pub(super) struct ClusterDocument<'a> {
    #[cfg_attr(feature = "schema", schemars(extend("const" = output::SCHEMA)))]
    schema: u32,
    nodes: Vec<NodeDocument<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
struct NodeDocument<'a> {
    address: &'a str,
    #[cfg_attr(feature = "schema", schemars(extend("examples" = ["up", "down"])))]
    state: &'a str,
    error: Option<&'a str>,
    #[cfg_attr(feature = "schema", schemars(schema_with = "status_or_null"))]
    snapshot: Option<&'a Snapshot>,
}

impl<'a> NodeDocument<'a> {
    fn of(node: &'a Node) -> Self {
        Self {
            address: &node.address,
            state: node.state(),
            error: node.error.as_deref(),
            snapshot: node.snapshot.as_deref(),
        }
    }
}

/// A snapshot is a document of its own, and is described once.
#[cfg(feature = "schema")]
fn status_or_null(_generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"anyOf": [{"$ref": "#/$defs/status"}, {"type": "null"}]})
}

pub fn run(options: &Options, machine: &Machine) -> Outcome {
    let view = &options.view;
    let source = options.cluster.open(machine, machine.builder())?;
    if view.visible && !source.knows_masks() {
        return Err(Failure::Input(
            "metrics carry no masks, so --visible cannot go with --prometheus".to_owned(),
        ));
    }

    let mut fleet = source.read()?;
    for warning in &fleet.warnings {
        output::warn(warning);
    }
    for node in &mut fleet.nodes {
        if let Some(snapshot) = node.snapshot.take() {
            let filtered = view.filter(Arc::unwrap_or_clone(snapshot));
            node.snapshot = Some(Arc::new(filtered));
        }
    }

    if source.is_cluster() {
        print_cluster(view, &fleet.nodes)?;
    } else if let Some(node) = fleet.nodes.first()
        && let Some(snapshot) = &node.snapshot
    {
        print_machine(view, snapshot)?;
    }
    if fleet.nodes.iter().any(Node::is_up) {
        Ok(Answer::Yes)
    } else {
        Err(Failure::Work("no node answered".to_owned()))
    }
}

fn print_machine(view: &View, snapshot: &Snapshot) -> Result<(), Failure> {
    if view.json {
        output::print_json(snapshot)
    } else if view.csv {
        csv::print_report(snapshot, csv::Columns::Live)
    } else {
        output::print_lines(&machine::snapshot_page(snapshot, output::width()))
    }
}

fn print_cluster(view: &View, nodes: &[Node]) -> Result<(), Failure> {
    if view.json {
        output::print_json(&ClusterDocument {
            schema: output::SCHEMA,
            nodes: nodes.iter().map(NodeDocument::of).collect(),
        })
    } else if view.csv {
        csv::print_nodes(nodes)
    } else {
        output::print_lines(&cluster::page(nodes, output::width()))
    }
}
