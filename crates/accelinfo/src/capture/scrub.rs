//! Where private values are in files, tool output and snapshots. Of mixed files, only what readers need is kept.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::pseudonyms::{Pseudonyms, Secret};
use crate::model::{Snapshot, Vendor};
use crate::system::{Entry, ToolRun};
use crate::{host, text};

#[derive(Default)]
pub(super) struct Scrubber {
    names: Pseudonyms,
    /// The users who own a captured process.
    uids: BTreeSet<String>,
    /// Where `/proc/self` leads.
    own_pid: Option<String>,
    /// The parts of our own cgroup's path, which can name a user, a host or a job.
    own_groups: BTreeSet<String>,
}

fn map_lines(text: &str, map: impl FnMut(&str) -> Option<String>) -> String {
    text.lines()
        .filter_map(map)
        .map(|line| line + "\n")
        .collect()
}

fn keep_lines(text: &str, keep: impl Fn(&str) -> bool) -> String {
    map_lines(text, |line| keep(line).then(|| line.to_owned()))
}

impl Scrubber {
    pub fn snapshot(&mut self, snapshot: &mut Snapshot) {
        self.names.replace(Secret::Host, &mut snapshot.host.name);
        for note in &mut snapshot.notes {
            let is_private = |word: &str| {
                word.contains('/')
                    && word.starts_with(['/', '.'])
                    && !["/dev/", "/proc/", "/sys/"]
                        .iter()
                        .any(|dir| word.starts_with(dir))
            };
            note.message = note
                .message
                .split(' ')
                .map(|word| if is_private(word) { "PATH" } else { word })
                .collect::<Vec<_>>()
                .join(" ");
        }
        for status in &mut snapshot.devices {
            let secret = if status.device.vendor == Vendor::Tenstorrent {
                Secret::TenstorrentSerial
            } else {
                Secret::Serial
            };
            if let Some(serial) = status.device.detail.get_mut("serial") {
                *serial = self.names.of(secret, serial);
            }
            for process in status.processes.iter_mut().flatten() {
                self.names.replace(Secret::User, &mut process.user);
                self.names.replace(Secret::Process, &mut process.command);
            }
        }
    }

    pub fn learn_owners(&mut self, entries: &BTreeMap<PathBuf, Entry>) {
        if let Some(Entry::Link(target)) = entries.get(Path::new("proc/self")) {
            self.own_pid = target.to_str().map(str::to_owned);
        }
        let own_cgroup = Path::new("proc")
            .join(self.own_pid.as_deref().unwrap_or("self"))
            .join("cgroup");
        if let Some(Entry::File(bytes)) = entries.get(&own_cgroup) {
            let groups = String::from_utf8_lossy(bytes);
            let parts = groups.lines().flat_map(|line| line.split('/').skip(1));
            self.own_groups = parts
                .filter(|part| !part.is_empty() && host::job_of(part) == Default::default())
                .map(str::to_owned)
                .collect();
        }
        for (path, entry) in entries {
            if let (true, Entry::File(bytes)) = (path.ends_with("status"), entry) {
                let status = String::from_utf8_lossy(bytes);
                self.uids.extend(
                    text::field(&status, "Uid", ':')
                        .and_then(|ids| ids.split_whitespace().next())
                        .map(str::to_owned),
                );
            }
        }
    }

    /// Where an entry goes in the capture, if anywhere.
    pub fn path(&mut self, path: &Path) -> Option<PathBuf> {
        // `ROCM_PATH` can lead into someone's own folder, and is not set at replay.
        if path.ends_with(".info/version") {
            return Some("opt/rocm/.info/version".into());
        }
        let text = path.to_str()?;
        let is_personal = ["home", "root", "Users", "opt"]
            .iter()
            .any(|top| path.starts_with(top));
        (!is_personal).then(|| match text.split_once("cgroup/") {
            Some((mount, group)) => format!("{mount}cgroup/{}", self.group_path(group)).into(),
            None => path.to_owned(),
        })
    }

    fn group_path(&mut self, path: &str) -> String {
        let parts = path.split('/').map(|part| {
            if self.own_groups.contains(part) {
                self.names.of(Secret::Group, part)
            } else {
                part.to_owned()
            }
        });
        parts.collect::<Vec<_>>().join("/")
    }

