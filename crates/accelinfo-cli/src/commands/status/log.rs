//! `status --interval`: a reading after each interval, flushed as it is printed.

use std::num::NonZeroU64;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use accelinfo::Snapshot;

use super::{document, filter};
use crate::args::View;
use crate::failure::Failure;
use crate::output::text::{Line, Tone};
use crate::output::{self, Reader, cluster, csv, machine, time};
use crate::sources::{Fleet, Node, Source};

struct Printer<'a> {
    view: &'a View,
    is_cluster: bool,
    readings: u64,
    /// What the last reading had for stderr. Each is said once for as long as it lasts.
    warnings: Vec<String>,
}

/// Returns whether any node ever answered.
pub fn write(
    source: Box<dyn Source>,
    view: &View,
    interval: Duration,
    samples: Option<NonZeroU64>,
) -> Result<bool, Failure> {
    let mut printer = Printer {
        view,
        is_cluster: source.is_cluster(),
        readings: 0,
        warnings: Vec::new(),
    };
    let mut follower = source.follow(interval)?;
    let mut fleet = follower.latest();
    let start = Instant::now();
    let mut any_answered = false;
    loop {
        any_answered |= fleet.nodes.iter().any(Node::is_up);
        filter(&mut fleet, view);
        let reader = printer.print(&fleet)?;
        if reader == Reader::Gone || NonZeroU64::new(printer.readings) == samples {
            return Ok(any_answered);
        }
        thread::sleep(time_to_next_tick(start.elapsed(), interval));
        fleet = follower.latest();
    }
}

/// Ticks are counted from the start, so that they do not drift. One that was missed is not made up.
fn time_to_next_tick(elapsed: Duration, interval: Duration) -> Duration {
    let into_this_tick = elapsed.as_nanos() % interval.as_nanos();
    interval - Duration::from_nanos(into_this_tick as u64)
}

impl Printer<'_> {
    fn print(&mut self, fleet: &Fleet) -> Result<Reader, Failure> {
        self.readings += 1;
        let mut warnings = fleet.warnings.clone();
        let reader = match fleet.snapshots().next() {
            Some(snapshot) if !self.is_cluster => {
                if self.view.csv {
                    warnings.extend(snapshot.notes.iter().map(ToString::to_string));
                }
                self.print_machine(snapshot)?
            }
            _ => self.print_cluster(&fleet.nodes)?,
        };
        for warning in &warnings {
            if !self.warnings.contains(warning) {
                output::warn(warning);
            }
        }
        self.warnings = warnings;
        Ok(reader)
    }

    fn print_machine(&self, snapshot: &Snapshot) -> Result<Reader, Failure> {
        let taken = snapshot.timestamp.unwrap_or_else(SystemTime::now);
        if self.view.json {
            print_json(document::machine_line(snapshot))
        } else if self.view.csv {
            let table = csv::Table::of_snapshot(snapshot, &time::in_milliseconds(taken));
            table.print(self.readings == 1)
        } else {
            print_page(taken, machine::snapshot_page(snapshot, output::width()))
        }
    }

    fn print_cluster(&self, nodes: &[Node]) -> Result<Reader, Failure> {
        let now = SystemTime::now();
        if self.view.json {
            print_json(document::cluster_line(nodes, now))
        } else if self.view.csv {
            csv::Table::of_nodes(nodes, time::in_milliseconds).print(self.readings == 1)
        } else {
            print_page(now, cluster::page(nodes, output::width()))
        }
    }
}

fn print_json(line: serde_json::Result<String>) -> Result<Reader, Failure> {
    output::print_part(line.map_err(Failure::cannot("write JSON"))?.as_bytes())
}

fn print_page(taken: SystemTime, mut page: Vec<Line>) -> Result<Reader, Failure> {
    page.insert(0, Line::toned(time::in_milliseconds(taken), Tone::Dim));
    page.push(Line::default());
    output::print_part_lines(&page)
}
