//! 200 mixed launches, of which some are killed at any moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

const LAUNCHES: usize = 200;

/// These race each other. All of one burst have started, queued or been refused before the next.
const BURST: usize = 5;

const GPU_GIB: u64 = 79;

#[derive(Debug)]
struct Plan {
    count: usize,
    share_gib: Option<u64>,
    waits: bool,
    milliseconds: u64,
    /// Some earlier launch is killed before this one.
    victim: Option<prop::sample::Index>,
}

fn plans() -> Vec<Plan> {
    let count = prop::sample::select(&[1, 1, 1, 2, 2, 3][..]);
    let share = prop::option::weighted(0.75, 15..50u64);
    let victim = prop::option::weighted(0.3, any::<prop::sample::Index>());
    let plan = (count, share, prop::bool::weighted(0.8), 0..900u64, victim).prop_map(
        |(count, share_gib, waits, milliseconds, victim)| Plan {
            count,
            share_gib,
            waits,
            milliseconds,
            victim,
        },
    );
    let all = prop::collection::vec(plan, LAUNCHES);
    all.new_tree(&mut TestRunner::new(testkit::seeded(1)))
        .unwrap()
        .current()
}

/// The job logs its start with its lease's record, and its end. So does a kill, before it happens.
fn launch(lab: &Lab, number: usize, plan: &Plan, log: &str) -> Background {
    let mut options = format!("--count {}", plan.count);
    if let Some(gib) = plan.share_gib {
        options += &format!(" --share --memory {gib}G");
    }
    if plan.waits {
        options += " --wait";
    }
    let script = format!(
        "record=$(< $ACCELINFO_LEASE_DIR/accelinfo-$ACCELINFO_LEASE.lease)
         echo start {number} $CUDA_VISIBLE_DEVICES $record >> {log}; echo in the queue no more >&2
         sleep 0.{:03}; echo end {number} >> {log}",
        plan.milliseconds
    );
    lab.launch(&options, &script)
}

#[test]
#[ignore = "takes long"]
fn no_device_is_given_twice_no_share_overdrawn_and_no_waiter_overtaken() {
    let (lab, plans) = (Lab::new(3), plans());
    let log_path = lab.machine.path("/log");
    let mut log = File::options()
        .create(true)
        .append(true)
        .open(&log_path)
        .unwrap();
    let mut jobs: Vec<Background> = Vec::new();
    let mut killed = BTreeSet::new();
    for burst in plans.chunks(BURST) {
        for plan in burst {
            if let Some(victim) = plan.victim
                && !jobs.is_empty()
            {
                let number = jobs.len() - 1 - victim.index(jobs.len().min(4 * BURST));
                log.write_all(format!("end {number}\n").as_bytes()).unwrap();
                jobs[number].child.kill().unwrap();
                killed.insert(number);
            }
            jobs.push(launch(&lab, jobs.len(), plan, text(&log_path)));
        }
        for job in jobs.iter_mut().rev().take(BURST) {
            // One that is refused or killed says no such thing, and ends.
            let _ = job.wait_for("in the queue");
        }
    }
    for (number, job) in jobs.iter_mut().enumerate() {
        let status = eventually("every job has ended", || job.child.try_wait().unwrap());
        assert!(
            status.success() || killed.contains(&number) || !plans[number].waits,
            "{}",
            job.said
        );
    }

    let granted = check_overlaps(&fs::read_to_string(&log_path).unwrap(), &plans);
    assert!(granted.len() > LAUNCHES / 2, "only {} ran", granted.len());
    for (&earlier, earlier_time) in &granted {
        let next_burst = (earlier / BURST + 1) * BURST;
        for (later, later_time) in granted.range(next_burst..) {
            assert!(later_time > earlier_time, "{later} overtook {earlier}");
        }
    }
}

/// Returns when each job that ran got its devices.
fn check_overlaps(log: &str, plans: &[Plan]) -> BTreeMap<usize, u64> {
    let mut granted = BTreeMap::new();
    let mut running: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
    let mut ended = BTreeSet::new();
    let mut most_on_a_device = 0;
    for line in log.lines() {
        let words: Vec<&str> = line.splitn(4, ' ').collect();
        let number: usize = words[1].parse().unwrap();
        if words[0] == "end" {
            running.remove(&number);
            ended.insert(number);
        } else if !ended.contains(&number) {
            let record: Value = serde_json::from_str(words[3]).unwrap();
            granted.insert(number, record["since"].as_u64().unwrap());
            let devices: Vec<&str> = words[2].split(',').collect();
            assert_eq!(devices.len(), plans[number].count);
            running.insert(number, devices.clone());
            for device in devices {
                let on_it: Vec<usize> = running
                    .keys()
                    .copied()
                    .filter(|job| running[job].contains(&device))
                    .collect();
                let gib: u64 = on_it
                    .iter()
                    .map(|&job| plans[job].share_gib.unwrap_or(GPU_GIB))
                    .sum();
                assert!(gib <= GPU_GIB, "{on_it:?} are on GPU {device}");
                most_on_a_device = most_on_a_device.max(on_it.len());
            }
        }
    }
    assert!(most_on_a_device > 1, "no device was ever shared");
    granted
}
