//! Saves what the readers touched as a folder that replays elsewhere.

mod pseudonyms;
mod scrub;

use std::fs;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::model::Snapshot;
use crate::system::{Entry, Journal, System, ToolRun};
use crate::{Error, ErrorKind, Probe};
use scrub::Scrubber;

const RATE_PAUSE: Duration = Duration::from_millis(200);

pub(crate) fn capture(probe: &Probe, dir: &Path) -> Result<Snapshot, Error> {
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
    let system = System {
        files: probe.system.files.recorded(Arc::clone(&journal)),
        ..System::clone(&probe.system)
    };
    let probe = Probe {
        system: Arc::new(system),
        machine: probe.machine.clone(),
    };
    let monitor = probe.monitor();
    let mut snapshot = monitor.snapshot_within(probe.system.timeout * 2);
    if monitor.rates_pending() {
        std::thread::sleep(RATE_PAUSE);
        snapshot = monitor.snapshot_within(probe.system.timeout);
    }
    // A library's answers cannot be saved, but those of the tools that a survey runs can.
    probe.survey();

    let mut scrubber = Scrubber::default();
    scrubber.snapshot(&mut snapshot);
    write(dir, &journal, &snapshot, &mut scrubber).map_err(|cause| {
        Error::new(
            ErrorKind::Io,
            format!("cannot write to {}: {cause}", dir.display()),
        )
    })?;
    Ok(snapshot)
}

fn write(
    dir: &Path,
    journal: &Journal,
    snapshot: &Snapshot,
    scrubber: &mut Scrubber,
) -> io::Result<()> {
    let (root, commands) = (dir.join("root"), dir.join("commands"));
    fs::create_dir_all(&root)?;
    fs::create_dir_all(&commands)?;
    let entries = journal.entries();
    scrubber.learn_owners(&entries);
    // A machine can change under us. Nothing is written below what was last seen as a link or a file.
    let under_directories = |path: &Path| {
        path.ancestors()
            .skip(1)
            .all(|above| matches!(entries.get(above), None | Some(Entry::Directory)))
    };
    for (path, entry) in entries.iter().filter(|(path, _)| under_directories(path)) {
        let Some(destination) = scrubber.path(path).map(|path| root.join(path)) else {
            continue;
        };
        destination.parent().map_or(Ok(()), fs::create_dir_all)?;
        match entry {
            Entry::Directory => fs::create_dir_all(destination)?,
            Entry::File(bytes) => fs::write(destination, scrubber.file(path, bytes))?,
            Entry::Link(target) => write_link(&destination, path, target)?,
        }
    }
    for run in journal.runs() {
        fs::write(commands.join(file_name(&run)), scrubber.tool_output(&run))?;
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
