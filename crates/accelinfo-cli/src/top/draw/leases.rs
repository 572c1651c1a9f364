//! The jobs that hold a machine's devices or wait for them, above its processes.

use accelinfo::Snapshot;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::paint::{put_rows, put_rule};
use crate::output::leases::Jobs;

/// The rule and the titles.
const HEAD_ROWS: usize = 2;

/// However many hold devices, the head of the queue stays in sight.
const LEAST_WAITERS: usize = 2;

/// Takes at most `most_rows` rows off the top of `area`, and none where nobody holds or waits.
pub fn draw(
    buffer: &mut Buffer,
    area: &mut Rect,
    snapshot: &Snapshot,
    queue_length: usize,
    most_rows: usize,
) {
    let jobs = Jobs::of(snapshot);
    if jobs.holders() + queue_length == 0 || most_rows == 0 {
        return;
    }
    let room = most_rows.saturating_sub(HEAD_ROWS);
    let kept_for_waiters = jobs.waiters().min(LEAST_WAITERS).min(room / 2);
    let holders = jobs.holders().min(room - kept_for_waiters);
    let waiters = jobs.waiters().min(room - holders);

    let mut title = title(&jobs, queue_length);
    let left_out = jobs.holders() + jobs.waiters() - holders - waiters;
    if left_out > 0 {
        title += &format!(" (l: {left_out} more)");
    }
    put_rule(buffer, area, &title);
    let grid = jobs.grid(holders, waiters);
    if !grid.is_empty() {
        put_rows(buffer, area, &grid.lines(area.width.into()));
    }
}

/// `leases: 3 running, 100 waiting`
pub fn title(jobs: &Jobs, queue_length: usize) -> String {
    match queue_length {
        0 => format!("leases: {} running", jobs.holders()),
        _ => format!("leases: {} running, {queue_length} waiting", jobs.holders()),
    }
}
