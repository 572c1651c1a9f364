//! Saves what the readers touched as a folder that replays elsewhere.

mod scrub;

use std::fs;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::discovery::Machine;
use crate::model::Snapshot;
use crate::monitor::Monitor;
use crate::system::{Entry, Journal, System, ToolRun};
use crate::{Error, ErrorKind};
use scrub::Scrubber;

pub(crate) fn capture(machine: &Machine, dir: &Path) -> Result<Snapshot, Error> {
    match fs::read_dir(dir).map(|mut entries| entries.next().is_none()) {
        Ok(true) => {}
        Ok(false) => {
            return Err(Error::invalid(format!(
                "{} is not empty; name a new folder",
                dir.display()
            )));
        }
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
        Err(cause) => {
            return Err(Error::invalid(format!(
                "cannot use {}: {cause}",
                dir.display()
            )));
        }
    }
    let journal = Arc::<Journal>::default();
    let recording = System {
        files: machine.system.files.recorded(Arc::clone(&journal)),
        ..System::clone(&machine.system)
    };
    let machine = Machine::new(recording, machine.rig.clone());
    let mut snapshot = Monitor::of(machine.clone()).snapshot_with_rates(machine.system.timeout * 2);
    // A library's answers cannot be saved, but those of the tools that a survey runs can.
    machine.survey();

    if let Err(cause) = write(dir, &journal, &mut snapshot) {
        let message = format!("cannot write to {}: {cause}", dir.display());
        return Err(Error::new(ErrorKind::Io, message));
    }
    Ok(snapshot)
}

/// Scrubs `snapshot` and all that was recorded, and saves them.
fn write(dir: &Path, journal: &Journal, snapshot: &mut Snapshot) -> io::Result<()> {
    let entries = journal.entries();
    let mut scrubber = Scrubber::new(&entries);
    scrubber.snapshot(snapshot);

    let root = dir.join("root");
    fs::create_dir_all(&root)?;
    for (path, entry) in &entries {
        // A machine can change under us. Nothing is written below what was last seen as a link or a file.
        let mut folders = path.ancestors().skip(1);
        if !folders.all(|folder| matches!(entries.get(folder), None | Some(Entry::Directory))) {
            continue;
        }
        let Some(saved_path) = scrubber.path(path) else {
            continue;
        };
        let destination = root.join(saved_path);
        if let Some(folder) = destination.parent() {
            fs::create_dir_all(folder)?;
        }
        match entry {
            Entry::Directory => fs::create_dir_all(destination)?,
            Entry::File(bytes) => fs::write(destination, scrubber.file(path, bytes))?,
            Entry::Link(target) => write_link(&destination, path, target)?,
        }
    }

    let commands = dir.join("commands");
    fs::create_dir_all(&commands)?;
    for run in journal.runs() {
        if let Some(output) = scrubber.tool_output(&run) {
            fs::write(commands.join(file_name(&run)), output)?;
        }
    }
    fs::write(
        dir.join("snapshot.json"),
        serde_json::to_string_pretty(snapshot)? + "\n",
    )
}

/// An absolute link would lead other programs out of the capture, so none is written.
fn write_link(destination: &Path, path: &Path, target: &Path) -> io::Result<()> {
    let to_root: PathBuf = path.iter().skip(1).map(|_| "..").collect();
    match target.strip_prefix("/") {
        // A descriptor's link is only ever read, and a sysroot reads a plain file alike.
        Ok(_) if path.starts_with("proc") => {
            fs::write(destination, target.to_string_lossy().as_bytes())
        }
        Ok(from_root) => symlink(to_root.join(from_root), destination),
        Err(_) => symlink(target, destination),
    }
}

#[cfg(not(unix))]
fn symlink(target: impl AsRef<Path>, destination: &Path) -> io::Result<()> {
    fs::write(destination, target.as_ref().to_string_lossy().as_bytes())
}

/// The tool and its first argument, with enough of a field list to tell two queries apart.
fn file_name(run: &ToolRun) -> String {
    const LONGEST: usize = 60;
    let call = format!(
        "{}{}",
        run.tool,
        run.arguments.first().map_or("", String::as_str)
    );
    call.chars()
        .take(LONGEST)
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
        .chain(".txt".chars())
        .collect()
}
