//! This machine, sampled so that a hung driver costs only its own device.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use accelinfo::{Monitor, NoteKind, Report, Snapshot, State, Survey};

use super::node::{Fleet, Inbox, Node};
use super::source::Source;
use crate::args::Machine;
use crate::failure::Failure;
use crate::flag_hints;

/// The longest wait for a first snapshot, so that a page or a screen is soon there.
pub const FIRST_WAIT: Duration = Duration::from_millis(900);

/// However short the interval, a healthy driver is given this long.
const SHORTEST_WAIT: Duration = Duration::from_millis(250);

/// How often static facts are fetched again: while something is missing, and to notice new MIG instances.
const UNSETTLED_REDISCOVERY: Duration = Duration::from_secs(3);
const SETTLED_REDISCOVERY: Duration = Duration::from_secs(60);

/// Takes a snapshot within `wait`, and a second only if some device needs one for a rate.
pub fn sample_once(monitor: &Monitor, wait: Duration) -> Snapshot {
    with_flags(monitor.snapshot_with_rates(wait))
}

pub fn survey_once(monitor: &Monitor, wait: Duration) -> Survey {
    with_flags(monitor.survey_within(wait))
}

fn with_flags<D>(mut report: Report<D>) -> Report<D> {
    flag_hints::name_flags(&mut report.notes);
    report
}

/// Gives `publish` a snapshot every `interval`, from a thread that lasts as long as the process.
pub fn keep_sampling(
    monitor: Monitor,
    interval: Duration,
    timeout: Duration,
    mut publish: impl FnMut(Snapshot) + Send + 'static,
) -> Result<(), Failure> {
    let sampler = move || {
        let (mut is_first, mut discovered) = (true, Instant::now());
        loop {
            let started = Instant::now();
            let snapshot = monitor.snapshot_within(
                if is_first {
                    FIRST_WAIT
                } else {
                    interval.max(SHORTEST_WAIT)
                }
                .min(timeout),
            );
            let settled = is_settled(&snapshot);
            publish(with_flags(snapshot));
            if discovered.elapsed()
                >= if settled {
                    SETTLED_REDISCOVERY
                } else {
                    UNSETTLED_REDISCOVERY
                }
            {
                monitor.rediscover();
                discovered = Instant::now();
            }
            // A driver that was only slow to start must not be missing for a whole long interval.
            let pause = if is_first && !settled {
                interval.min(UNSETTLED_REDISCOVERY)
            } else {
                interval
            };
            is_first = false;
            thread::sleep(pause.saturating_sub(started.elapsed()));
        }
    };
    thread::Builder::new()
        .name("sampler".to_owned())
        .spawn(sampler)
        .map(drop)
        .map_err(Failure::cannot("start the sampler"))
}

/// Whether nothing suggests a driver that has yet to load, or a device that may come back.
fn is_settled(snapshot: &Snapshot) -> bool {
    !snapshot.devices.is_empty()
        && snapshot.devices.iter().all(|status| {
            matches!(status.state, State::Active | State::Suspended) || !status.device.accessible
        })
        && !snapshot
            .notes
            .iter()
            .any(|note| note.kind == NoteKind::DriverMissing || note.is_driver_fault())
}

/// This machine, as one node with no address.
pub struct Local {
    monitor: Monitor,
    timeout: Duration,
    wait: Duration,
}

impl Local {
    pub fn new(machine: &Machine) -> Result<Self, Failure> {
        Ok(Self {
            monitor: machine.builder().build()?.monitor(),
            timeout: machine.timeout,
            wait: machine.wait(),
        })
    }
}

impl Source for Local {
    fn is_cluster(&self) -> bool {
        false
    }

    fn knows_masks(&self) -> bool {
        true
    }

    fn default_interval(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn read(&self) -> Result<Fleet, Failure> {
        let snapshot = sample_once(&self.monitor, self.wait);
        Ok(Fleet::of(vec![Node::up(String::new(), snapshot)]))
    }

    fn keep_reading(self: Box<Self>, interval: Duration, inbox: Arc<Inbox>) -> Result<(), Failure> {
        keep_sampling(self.monitor, interval, self.timeout, move |snapshot| {
            inbox.put_node(Node::up(String::new(), snapshot));
        })
    }
}
