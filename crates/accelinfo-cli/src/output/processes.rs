//! The table of processes.

use std::time::Duration;

use accelinfo::{DeviceId, Process, Snapshot};

use super::grid::{Column, Grid};
use super::text::{Line, Tone};
use super::{command_line, units};

#[derive(Clone, Copy)]
pub struct ProcessRow<'a> {
    pub device: DeviceId,
    pub process: &'a Process,
}

pub fn rows(snapshot: &Snapshot) -> Vec<ProcessRow<'_>> {
    let mut rows = Vec::new();
    for status in &snapshot.devices {
        let device = status.device.id;
        for process in status.processes.iter().flatten() {
            rows.push(ProcessRow { device, process });
        }
    }
    rows
}

/// The Slurm job, the pod, or the container by the 12 digits that its tools show.
pub fn origin(process: &Process) -> Option<String> {
    if let Some(job) = &process.slurm_job {
        return Some(format!("slurm {job}"));
    }
    if let Some(pod) = pod(process) {
        return Some(format!("pod {pod}"));
    }
    let container = process.container.as_ref()?;
    Some(format!("container {container:.12}"))
}

/// `namespace/name`
pub fn pod(process: &Process) -> Option<String> {
    let name = process.pod.as_ref()?;
    let namespace = units::or_unknown(process.namespace.as_ref());
    Some(format!("{namespace}/{name}"))
}

/// Its short command line, or its name where that is unknown.
pub fn command(process: &Process) -> String {
    match &process.arguments {
        Some(arguments) if !arguments.is_empty() => command_line::short(arguments),
        _ => units::or_unknown(process.command.as_ref()),
    }
}

pub fn grid(rows: &[ProcessRow]) -> Grid {
    let mut grid = Grid::new([
        Column::left("DEVICE"),
        Column::right("PID"),
        Column::left("USER").shrinks_to(8),
        Column::right("MEMORY"),
        Column::right("LOAD"),
        Column::right("TIME"),
        Column::right("CPU").optional(),
        Column::right("RAM").optional(),
        Column::left("JOB").shrinks_to(10),
        Column::left("COMMAND").elastic(17),
    ]);
    for ProcessRow { device, process } in rows {
        let mut cells = vec![
            Line::plain(device),
            Line::plain(process.pid),
            Line::plain(units::or_unknown(process.user.as_ref())),
            Line::plain(units::size(process.memory_bytes)),
            load(process),
        ];
        cells.extend(host_cells(process));
        cells.push(Line::plain(origin(process).unwrap_or_default()));
        cells.push(Line::plain(command(process)));
        grid.push(cells);
    }
    grid
}

pub fn load(process: &Process) -> Line {
    match process.idle_seconds {
        Some(seconds) if process.is_idle_holder() => {
            let age = units::age(Duration::from_secs(seconds));
            Line::toned(format!("inactive {age}"), Tone::Warn)
        }
        _ => Line::plain(units::percent(process.utilization_percent)),
    }
}

/// Run time, CPU and RAM. A source that tells none of them gets no such columns.
fn host_cells(process: &Process) -> [Line; 3] {
    if process.run_seconds.is_none() && process.host_memory_bytes.is_none() {
        return Default::default();
    }
    let run_time = process.run_seconds.map(Duration::from_secs);
    [
        Line::plain(units::or_unknown(run_time.map(units::age))),
        Line::plain(units::percent(process.cpu_percent)),
        Line::plain(units::short_size(process.host_memory_bytes)),
    ]
}
