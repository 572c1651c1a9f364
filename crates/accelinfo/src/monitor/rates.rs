//! Turns two readings' counters into load and power.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::platforms::{Counter, Reading};

/// The counters of the last reading.
pub(super) struct Baseline {
    pub taken: Instant,
    energy_joules: Option<f64>,
    device: Vec<Counter>,
    processes: BTreeMap<u32, Vec<Counter>>,
}

/// Fills in the rates and moves the baseline on. Returns whether the device's own need a second reading.
pub(super) fn derive(reading: &mut Reading, baseline: &mut Option<Baseline>, now: Instant) -> bool {
    let energy_joules = reading
        .sample
        .energy_joules
        .filter(|_| reading.power_from_energy);
    let pending = baseline.is_none() && (energy_joules.is_some() || !reading.load.is_empty());
    if let Some(before) = baseline.as_ref().filter(|before| now > before.taken) {
        let interval = now - before.taken;
        let sample = &mut reading.sample;
        // A counter that fell was reset, and says nothing of this interval.
        let joules = energy_joules
            .zip(before.energy_joules)
            .map(|(after, before)| after - before)
            .filter(|&joules| joules >= 0.0);
        sample.power_watts = sample
            .power_watts
            .or(joules.map(|joules| joules / interval.as_secs_f64()));
        let all_known = reading
            .load
            .iter()
            .all(|counter| share(&before.device, counter, interval).is_some());
        sample.utilization_percent =
            sample
                .utilization_percent
                .or(busiest_engine(&before.device, &reading.load, interval).filter(|_| all_known));
        for holder in reading.holders.iter_mut().flatten() {
            let load = before
                .processes
                .get(&holder.process.pid)
                .and_then(|before| busiest_engine(before, &holder.load, interval));
            holder.process.utilization_percent = holder.process.utilization_percent.or(load);
        }
    }
    let holders = reading
        .holders
        .iter_mut()
        .flatten()
        .filter(|holder| !holder.load.is_empty());
    let processes = holders
        .map(|holder| (holder.process.pid, std::mem::take(&mut holder.load)))
        .collect();
    *baseline = Some(Baseline {
        taken: now,
        energy_joules,
        device: std::mem::take(&mut reading.load),
        processes,
    });
    pending
}

/// The part of its engine that one counter kept busy.
fn share(before: &[Counter], after: &Counter, interval: Duration) -> Option<f64> {
    let before = before
        .iter()
        .find(|before| before.source == after.source && before.engine == after.engine)?;
    let busy = after.busy.checked_sub(before.busy)? as f64;
    let elapsed = match after.elapsed {
        Some(elapsed) => elapsed.checked_sub(before.elapsed?)? as f64,
        None => interval.as_nanos() as f64,
    };
    (elapsed > 0.0).then(|| busy / elapsed / f64::from(after.capacity.max(1)))
}

fn busiest_engine(before: &[Counter], after: &[Counter], interval: Duration) -> Option<f64> {
    let mut engines: BTreeMap<&str, f64> = BTreeMap::new();
    for counter in after {
        if let Some(share) = share(before, counter, interval) {
            *engines.entry(&counter.engine).or_default() += share;
        }
    }
    // The counter and the clock are not read at the same instant, so a full engine can seem a little over.
    engines
        .into_values()
        .reduce(f64::max)
        .map(|share| (100.0 * share).min(100.0))
}
