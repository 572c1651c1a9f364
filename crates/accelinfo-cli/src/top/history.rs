//! Recent load and memory of each device, at two bytes a reading.

use std::collections::VecDeque;

use accelinfo::{DeviceId, DeviceStatus, Snapshot};

const LENGTH: usize = 240;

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
}

/// One machine's, in the order of its last snapshot.
#[derive(Default)]
pub struct History {
    tracks: Vec<Track>,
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
            if track.points.len() == LENGTH {
                track.points.pop_front();
            }
            track.points.push_back(Point::of(status));
        }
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
