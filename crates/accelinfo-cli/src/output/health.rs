//! Health in a word or two, for a device and for a whole machine.

use accelinfo::{DeviceStatus, Health, HealthVerdict, Snapshot, State, Summary};

use super::text::{Line, Tone};

/// A verdict from a newer release counts as faulty.
pub fn tone(verdict: HealthVerdict) -> Tone {
    match verdict {
        HealthVerdict::Ok => Tone::Plain,
        HealthVerdict::Degraded => Tone::Warn,
        _ => Tone::Bad,
    }
}

/// The worst finding of a device that is not ok.
pub fn worst_finding(status: &DeviceStatus) -> Option<Line> {
    let health = status.health.as_ref()?;
    if health.verdict == HealthVerdict::Ok {
        return None;
    }
    let word = match health.cause() {
        Some(finding) => finding.kind.label(),
        None => health.verdict.as_str(),
    };
    Some(Line::toned(word, tone(health.verdict)))
}

/// The words that a search finds a device by: none if it is ok.
pub fn search_words(health: &Health) -> Vec<&str> {
    let mut words = Vec::new();
    if health.verdict != HealthVerdict::Ok {
        words.push(health.verdict.as_str());
    }
    for finding in &health.findings {
        if finding.severity != HealthVerdict::Ok {
            words.push(finding.kind.as_str());
            words.push(finding.kind.label());
        }
    }
    words
}

/// How many devices are not ok. As in a summary, partitions count in place of their board.
#[derive(Clone, Copy, Debug, Default)]
pub struct Problems {
    pub faulty: usize,
    pub unavailable: usize,
    pub degraded: usize,
}

impl Problems {
    pub fn of(snapshot: &Snapshot, summary: &Summary) -> Self {
        let mut problems = Self::default();
        let mut failed = 0;
        for status in snapshot.leaves() {
            let verdict = status.health.as_ref().map(|health| health.verdict);
            match (status.state, verdict) {
                (State::Failed, _) => failed += 1,
                (State::Unavailable, _) | (_, None | Some(HealthVerdict::Ok)) => {}
                (_, Some(HealthVerdict::Degraded)) => problems.degraded += 1,
                (_, Some(_)) => problems.faulty += 1,
            }
        }
        problems.faulty += failed;
        // The summary leaves out those that are starting, or that are another driver's.
        problems.unavailable = summary.unhealthy.saturating_sub(failed);
        problems
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            faulty: self.faulty + other.faulty,
            unavailable: self.unavailable + other.unavailable,
            degraded: self.degraded + other.degraded,
        }
    }

    /// The devices that no job can use.
    pub fn unusable(self) -> usize {
        self.faulty + self.unavailable
    }

    /// `2 faulty`, `1 unavailable` and `1 degraded`, of those that there are.
    pub fn counts(self) -> Vec<Line> {
        let mut counts = Vec::new();
        for (count, word, tone) in [
            (self.faulty, "faulty", Tone::Bad),
            (self.unavailable, "unavailable", Tone::Bad),
            (self.degraded, "degraded", Tone::Warn),
        ] {
            if count > 0 {
                counts.push(Line::toned(format!("{count} {word}"), tone));
            }
        }
        counts
    }
}
