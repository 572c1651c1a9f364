//! All that is known of one process.

use std::time::Duration;

use accelinfo::Process;

use crate::output::text::{Line, Tone};
use crate::output::{command_line, processes, units};

const HEADING_WIDTH: usize = 9;

pub fn lines(process: &Process, width: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut add = |heading: &str, text: String| lines.extend(fact(heading, &text, width));

    add(
        "command",
        whole_command(&process.arguments, &process.command),
    );
    let run_time = process.run_seconds.map(Duration::from_secs);
    let user = units::or_unknown(process.user.as_ref());
    match run_time {
        Some(time) => add("user", format!("{user}, for {}", units::span(time))),
        None => add("user", user),
    }
    add("uses", uses(process));
    if process.is_idle_holder() {
        let time = Duration::from_secs(process.idle_seconds.unwrap_or_default());
        add(
            "inactive",
            format!("it has done nothing for at least {}", units::span(time)),
        );
    }
    let job = [
        process.slurm_job.as_ref().map(|id| format!("slurm {id}")),
        processes::pod(process).map(|pod| format!("pod {pod}")),
        process
            .container
            .as_ref()
            .map(|id| format!("container {id:.12}")),
    ];
    if let Some(job) = units::joined(job) {
        add("job", job);
    }
    for (generation, parent) in process.parents.iter().flatten().enumerate() {
        let command = whole_command(&parent.arguments, &parent.command);
        let heading = if generation == 0 { "parents" } else { "" };
        add(heading, format!("{} {command}", parent.pid));
    }
    lines
}

fn whole_command(arguments: &Option<Vec<String>>, name: &Option<String>) -> String {
    match arguments {
        Some(arguments) => command_line::whole(arguments),
        None => units::or_unknown(name.as_ref()),
    }
}

fn uses(process: &Process) -> String {
    format!(
        "device memory {}, load {}, CPU {}, RAM {}",
        units::size(process.memory_bytes),
        units::percent(process.utilization_percent),
        units::percent(process.cpu_percent),
        units::size(process.host_memory_bytes),
    )
}

fn fact(heading: &str, text: &str, width: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    for line in Line::wrapped(
        text,
        Tone::Plain,
        "",
        "",
        width.saturating_sub(HEADING_WIDTH),
    ) {
        let heading = if lines.is_empty() { heading } else { "" };
        lines.push(Line::toned(format!("{heading:HEADING_WIDTH$}"), Tone::Dim).then(line));
    }
    lines
}
