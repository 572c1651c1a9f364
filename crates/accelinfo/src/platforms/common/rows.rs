//! The output of a tool that prints a line for each device.

use super::found::MAX_DEVICES;

/// Returns the rows, and the first line that is not one. It keeps one row too many, so that the limit is noted.
pub(crate) fn parse<Row>(
    output: &str,
    parse_line: impl Fn(&str) -> Option<Row>,
) -> (Vec<Row>, Option<&str>) {
    let mut rows = Vec::new();
    let mut first_unparsed = None;
    for line in output.lines().filter(|line| !line.trim().is_empty()) {
        match parse_line(line) {
            Some(row) => rows.push(row),
            None => first_unparsed = first_unparsed.or(Some(line)),
        }
        if rows.len() > MAX_DEVICES {
            break;
        }
    }
    (rows, first_unparsed)
}
