//! What the GPU counters' instances say of one adapter.

use std::collections::BTreeMap;

use super::Luid;
use crate::platforms::common::sensor::{Holder, PidSpace};

/// Each instance's name and value. `None` for a counter that could not be read.
type Values = Option<Vec<(String, f64)>>;

#[derive(Default)]
pub(crate) struct Counters {
    pub adapter_dedicated: Values,
    pub adapter_shared: Values,
    pub process_dedicated: Values,
    pub process_shared: Values,
    pub engine_percent: Values,
    /// The first collection has no loads.
    pub is_first: bool,
}

#[derive(Default)]
pub(crate) struct AdapterUse {
    pub dedicated_bytes: Option<u64>,
    pub shared_bytes: Option<u64>,
    pub load_percent: Option<f64>,
    /// By pid.
    processes: Option<BTreeMap<u32, ProcessUse>>,
}

#[derive(Default)]
struct ProcessUse {
    dedicated_bytes: Option<u64>,
    shared_bytes: Option<u64>,
    load_percent: Option<f64>,
}

/// `pid_9540_luid_0x00000000_0x0000D3F5_phys_0_eng_3_engtype_3D`, or the part of that which a counter has.
#[derive(Debug, PartialEq)]
pub(super) struct Instance {
    pid: Option<u32>,
    luid: Luid,
    /// The chip of a linked adapter, and the engine on it.
    engine: (Option<u32>, Option<u32>),
}

impl Instance {
    pub fn parse(name: &str) -> Option<Self> {
        // A repeated name gets a number after `#`, and the engine's type is the driver's free text.
        let name = name.split('#').next()?.split("_engtype_").next()?;
        let words: Vec<&str> = name.split('_').collect();
        let after =
            |key, distance| words.get(words.iter().position(|word| *word == key)? + distance);
        let number = |key| after(key, 1)?.parse().ok();
        let luid_half = |distance| crate::text::hex(after("luid", distance)?)?.try_into().ok();
        Some(Self {
            pid: number("pid"),
            luid: Luid::of(luid_half(1)?, luid_half(2)?),
            engine: (number("phys"), number("eng")),
        })
    }
}

/// The instances of one adapter that have a possible value.
fn instances(values: &Values, luid: Luid) -> Vec<(Instance, f64)> {
    let mut instances = Vec::new();
    for (name, value) in values.iter().flatten() {
        if let Some(instance) = Instance::parse(name)
            && instance.luid == luid
            && value.is_finite()
            && *value >= 0.0
        {
            instances.push((instance, *value));
        }
    }
    instances
}

fn add(sum: &mut Option<u64>, bytes: f64) {
    *sum = Some(sum.unwrap_or(0).saturating_add(bytes as u64));
}

impl Counters {
    pub fn of(&self, luid: Luid) -> AdapterUse {
        let mut used = AdapterUse::default();
        for (_, bytes) in instances(&self.adapter_dedicated, luid) {
            add(&mut used.dedicated_bytes, bytes);
        }
        for (_, bytes) in instances(&self.adapter_shared, luid) {
            add(&mut used.shared_bytes, bytes);
        }

        let mut processes: BTreeMap<Option<u32>, ProcessUse> = BTreeMap::new();
        for (instance, bytes) in instances(&self.process_dedicated, luid) {
            add(
                &mut processes.entry(instance.pid).or_default().dedicated_bytes,
                bytes,
            );
        }
        for (instance, bytes) in instances(&self.process_shared, luid) {
            add(
                &mut processes.entry(instance.pid).or_default().shared_bytes,
                bytes,
            );
        }

        // The processes of one engine add up, and the busiest engine counts.
        let mut engines = BTreeMap::new();
        for (instance, percent) in instances(&self.engine_percent, luid) {
            *engines.entry(instance.engine).or_insert(0.0) += percent;
            let load = &mut processes.entry(instance.pid).or_default().load_percent;
            *load = Some(load.unwrap_or(0.0).max(percent).min(100.0));
        }
        used.load_percent = engines
            .into_values()
            .reduce(f64::max)
            .map(|percent| percent.min(100.0));

        if self.process_dedicated.is_some() {
            let named = processes
                .into_iter()
                .filter_map(|(pid, used)| Some((pid?, used)));
            used.processes = Some(named.collect());
        }
        used
    }
}

