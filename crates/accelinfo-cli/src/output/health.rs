//! Health in a word or two, for a device and for a whole machine.

use accelinfo::{DeviceStatus, Health, HealthVerdict, Snapshot, State};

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
pub fn ailment(status: &DeviceStatus) -> Option<Line> {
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

/// The devices that answer and are not ok. As in a summary, partitions count in place of their board.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ailing {
    pub faulty: usize,
    pub degraded: usize,
}

impl Ailing {
    pub fn of(snapshot: &Snapshot) -> Self {
        let mut ailing = Self::default();
        for status in snapshot.leaves() {
            // The summary counts these as unwell.
            if matches!(status.state, State::Failed | State::Unavailable) {
                continue;
            }
            match status.health.as_ref().map(|health| health.verdict) {
                None | Some(HealthVerdict::Ok) => {}
                Some(HealthVerdict::Degraded) => ailing.degraded += 1,
                Some(_) => ailing.faulty += 1,
            }
        }
        ailing
    }
}
