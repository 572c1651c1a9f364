//! Every node's load at a glance. Height carries the value too, so it reads without colour.

use super::rule;
use crate::output::cluster::Member;
use crate::output::text::{Line, Tone};
use crate::output::units;

const LEVELS: [&str; 8] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

/// A title and at most `most_rows` rows. Where nodes outnumber cells, a cell stands for several.
pub fn lines(members: &[Member], width: u16, most_rows: usize) -> Vec<Line> {
    let columns = usize::from(width).max(1);
    let per_cell = members.len().div_ceil(columns * most_rows.max(1)).max(1);
    let cells: Vec<(&str, Tone)> = members.chunks(per_cell).map(cell).collect();
    let subject = if per_cell == 1 {
        "load of each node".to_owned()
    } else {
        format!("load of every {per_cell} nodes")
    };
    // With room to spare, a cell is wider and has a gap after it.
    let (cell_width, gap) = if cells.len().div_ceil((columns / 3).max(1)) <= most_rows.min(2) {
        (2, " ")
    } else {
        (1, "")
    };
    let draw =
        |line: Line, (mark, tone): &(&str, Tone)| line.and(mark.repeat(cell_width) + gap, *tone);
    let rows = cells
        .chunks((columns / (cell_width + gap.len())).max(1))
        .map(|row| row.iter().fold(Line::default(), draw));
    [rule(
        &format!("{subject}: ▁ idle  █ busy  ! unwell  × down  - unknown"),
        width,
    )]
    .into_iter()
    .chain(rows)
    .collect()
}

/// Trouble in any of the nodes outranks their mean load.
fn cell(members: &[Member]) -> (&'static str, Tone) {
    let loads: Vec<f64> = members
        .iter()
        .filter_map(|member| member.summary.load_percent())
        .collect();
    if members.iter().any(|member| member.node.error.is_some()) {
        ("×", Tone::Bad)
    } else if members.iter().any(|member| member.summary.unwell > 0) {
        ("!", Tone::Bad)
    } else if loads.is_empty() {
        (units::UNKNOWN, Tone::Dim)
    } else {
        let mean = loads.iter().sum::<f64>() / loads.len() as f64;
        let level = ((mean / 100.0 * LEVELS.len() as f64) as usize).min(LEVELS.len() - 1);
        (
            LEVELS[level],
            [Tone::Good, Tone::Accent, Tone::Warn][level / 3],
        )
    }
}
