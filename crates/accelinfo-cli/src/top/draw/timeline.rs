//! Where a replay is in its log.

use crate::output::text::{Line, Tone};
use crate::output::{time, units};
use crate::top::replay::Player;

const LEAST_BAR: usize = 5;

pub fn line(player: &Player, width: usize) -> Line {
    let state = if player.is_at_end() {
        "at the end"
    } else if player.is_paused {
        "paused"
    } else {
        "playing"
    };
    let start = Line::toned("REPLAY ", Tone::Warn)
        .and(time::for_people(player.time()), Tone::Strong)
        .and(format!("  {state}, {}×  ", player.speed()), Tone::Plain);
    let (played, whole) = (player.played(), player.duration());
    let end = format!(" {} of {}", units::span(played), units::span(whole));

    let bar_width = width.saturating_sub(start.width() + end.len());
    if bar_width < LEAST_BAR {
        return start.truncated(width);
    }
    let share = if whole.is_zero() {
        1.0
    } else {
        played.div_duration_f64(whole)
    };
    let filled = (share.min(1.0) * bar_width as f64).round() as usize;
    start
        .and("━".repeat(filled), Tone::Accent)
        .and("─".repeat(bar_width - filled), Tone::Dim)
        .and(end, Tone::Plain)
}
