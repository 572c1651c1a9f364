//! Where NVIDIA's files and `nvidia-smi` hold private values.

use crate::platforms::common::platform::{PrivateFile, ToolScrubber};
use crate::platforms::common::pseudonyms::{Pseudonyms, Secret};
use crate::system::ToolRun;
use crate::text::{self, map_lines};

pub(super) const FILES: &[PrivateFile] = &[
    PrivateFile {
        ending: "proc/driver/nvidia/version",
        scrub: module_version,
    },
    PrivateFile {
        ending: "nvmap/iovmm/clients",
        scrub: nvmap_clients,
    },
];

pub(super) const TOOLS: &[ToolScrubber] = &[ToolScrubber {
    names: &["nvidia-smi"],
    scrub: smi_output,
}];

/// It ends with the user and host that built the module.
fn module_version(text: &str, _names: &mut Pseudonyms) -> String {
    let start = text.split(['(', '\n']).next().unwrap_or_default();
    format!("{}\n", start.trim_end())
}

fn nvmap_clients(text: &str, names: &mut Pseudonyms) -> String {
    map_lines(text, |line| {
        let cells: Vec<&str> = line.split_whitespace().collect();
        let [client, ref name @ .., pid, size] = cells[..] else {
            return None;
        };
        let name = names.of(Secret::Process, &name.join(" "));
        Some(format!("{client} {name} {pid} {size}"))
    })
}

fn smi_output(run: &ToolRun, names: &mut Pseudonyms) -> String {
    let lists_processes = run
        .arguments
        .iter()
        .any(|argument| argument.starts_with("--query-compute-apps"));
    if lists_processes {
        map_lines(&run.output, |line| process_row(line, names))
    } else {
        map_lines(&run.output, |line| Some(report_line(line, names)))
    }
}

fn process_row(line: &str, names: &mut Pseudonyms) -> Option<String> {
    let cells: Vec<&str> = line.splitn(4, ',').collect();
    let [gpu, pid, memory, path] = cells[..] else {
        return None;
    };
    Some(format!("{gpu},{pid},{memory}, {}", program(path, names)))
}

fn report_line(line: &str, names: &mut Pseudonyms) -> String {
    const IDENTIFYING_KEYS: [&str; 4] = ["Serial Number", "GPU PDI", "GUID", "Hostname"];
    let Some((key, value)) = line.split_once(':') else {
        return line.to_owned();
    };
    if IDENTIFYING_KEYS.iter().any(|name| key.contains(name)) {
        format!("{key}: {}", names.of(Secret::Serial, value))
    } else if key.trim() == "Name" {
        format!("{key}: {}", program(value, names))
    } else {
        line.to_owned()
    }
}

fn program(path: &str, names: &mut Pseudonyms) -> String {
    let name = text::program_name(path.trim()).unwrap_or_default();
    names.of(Secret::Process, &name)
}
