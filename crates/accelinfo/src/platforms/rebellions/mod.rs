//! Rebellions NPUs: the list and memory from sysfs, and the rest from one run of the vendor's tool.

mod mask;
mod report;
mod scrub;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::common::example::{Example, Reported::*};
use super::common::found::{Found, new_device};
use super::common::nodes;
use super::common::pci::{self, Function, class};
use super::common::platform::{Platform, Runtime, ToolScrubber};
use super::common::sensor::{Reading, Sensor, Usage};
use crate::Error;
use crate::model::{Backend, Device, Kind, Note, NoteKind, Vendor};
use crate::system::{Contact, Pass, Tool};
use report::{Report, Row};

pub(super) const PLATFORM: Platform = Platform {
    name: "rebellions",
    vendors: &[Vendor::Rebellions],
    discover,
    runtimes: &[Runtime::masked(Backend::Rbln, mask::RULE)],
    tools: &[ToolScrubber {
        names: TOOLS,
        scrub: scrub::tool_output,
    }],
    example: Some(Example {
        name: "RBLN-CA22",
        memory_mib: 16096,
        full_power_watts: 90.0,
        uuid_pattern: Some(Example::DASHED_UUID),
        reports: &[Memory, Load, Temperature, Power],
        ..Example::plain(Vendor::Rebellions)
    }),
    #[cfg(any(test, fuzzing))]
    fuzz: parse_as_everything,
    ..Platform::PLAIN
};

/// The newer name, then the older.
const TOOLS: &[&str] = &["rbln-smi", "rbln-stat"];

const VENDOR_ID: u16 = 0x1eff;
const CLASS: &str = "/sys/class/rebellions";

fn discover(pass: &Pass, notes: &mut Vec<Note>) -> Vec<Found> {
    let files = &pass.files;
    let mut functions = pci::functions(pass, VENDOR_ID, &[class::ACCELERATOR]);
    functions.retain(|function| {
        files
            .number::<u32>(function.dir.join("sriov_numvfs"))
            .is_none_or(|count| count == 0)
    });
    let mut numbers: BTreeSet<u32> = files
        .numbered(CLASS, "rbln", "")
        .into_iter()
        .map(|(number, _)| number)
        .collect();

    let usual = ["/usr/local/bin".into(), "/run/rbln/driver/usr/bin".into()];
    let tool = TOOLS
        .iter()
        .find_map(|name| Tool::find(pass, name, !numbers.is_empty(), &usual));
    let answer = tool.as_ref().map(|tool| ask(pass, tool));
    let report = match answer.as_deref() {
        Some(Ok(report)) => Some(report),
        Some(Err(error)) => {
            notes.push(Note::of_tool_failure(error));
            None
        }
        None if numbers.is_empty() || pass.contact == Contact::Files => None,
        None => {
            let message = "neither rbln-smi nor rbln-stat was found, so only memory is known";
            notes.push(
                Note::new(NoteKind::ToolMissing, message)
                    .with_fix("install the driver's tools, or name their folder with `tools`"),
            );
            None
        }
    };
    numbers.extend(
        report
            .iter()
            .flat_map(|report| &report.rows)
            .map(|row| row.number),
    );
    let tool = tool.filter(|_| report.is_some());
    let mut found: Vec<Found> = numbers
        .into_iter()
        .map(|number| npu(pass, number, report, tool.clone()))
        .collect();

    // Only the tool pairs entries with addresses. Without it, a function may be one already listed.
    let all_placed = found.iter().all(|npu| npu.device.pci_address.is_some());
    for function in functions {
        let taken_away = function
            .driver
            .as_deref()
            .is_some_and(|driver| driver.starts_with("vfio"));
        if (all_placed || taken_away)
            && !found
                .iter()
                .any(|npu| npu.device.pci_address == Some(function.address))
        {
            found.push(function.without_driver(
                function.device(pass, Vendor::Rebellions, Kind::Npu, None),
                "rebellions",
            ));
        }
    }
    found
}

fn ask(pass: &Pass, tool: &Tool) -> Arc<Result<Report, Error>> {
    pass.once(|| Report::parse(&tool.stdout(pass, &["--json"])?))
}

