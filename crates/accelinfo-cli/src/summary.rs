//! Totals over devices. An unknown value stays out of sums and means.

use std::collections::BTreeMap;

use accelinfo::{Device, DeviceStatus, Note, Snapshot, State};

/// Below this share of its time and of its memory, a device counts as idle.
const IDLE_PERCENT: f64 = 5.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    pub devices: usize,
    pub idle: usize,
    /// Failed, or not answering.
    pub unwell: usize,
    pub memory: Option<Fill>,
    pub power_watts: Option<f64>,
    pub hottest_celsius: Option<f64>,
    load_sum: f64,
    load_count: usize,
    pub models: BTreeMap<String, ModelCount>,
    pub users: BTreeMap<String, UserUse>,
    pub simulated: bool,
}

/// Of the devices that tell both figures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fill {
    pub used_bytes: u64,
    pub total_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ModelCount {
    pub devices: usize,
    pub idle: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct UserUse {
    pub devices: usize,
    pub memory_bytes: Option<u64>,
}

fn combine<T>(a: Option<T>, b: Option<T>, add: impl Fn(T, T) -> T) -> Option<T> {
    a.into_iter().chain(b).reduce(add)
}

impl Fill {
    fn of(status: &DeviceStatus) -> Option<Self> {
        let memory = status.memory();
        Some(Self {
            used_bytes: memory.used_bytes?,
            total_bytes: memory.total_bytes?,
        })
    }

    fn plus(self, other: Self) -> Self {
        Self {
            used_bytes: self.used_bytes.saturating_add(other.used_bytes),
            total_bytes: self.total_bytes.saturating_add(other.total_bytes),
        }
    }
}

impl Summary {
    pub fn of(snapshot: &Snapshot) -> Self {
        let mut summary = Self {
            simulated: snapshot.simulated,
            ..Self::default()
        };
        // A partitioned board has the sensors, and its partitions have the memory.
        for sample in snapshot
            .devices
            .iter()
            .filter_map(|status| status.sample.as_ref())
        {
            summary.power_watts = combine(summary.power_watts, sample.power_watts, |a, b| a + b);
            summary.hottest_celsius = combine(
                summary.hottest_celsius,
                sample.temperature_celsius,
                f64::max,
            );
            summary.load_sum += sample.utilization_percent.unwrap_or(0.0);
            summary.load_count += usize::from(sample.utilization_percent.is_some());
        }
        let mut shared_pools: Vec<(&Device, Fill)> = Vec::new();
        for status in snapshot.leaves() {
            summary.count(status);
            let (device, Some(fill)) = (&status.device, Fill::of(status)) else {
                continue;
            };
            match shared_pools
                .iter_mut()
                .find(|(other, _)| other.shares_memory_with(device))
            {
                Some((_, largest)) => {
                    *largest = std::cmp::max_by_key(*largest, fill, |fill| fill.total_bytes)
                }
                None => shared_pools.push((device, fill)),
            }
        }
        // A driver that does not answer may have kept its devices off the list.
        summary.unwell = summary
            .unwell
            .max(snapshot.notes.iter().any(Note::is_driver_fault).into());
        summary.memory = shared_pools
            .into_iter()
            .map(|(_, fill)| fill)
            .reduce(Fill::plus);
        summary
    }

    fn count(&mut self, status: &DeviceStatus) {
        let idle = usize::from(is_idle(status) == Some(true));
        self.devices += 1;
        self.idle += idle;
        self.unwell += usize::from(
            status.state == State::Failed
                || (status.state == State::Unavailable && status.device.accessible),
        );
        self.add_model(status.device.short_name(), ModelCount { devices: 1, idle });
        let mut seen: Vec<&str> = Vec::new();
        for process in status.processes.iter().flatten() {
            let Some(user) = process.user.as_deref() else {
                continue;
            };
            let first = !seen.contains(&user);
            seen.extend(first.then_some(user));
            self.add_user(
                user,
                UserUse {
                    devices: first.into(),
                    memory_bytes: process.memory_bytes,
                },
            );
        }
    }

    fn add_model(&mut self, model: &str, count: ModelCount) {
        let sum = entry(&mut self.models, model);
        *sum = ModelCount {
            devices: sum.devices + count.devices,
            idle: sum.idle + count.idle,
        };
    }

    fn add_user(&mut self, user: &str, used: UserUse) {
        let sum = entry(&mut self.users, user);
        *sum = UserUse {
            devices: sum.devices + used.devices,
            memory_bytes: combine(sum.memory_bytes, used.memory_bytes, u64::saturating_add),
        };
    }

    /// Adds another machine's.
    pub fn add(&mut self, other: &Self) {
        self.devices += other.devices;
        self.idle += other.idle;
        self.unwell += other.unwell;
        self.memory = combine(self.memory, other.memory, Fill::plus);
        self.power_watts = combine(self.power_watts, other.power_watts, |a, b| a + b);
        self.hottest_celsius = combine(self.hottest_celsius, other.hottest_celsius, f64::max);
        self.load_sum += other.load_sum;
        self.load_count += other.load_count;
        self.simulated |= other.simulated;
        other
            .models
            .iter()
            .for_each(|(model, &count)| self.add_model(model, count));
        other
            .users
            .iter()
            .for_each(|(user, &used)| self.add_user(user, used));
    }

    pub fn load_percent(&self) -> Option<f64> {
        (self.load_count > 0).then(|| self.load_sum / self.load_count as f64)
    }
}

/// Allocates a key only when it is new, as fleets have few models and many nodes.
fn entry<'a, T: Default>(map: &'a mut BTreeMap<String, T>, key: &str) -> &'a mut T {
    if !map.contains_key(key) {
        map.insert(key.to_owned(), T::default());
    }
    map.get_mut(key).expect("the key was just inserted")
}

