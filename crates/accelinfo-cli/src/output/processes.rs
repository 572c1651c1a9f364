//! The table of processes.

use accelinfo::{DeviceId, Process, Snapshot};

use super::grid::{Column, Grid};
use super::text::Line;
use super::units;

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub device: DeviceId,
    pub process: &'a Process,
}

pub fn rows(snapshot: &Snapshot) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for status in &snapshot.devices {
        let device = status.device.id;
        for process in status.processes.iter().flatten() {
            rows.push(Row { device, process });
        }
    }
    rows
}

/// The Slurm job, or the container by the 12 digits that its tools show.
pub fn origin(process: &Process) -> Option<String> {
    if let Some(job) = &process.slurm_job {
        return Some(format!("slurm {job}"));
    }
    let container = process.container.as_ref()?;
    Some(format!("container {container:.12}"))
}

pub fn grid(rows: &[Row]) -> Grid {
    let mut grid = Grid::new([
        Column::left("DEVICE"),
        Column::right("PID"),
        Column::left("USER").shrinks_to(8),
        Column::left("COMMAND").shrinks_to(10),
        Column::right("MEMORY"),
        Column::right("LOAD"),
        Column::left("JOB").shrinks_to(10),
    ]);
    for Row { device, process } in rows {
        let cells = [
            device.to_string(),
            process.pid.to_string(),
            units::or_unknown(process.user.as_ref()),
            units::or_unknown(process.command.as_ref()),
            units::size(process.memory_bytes),
            units::percent(process.utilization_percent),
            origin(process).unwrap_or_default(),
        ];
        grid.push(cells.map(Line::plain));
    }
    grid
}
