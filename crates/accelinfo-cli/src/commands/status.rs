//! `accelinfo status`

use std::sync::Arc;

use clap::Args;
use serde::Serialize;

use crate::args::{Machine, View};
use crate::failure::{Answer, Failure, Outcome};
use crate::output::{self, cluster, csv, machine};
use crate::sources::{Cluster, ClusterOptions, Node, local};

#[derive(Args, Default, PartialEq)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    cluster: ClusterOptions,
}

#[derive(Serialize)]
struct ClusterDocument<'a> {
    schema: u32,
    nodes: &'a [Node],
}

pub fn run(Options { view, cluster }: &Options, machine: &Machine) -> Outcome {
    if let Some(cluster) = cluster.open(machine.timeout)? {
        return run_on_cluster(view, &cluster);
    }
    let snapshot = view.filter(local::sample_once(
        &machine.builder().build()?.monitor(),
        machine.wait(),
    ));
    match view {
        View { json: true, .. } => output::print_json(&snapshot),
        View { csv: true, .. } => csv::print_report(&snapshot, csv::Columns::Live),
        _ => output::print_lines(&machine::snapshot_page(&snapshot, output::width())),
    }?;
    Ok(Answer::Yes)
}

fn run_on_cluster(view: &View, cluster: &Cluster) -> Outcome {
    if view.visible && !cluster.knows_masks() {
        return Err(Failure::Input(
            "metrics carry no masks, so --visible cannot go with --prometheus".to_owned(),
        ));
    }
    let mut fleet = cluster.fetch_once()?;
    fleet.warnings.iter().for_each(output::warn);
    for node in &mut fleet.nodes {
        node.snapshot = node
            .snapshot
            .take()
            .map(|snapshot| Arc::new(view.filter(Arc::unwrap_or_clone(snapshot))));
    }
    match view {
        View { json: true, .. } => output::print_json(&ClusterDocument {
            schema: output::SCHEMA,
            nodes: &fleet.nodes,
        }),
        View { csv: true, .. } => csv::print_nodes(&fleet.nodes),
        _ => output::print_lines(&cluster::page(&fleet.nodes, output::width())),
    }?;
    if fleet.nodes.iter().any(Node::is_up) {
        Ok(Answer::Yes)
    } else {
        Err(Failure::Work("no node answered".to_owned()))
    }
}