impl AdapterUse {
    /// Those that hold memory or have load. Every process that ever opened the adapter has an instance.
    pub fn holders(&self, with_shared: bool) -> Option<Vec<Holder>> {
        let mut holders = Vec::new();
        for (&pid, used) in self.processes.as_ref()? {
            let mut bytes = used.dedicated_bytes;
            if with_shared {
                bytes = used
                    .shared_bytes
                    .map(|shared| shared.saturating_add(bytes.unwrap_or(0)));
            }
            if bytes > Some(0) || used.load_percent > Some(0.0) {
                let mut holder = Holder::new(pid, PidSpace::Ours, bytes);
                holder.process.utilization_percent = used.load_percent;
                holders.push(holder);
            }
        }
        Some(holders)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const OURS: &str = "luid_0x00000000_0x0000D3F5_phys_0";
    const OTHER: &str = "luid_0x00000001_0x0000D3F5_phys_0";

    #[test]
    fn an_engine_s_processes_add_up_and_the_busiest_engine_counts() {
        let counters = Counters {
            adapter_dedicated: Some(vec![(OURS.to_owned(), 900.0), (OTHER.to_owned(), 5.0)]),
            process_dedicated: Some(vec![
                (format!("pid_1_{OURS}"), 700.0),
                (format!("pid_2_{OURS}"), 100.0),
                (format!("pid_3_{OURS}"), 0.0),
                (format!("pid_4_{OTHER}"), 5.0),
            ]),
            process_shared: Some(vec![(format!("pid_1_{OURS}"), 50.0)]),
            engine_percent: Some(vec![
                (format!("pid_1_{OURS}_eng_0_engtype_3D"), 30.0),
                (format!("pid_2_{OURS}_eng_0_engtype_3D"), 35.0),
                (format!("pid_1_{OURS}_eng_1_engtype_Compute_0"), 50.0),
                (format!("pid_2_{OURS}_eng_2_engtype_Compute_0"), 20.0),
                (format!("pid_3_{OURS}_eng_0_engtype_3D"), f64::NAN),
                (format!("pid_4_{OTHER}_eng_0_engtype_3D"), 99.0),
            ]),
            ..Counters::default()
        };
        let used = counters.of(Luid(0xd3f5));
        assert_eq!(
            (used.dedicated_bytes, used.shared_bytes, used.load_percent),
            (Some(900), None, Some(65.0))
        );
        let holders = used
            .holders(false)
            .unwrap()
            .into_iter()
            .map(|holder| holder.process);
        let figures = holders.map(|process| {
            (
                process.pid,
                process.memory_bytes,
                process.utilization_percent,
            )
        });
        assert_eq!(
            figures.collect::<Vec<_>>(),
            [(1, Some(700), Some(50.0)), (2, Some(100), Some(35.0))]
        );
        assert_eq!(
            used.holders(true).unwrap()[0].process.memory_bytes,
            Some(750)
        );
    }

    #[test]
    fn counters_that_cannot_be_read_give_no_zero() {
        let used = Counters::default().of(Luid(1));
        assert_eq!(
            (used.dedicated_bytes, used.load_percent, used.holders(false)),
            (None, None, None)
        );
    }

    proptest! {
        #![proptest_config(testkit::seeded(300))]

        #[test]
        fn no_type_of_engine_disturbs_a_name(pid: u32, high: u32, low: u32, engine: u32, kind in "(pid|eng|luid|_|1|#| |é){0,6}") {
            let name = format!("pid_{pid}_luid_0x{high:08X}_0x{low:08X}_phys_0_eng_{engine}_engtype_{kind}");
            let expected = Instance { pid: Some(pid), luid: Luid::of(high, low), engine: (Some(0), Some(engine)) };
            prop_assert_eq!(Instance::parse(&name), Some(expected));
        }
    }
}
