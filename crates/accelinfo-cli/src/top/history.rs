//! Recent load and memory of each device and of the host, at two bytes a reading.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use accelinfo::{DeviceId, DeviceStatus, Host, Snapshot};

pub const LENGTH: usize = 240;

/// A whole percentage, or unknown.
#[derive(Clone, Copy)]
pub struct Level(u8);

impl Level {
    const UNKNOWN: u8 = u8::MAX;

    fn new(percent: Option<f64>) -> Self {
        match percent {
            Some(percent) => Self(percent.clamp(0.0, 100.0).round() as u8),
            None => Self(Self::UNKNOWN),
        }
    }

    pub fn percent(self) -> Option<u64> {
        match self.0 {
            Self::UNKNOWN => None,
            percent => Some(percent.into()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Point {
    pub load: Level,
    pub memory: Level,
}

impl Point {
    fn of(status: &DeviceStatus) -> Self {
        let sample = status.sample.as_ref();
        Self {
            load: Level::new(sample.and_then(|sample| sample.utilization_percent)),
            memory: Level::new(status.memory().used_percent()),
        }
    }

    fn of_host(host: &Host) -> Self {
        Self {
            load: Level::new(host.cpu_percent),
            memory: Level::new(ram_percent(host)),
        }
    }
}

/// What is available is within the cgroup's limit, if there is one.
fn ram_percent(host: &Host) -> Option<f64> {
    let size = host.memory_limit_bytes.or(host.memory_total_bytes)?;
    let used = size.checked_sub(host.memory_available_bytes?)?;
    (size > 0).then(|| 100.0 * used as f64 / size as f64)
}

fn push<T>(readings: &mut VecDeque<T>, newest: T) {
    if readings.len() == LENGTH {
        readings.pop_front();
    }
    readings.push_back(newest);
}

/// One machine's, in the order of its last snapshot.
#[derive(Default)]
pub struct History {
    tracks: Vec<Track>,
    pub host: VecDeque<Point>,
    /// When each reading was taken, in milliseconds that wrap after 49 days.
    times: VecDeque<u32>,
}

struct Track {
    device: DeviceId,
    /// Oldest first.
    points: VecDeque<Point>,
}

impl History {
    pub fn record(&mut self, snapshot: &Snapshot) {
        let tracked = self.tracks.iter().map(|track| track.device);
        let present = snapshot.devices.iter().map(|status| status.device.id);
        if !tracked.eq(present) {
            self.match_devices(snapshot);
        }
        for (track, status) in self.tracks.iter_mut().zip(&snapshot.devices) {
            push(&mut track.points, Point::of(status));
        }
        push(&mut self.host, Point::of_host(&snapshot.host));
        let taken = snapshot.timestamp.unwrap_or_else(SystemTime::now);
        let since_epoch = taken.duration_since(UNIX_EPOCH).unwrap_or_default();
        push(&mut self.times, since_epoch.as_millis() as u32);
    }

    /// How much older than the newest reading is the one `steps` before it. Before the first
    /// reading, the pace so far is taken to hold. `None` if there is no pace yet, or a clock was set back.
    pub fn age(&self, steps: usize) -> Option<Duration> {
        let last = self.times.len().checked_sub(1)?;
        let known_steps = steps.min(last);
        let milliseconds = self.times[last].wrapping_sub(self.times[last - known_steps]);
        if milliseconds == 0 || milliseconds > u32::MAX / 2 {
            return None;
        }
        let known_age = Duration::from_millis(milliseconds.into());
        Some(known_age.mul_f64(steps as f64 / known_steps as f64))
    }

    /// Leaves one track for each of the snapshot's devices. Those that remain keep their points.
    fn match_devices(&mut self, snapshot: &Snapshot) {
        let mut tracks = Vec::with_capacity(snapshot.devices.len());
        for status in &snapshot.devices {
            let device = status.device.id;
            let points = self.of(device).cloned().unwrap_or_default();
            tracks.push(Track { device, points });
        }
        self.tracks = tracks;
    }

    pub fn of(&self, device: DeviceId) -> Option<&VecDeque<Point>> {
        let track = self.tracks.iter().find(|track| track.device == device)?;
        Some(&track.points)
    }
}