/// `None` for a device that tells nothing of its use.
pub fn is_idle(status: &DeviceStatus) -> Option<bool> {
    let Some(sample) = status
        .sample
        .as_ref()
        .filter(|_| status.state == State::Active)
    else {
        return (status.state == State::Suspended).then_some(true);
    };
    // The use of shared memory is the host's, and says nothing of the device.
    let fullness = status
        .memory()
        .used_percent()
        .filter(|_| !status.device.is_unified());
    let signs = [sample.utilization_percent, fullness]
        .map(|percent| percent.map(|percent| percent < IDLE_PERCENT));
    signs
        .into_iter()
        .chain([sample.held.map(|held| !held)])
        .flatten()
        .reduce(|a, b| a && b)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(rig: &str) -> Summary {
        Summary::of(
            &accelinfo::Probe::builder()
                .simulate(rig)
                .build()
                .unwrap()
                .monitor()
                .snapshot(),
        )
    }

    #[test]
    fn a_shared_pool_counts_once_and_unknown_not_at_all() {
        let summary = summary(
            r#"[{"vendor":"intel","vram_mb":32,"used_mb":8,"unified":true}, {"vendor":"amd","vram_mb":16,"unified":true},
                {"vendor":"nvidia","vram_mb":100,"used_mb":1}, {"vendor":"tenstorrent"}]"#,
        );
        assert_eq!(
            summary.memory,
            Some(Fill {
                used_bytes: 9 << 20,
                total_bytes: 132 << 20
            })
        );
        assert_eq!(
            (
                summary.devices,
                summary.idle,
                summary.power_watts,
                summary.load_percent()
            ),
            (4, 1, None, None)
        );
    }

    #[test]
    fn partitions_count_in_place_of_their_board() {
        let summary = summary("mig");
        assert_eq!(summary.devices, 5);
        assert_eq!(
            summary.memory.unwrap().total_bytes >> 20,
            40192 + 19968 + 2 * 9728 + 81920
        );
    }
}
