//! Recent load and memory of each device, at two bytes a reading.

use std::collections::VecDeque;

use accelinfo::{DeviceId, Snapshot};

const LENGTH: usize = 240;

/// A whole percentage, or unknown.
#[derive(Clone, Copy)]
pub struct Level(u8);

impl Level {
    fn new(percent: Option<f64>) -> Self {
        Self(percent.map_or(u8::MAX, |percent| percent.clamp(0.0, 100.0).round() as u8))
    }

    pub fn percent(self) -> Option<u64> {
        (self.0 != u8::MAX).then_some(self.0.into())
    }
}

#[derive(Clone, Copy)]
pub struct Point {
    pub load: Level,
    pub memory: Level,
}

/// One machine's, oldest reading first.
#[derive(Default)]
pub struct History(Vec<(DeviceId, VecDeque<Point>)>);

impl History {
    pub fn record(&mut self, snapshot: &Snapshot) {
        let ids = || snapshot.devices.iter().map(|status| status.device.id);
        if !self.0.iter().map(|(id, _)| *id).eq(ids()) {
            self.0 = ids()
                .map(|id| (id, self.of(id).cloned().unwrap_or_default()))
                .collect();
        }
        for ((_, points), status) in self.0.iter_mut().zip(&snapshot.devices) {
            if points.len() == LENGTH {
                points.pop_front();
            }
            let load = status
                .sample
                .as_ref()
                .and_then(|sample| sample.utilization_percent);
            points.push_back(Point {
                load: Level::new(load),
                memory: Level::new(status.memory().used_percent()),
            });
        }
    }

    pub fn of(&self, id: DeviceId) -> Option<&VecDeque<Point>> {
        self.0
            .iter()
            .find(|(known, _)| *known == id)
            .map(|(_, points)| points)
    }
}