fn npu(pass: &Pass, number: u32, report: Option<&Report>, tool: Option<Tool>) -> Found {
    let files = &pass.files;
    let dir = PathBuf::from(format!("{CLASS}/rbln{number}"));
    let row = report.and_then(|report| report.row(number));
    let name = row
        .and_then(|row| row.name.clone())
        .or_else(|| files.line(dir.join("card_name")));
    let device = match row.and_then(|row| row.address) {
        Some(address) => {
            Function::at(files, address).device(pass, Vendor::Rebellions, Kind::Npu, name)
        }
        None => new_device(
            Vendor::Rebellions,
            Kind::Npu,
            name.unwrap_or_else(|| "Rebellions NPU".to_owned()),
        ),
    };
    let total_bytes = files
        .number(dir.join("dram_total"))
        .or_else(|| row?.total_bytes);
    let power_owner = report
        .and_then(|report| report.power_owner(number))
        .filter(|&owner| owner != number);
    let device = Device {
        uuid: row.and_then(|row| row.uuid.clone()),
        node_number: Some(number),
        numa_node: device.numa_node.or_else(|| row?.numa_node),
        driver_version: report
            .and_then(|report| report.driver_version.clone())
            .or_else(|| files.version(dir.join("kernel_version"))),
        memory_total_bytes: total_bytes,
        unified_memory: Some(false),
        ..device
    }
    .with_detail("serial", row.and_then(|row| row.serial.as_ref()))
    .with_detail("firmware", row.and_then(|row| row.firmware.as_ref()))
    .with_detail(
        "power_counted_on",
        power_owner.map(|owner| format!("rbln{owner}")),
    );
    Found::new(device)
        .barred_by(nodes::obstacle(files, &format!("/dev/rbln{number}")))
        .with_sensor(Npu {
            number,
            used: dir.join("dram_used"),
            total_bytes,
            tool,
        })
}

struct Npu {
    number: u32,
    used: PathBuf,
    total_bytes: Option<u64>,
    tool: Option<Tool>,
}

impl Npu {
    fn add_telemetry(&self, report: &Report, row: &Row, reading: &mut Reading) {
        reading.sample.utilization_percent = row.utilization_percent;
        reading.sample.temperature_celsius = row.temperature_celsius;
        reading.sample.power_watts = row
            .card_watts
            .filter(|_| report.power_owner(self.number) == Some(self.number));
        reading.holders = report.holders(row);
        if reading.holders.is_none() && report.contexts.is_some() {
            let message =
                "the tool numbers devices by group, so some processes cannot be placed on a device";
            reading.notes.push(Note::new(NoteKind::Info, message));
        }
        if let Some(status) = row.status.as_ref().filter(|status| *status != "normal") {
            reading.notes.push(Note::new(
                NoteKind::Info,
                format!("the tool gives its status as {status:?}"),
            ));
        }
    }
}

impl Sensor for Npu {
    fn memory(&self, pass: &Pass) -> Result<Usage, Error> {
        // Early drivers have no memory files.
        let from_tool = || {
            ask(pass, self.tool.as_ref()?)
                .as_ref()
                .as_ref()
                .ok()?
                .row(self.number)?
                .used_bytes
        };
        Ok(Usage::of(
            self.total_bytes,
            pass.files.number(&self.used).or_else(from_tool),
        ))
    }

    fn read(&self, pass: &Pass) -> Result<Reading, Error> {
        let mut reading = Reading::new(self.memory(pass)?);
        match self.tool.as_ref().map(|tool| ask(pass, tool)).as_deref() {
            Some(Ok(report)) => report
                .row(self.number)
                .into_iter()
                .for_each(|row| self.add_telemetry(report, row, &mut reading)),
            Some(Err(error)) => reading.notes.push(Note::of_tool_failure(error)),
            None => {}
        }
        Ok(reading)
    }
}

#[cfg(any(test, fuzzing))]
fn parse_as_everything(text: &str) {
    if let Ok(report) = Report::parse(text) {
        report
            .rows
            .iter()
            .for_each(|row| drop((report.holders(row), report.power_owner(row.number))));
    }
}
