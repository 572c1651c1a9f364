//! A saved log of `status --json --interval`.
//!
//! A day of it is a gigabyte, so it is never read through. Its lines are in the order of time, and
//! any time is found by halving the file.

mod frame;
mod lines;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

pub use frame::Frame;
use frame::Kind;
use lines::{Lines, MAX_LINE_BYTES};

/// A search gives up after so many lines in a row that cannot be read.
const MOST_BAD_LINES: usize = 1000;

/// The most that is read to fill the charts after a seek.
const HISTORY_BYTES: u64 = 32 << 20;

pub struct Log {
    lines: Lines,
    kind: Kind,
    pub first: Frame,
    pub last: Frame,
}

impl Log {
    pub fn open(path: &Path) -> io::Result<Self> {
        // Opening a FIFO would wait for a writer.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other(
                "it is not a regular file, which seeking needs",
            ));
        }
        let mut lines = Lines::new(File::open(path)?)?;
        for kind in [Kind::Machine, Kind::Cluster] {
            if let Some(first) = first_frame(&mut lines, kind, 0) {
                let mut log = Self {
                    lines,
                    kind,
                    last: first.clone(),
                    first,
                };
                log.last = log.find_last();
                return Ok(log);
            }
        }
        Err(io::Error::other(why_no_log(&lines.line_from(0)?.bytes)))
    }

    pub fn is_cluster(&self) -> bool {
        self.kind == Kind::Cluster
    }

    pub fn duration(&self) -> Duration {
        let duration = self.last.time.duration_since(self.first.time);
        duration.unwrap_or_default()
    }

    pub fn after(&mut self, frame: &Frame) -> Option<Frame> {
        first_frame(&mut self.lines, self.kind, frame.end)
    }

    pub fn before(&mut self, frame: &Frame) -> Option<Frame> {
        self.last_starting_before(frame.start)
    }

    /// The last frame that is no later than `time`, or else `earliest`.
    pub fn at(&mut self, time: SystemTime, earliest: Frame) -> Frame {
        self.halve(earliest, self.last.end, |frame| frame.time <= time)
    }

    /// Up to `count` frames before `frame`, about `step` apart and the latest first.
    pub fn leading_to(&mut self, frame: &Frame, step: Duration, count: usize) -> Vec<Frame> {
        let share = step.as_secs_f64() / self.duration().as_secs_f64();
        // In a log that spans no time, or less than a step, each line is taken.
        let stride = if share < 1.0 {
            ((self.last.start - self.first.start) as f64 * share) as u64
        } else {
            0
        };
        let mut frames = Vec::new();
        let mut position = frame.start;
        let mut bytes_read = 0;
        while frames.len() < count && bytes_read < HISTORY_BYTES && position > stride {
            // This lands in the line that starts nearest to a stride ago.
            let half_a_line = (frame.end - frame.start) / 2;
            let target = position - stride.saturating_sub(half_a_line);
            let Some(earlier) = self.last_starting_before(target) else {
                break;
            };
            position = earlier.start;
            bytes_read += earlier.end - earlier.start;
            frames.push(earlier);
        }
        frames
    }

    fn find_last(&mut self) -> Frame {
        match self.last_starting_before(self.lines.length) {
            Some(last) => last,
            // Something else has been appended.
            None => self.halve(self.first.clone(), self.lines.length, |_| true),
        }
    }

    /// The last frame from `low` up to the position `high` that `suits`, if all before such a one suit too.
    fn halve(&mut self, mut low: Frame, mut high: u64, suits: impl Fn(&Frame) -> bool) -> Frame {
        while low.end < high {
            let middle = low.end + (high - low.end) / 2;
            let Ok(start) = self.lines.start_of_line(middle) else {
                break;
            };
            match first_frame(&mut self.lines, self.kind, start) {
                Some(frame) if frame.end > low.end && suits(&frame) => low = frame,
                _ => high = start,
            }
        }
        low
    }

    fn last_starting_before(&mut self, mut position: u64) -> Option<Frame> {
        for _ in 0..MOST_BAD_LINES {
            position = self.lines.start_of_line(position.checked_sub(1)?).ok()?;
            let line = self.lines.line_from(position).ok()?;
            if let Some(frame) = Frame::parse(&line, self.kind) {
                return Some(frame);
            }
        }
        None
    }
}

fn first_frame(lines: &mut Lines, kind: Kind, mut start: u64) -> Option<Frame> {
    for _ in 0..MOST_BAD_LINES {
        let line = lines.line_from(start).ok()?;
        if line.bytes.is_empty() {
            break;
        }
        if let Some(frame) = Frame::parse(&line, kind) {
            return Some(frame);
        }
        start = line.end;
    }
    None
}

fn why_no_log(first_line: &[u8]) -> String {
    let cause = match first_line {
        [] => "it is empty".to_owned(),
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', ..] => {
            return "it is compressed; unpack it first".to_owned();
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, ..] | [0, b'{', ..] => {
            return "it is UTF-16, as Windows PowerShell's `>` writes; save it as UTF-8".to_owned();
        }
        _ if first_line.trim_ascii().ends_with(b",timestamp") => "it is CSV".to_owned(),
        _ if first_line.trim_ascii() == b"{" => {
            "its JSON spans lines, as one snapshot's does, which --simulate shows".to_owned()
        }
        _ => format!(
            "it starts with no whole line that is a timed snapshot of at most {} MiB",
            MAX_LINE_BYTES >> 20
        ),
    };
    format!("{cause}; a log is written by `accelinfo status --json --interval 1s`")
}
