//! Plays a saved log: a clock that the user can stop, speed up and move.

use std::time::{Duration, SystemTime};

use super::history;
use crate::sources::{Fleet, Frame, Log};

const SPEEDS: [u32; 8] = [1, 2, 5, 15, 60, 300, 900, 3600];

/// However far apart two readings are, the next comes after this much of the viewer's time.
const LONGEST_STILL: Duration = Duration::from_secs(2);

/// An arrow key moves as far as this much play would.
const SEEK: Duration = Duration::from_secs(10);

pub struct Player {
    log: Log,
    shown: Frame,
    next: Option<Frame>,
    /// The time in the log, which runs on between two frames.
    clock: SystemTime,
    speed_step: usize,
    pub is_paused: bool,
    change: Option<Change>,
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Advanced,
    Jumped,
}

/// What the screen is to show next.
pub struct Scene {
    /// After a jump, the readings that led here, the oldest first. They replace the charts' history.
    pub past: Option<Vec<Fleet>>,
    pub fleet: Fleet,
}

impl Player {
    pub fn new(mut log: Log) -> Self {
        let first = log.first.clone();
        Self {
            next: log.after(&first),
            clock: first.time,
            shown: first,
            log,
            speed_step: 0,
            is_paused: false,
            change: Some(Change::Jumped),
        }
    }

    pub fn time(&self) -> SystemTime {
        self.shown.time
    }

    pub fn played(&self) -> Duration {
        let played = self.shown.time.duration_since(self.log.first.time);
        played.unwrap_or_default()
    }

    pub fn duration(&self) -> Duration {
        self.log.duration()
    }

    pub fn speed(&self) -> u32 {
        SPEEDS[self.speed_step]
    }

    pub fn is_at_end(&self) -> bool {
        self.next.is_none()
    }

    /// Plays on for `elapsed` of the viewer's time.
    pub fn advance(&mut self, elapsed: Duration) {
        let Some(next) = self.next.clone().filter(|_| !self.is_paused) else {
            return;
        };
        if next.time < self.shown.time {
            // The machine's clock was set back.
            self.clock = next.time;
        } else {
            let earliest = earlier(next.time, LONGEST_STILL * self.speed());
            self.clock = (self.clock + elapsed.min(LONGEST_STILL) * self.speed()).max(earliest);
        }
        if next.time > self.clock {
            return;
        }
        // Searching the file is needed only where play passes over frames.
        self.show(next);
        if let Some(next) = self.next.clone()
            && (self.shown.time..=self.clock).contains(&next.time)
        {
            let frame = self.log.at(self.clock, next);
            self.show(frame);
        }
        self.change = self.change.or(Some(Change::Advanced));
    }

    pub fn take_scene(&mut self, frame_time: Duration) -> Option<Scene> {
        let mut past = None;
        if self.change.take()? == Change::Jumped {
            // These are as far apart as those that play will add.
            let step = frame_time * self.speed();
            let frames = self.log.leading_to(&self.shown, step, history::LENGTH);
            past = Some(frames.into_iter().rev().map(|frame| frame.fleet).collect());
        }
        let fleet = self.shown.fleet.clone();
        Some(Scene { past, fleet })
    }

    pub fn change_speed(&mut self, steps: isize) {
        let step = self.speed_step.saturating_add_signed(steps);
        self.speed_step = step.min(SPEEDS.len() - 1);
        self.change = Some(Change::Jumped);
    }

    pub fn seek_forward(&mut self) {
        if let Some(next) = self.next.clone() {
            let frame = self.log.at(self.shown.time + SEEK * self.speed(), next);
            self.jump_to(frame);
        }
    }

    pub fn seek_back(&mut self) {
        self.jump_to_time(earlier(self.shown.time, SEEK * self.speed()));
    }

    pub fn step_forward(&mut self) {
        self.is_paused = true;
        if let Some(next) = self.next.clone() {
            self.jump_to(next);
        }
    }

    pub fn step_back(&mut self) {
        self.is_paused = true;
        if let Some(previous) = self.log.before(&self.shown) {
            self.jump_to(previous);
        }
    }

    /// From 0, the first frame, to 10, the last.
    pub fn jump_to_tenth(&mut self, tenths: u32) {
        match tenths {
            0 => self.jump_to(self.log.first.clone()),
            10.. => self.jump_to(self.log.last.clone()),
            _ => self.jump_to_time(self.log.first.time + self.duration() * tenths / 10),
        }
    }

    fn jump_to_time(&mut self, time: SystemTime) {
        let frame = self.log.at(time, self.log.first.clone());
        self.jump_to(frame);
    }

    fn jump_to(&mut self, frame: Frame) {
        self.clock = frame.time;
        self.show(frame);
        self.change = Some(Change::Jumped);
    }

    fn show(&mut self, frame: Frame) {
        self.next = self.log.after(&frame);
        self.shown = frame;
    }
}

fn earlier(time: SystemTime, by: Duration) -> SystemTime {
    time.checked_sub(by).unwrap_or(SystemTime::UNIX_EPOCH)
}