    /// `path` is from the root.
    pub fn file(&mut self, path: &Path, bytes: &[u8]) -> Vec<u8> {
        let text = String::from_utf8_lossy(bytes);
        let parts: Vec<&str> = path.iter().filter_map(|part| part.to_str()).collect();
        let mut whole = |secret| self.names.of(secret, &text) + "\n";
        let scrubbed = match parts[..] {
            _ if bytes.is_empty() => String::new(),
            ["proc", "sys", "kernel", "hostname"] => whole(Secret::Host),
            ["proc", _, "comm"] => whole(Secret::Process),
            [.., "tt_serial"] => whole(Secret::TenstorrentSerial),
            [.., "device_sn"] => whole(Secret::Serial),
            [.., "passwd"] => map_lines(&text, |line| self.account(line)),
            ["proc", _, "status"] => map_lines(&text, |line| match line.split_once(':')? {
                ("Name", name) => Some(format!("Name:\t{}", self.names.of(Secret::Process, name))),
                (key, _) => (key == "Uid").then(|| line.to_owned()),
            }),
            // Our own group leads to the memory limit. Those of others name their applications.
            ["proc", pid, "cgroup"] if pid != "self" && Some(pid) != self.own_pid.as_deref() => {
                let job = host::job_of(&text);
                let parts = job
                    .slurm_job
                    .map(|id| format!("job_{id}"))
                    .into_iter()
                    .chain(job.container);
                format!("0::/{}\n", parts.collect::<Vec<_>>().join("/"))
            }
            ["proc", _, "cgroup"] => map_lines(&text, |line| Some(self.group_path(line))),
            ["proc", _, "mountinfo"] => map_lines(&text, |line| {
                let fields = line.split(' ').enumerate().map(|(place, field)| {
                    if place == 3 {
                        self.group_path(field)
                    } else {
                        field.to_owned()
                    }
                });
                line.contains(" - cgroup")
                    .then(|| fields.collect::<Vec<_>>().join(" "))
            }),
            ["proc", _, "fdinfo", _] => keep_lines(&text, |line| {
                line.starts_with("drm-") && !line.starts_with("drm-client-name")
            }),
            ["proc", "cpuinfo"] => keep_lines(&text, |line| {
                line.starts_with("processor") || line.starts_with("physical id")
            }),
            // It ends with the user and host that built the module.
            ["proc", "driver", "nvidia", "version"] => {
                format!(
                    "{}\n",
                    text.split(['(', '\n'])
                        .next()
                        .unwrap_or_default()
                        .trim_end()
                )
            }
            [.., "nvmap", "iovmm", "clients"] => map_lines(&text, |line| {
                let cells: Vec<&str> = line.split_whitespace().collect();
                let [client, ref name @ .., pid, size] = cells[..] else {
                    return None;
                };
                Some(format!(
                    "{client} {} {pid} {size}",
                    self.names.of(Secret::Process, &name.join(" "))
                ))
            }),
            _ => return bytes.to_owned(),
        };
        scrubbed.into_bytes()
    }

    fn account(&mut self, line: &str) -> Option<String> {
        let mut cells = line.split(':');
        let (name, uid) = (cells.next()?, cells.nth(1)?);
        self.uids
            .contains(uid)
            .then(|| format!("{}:x:{uid}:{uid}:::", self.names.of(Secret::User, name)))
    }

    pub fn tool_output(&mut self, run: &ToolRun) -> String {
        if run.tool.starts_with("rbln-") {
            // What does not parse cannot be searched for names, and so is not kept.
            let mut report = serde_json::from_str(&run.output).unwrap_or(Value::Null);
            self.json(&mut report);
            return format!("{report:#}\n");
        }
        let lists_processes = run
            .arguments
            .iter()
            .any(|argument| argument.starts_with("--query-compute-apps"));
        map_lines(&run.output, |line| {
            if lists_processes {
                let [gpu, pid, memory, path] = line.splitn(4, ',').collect::<Vec<_>>()[..] else {
                    return None;
                };
                return Some(format!("{gpu},{pid},{memory}, {}", self.program(path)));
            }
            Some(match line.split_once(':') {
                Some((key, value))
                    if ["Serial Number", "GPU PDI", "GUID", "Hostname"]
                        .iter()
                        .any(|name| key.contains(name)) =>
                {
                    format!("{key}: {}", self.names.of(Secret::Serial, value))
                }
                Some((key, value)) if key.trim() == "Name" => {
                    format!("{key}: {}", self.program(value))
                }
                _ if line.contains("IOUserClientCreator") => return None,
                _ => line.to_owned(),
            })
        })
    }

    fn program(&mut self, path: &str) -> String {
        self.names.of(
            Secret::Process,
            &text::program_name(path.trim()).unwrap_or_default(),
        )
    }

    fn json(&mut self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => {
                for (key, value) in fields {
                    let text = value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned);
                    match key.as_str() {
                        "sid" => *value = self.names.of(Secret::Serial, &text).into(),
                        "process" => *value = self.names.of(Secret::Process, &text).into(),
                        _ => self.json(value),
                    }
                }
            }
            _ => {}
        }
    }
}
