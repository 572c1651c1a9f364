//! Bounded reads of files, on this machine or under a sysroot.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use super::kernel_log;
use super::sysroot::{self, Want};
use super::task::call_returned;
use super::{Entry, Journal};

/// The largest file that is read. `pci.ids` is the largest that readers need, at about 1.5 MiB.
const MAX_FILE_BYTES: u64 = 8 << 20;

/// The file system. Paths are always written as on the machine being read.
#[derive(Clone, Default)]
pub(crate) struct Files {
    root: Option<PathBuf>,
    journal: Option<Arc<Journal>>,
    /// The machine is another, of which no file can be read.
    are_out_of_reach: bool,
}

/// Whether this process could open a device node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Granted,
    Missing,
    /// The node's mode excludes this user.
    Denied,
    /// A device cgroup forbids it.
    Forbidden,
}

impl Access {
    pub fn of_error(error: &io::Error) -> Self {
        const EPERM: i32 = 1;
        match error.kind() {
            io::ErrorKind::PermissionDenied if error.raw_os_error() == Some(EPERM) => {
                Self::Forbidden
            }
            io::ErrorKind::PermissionDenied => Self::Denied,
            _ => Self::Missing,
        }
    }
}

impl Files {
    pub fn under(root: PathBuf) -> Self {
        Self {
            root: Some(root),
            ..Self::default()
        }
    }

    pub fn out_of_reach() -> Self {
        Self {
            are_out_of_reach: true,
            ..Self::default()
        }
    }

    /// The same files, with all that is touched written to `journal`.
    pub fn recorded(&self, journal: Arc<Journal>) -> Self {
        // Links are only seen when paths are walked, which needs a root.
        let mut root = self.root.clone();
        if root.is_none() && cfg!(target_os = "linux") {
            root = Some("/".into());
        }
        Self {
            root,
            journal: Some(journal),
            ..self.clone()
        }
    }

    /// The same files, for searches through what is none of a capture's business.
    pub fn unrecorded(&self) -> Self {
        Self {
            journal: None,
            ..self.clone()
        }
    }

    pub fn journal(&self) -> Option<&Journal> {
        self.journal.as_deref()
    }

    fn locate(&self, path: &Path, want: Want) -> io::Result<PathBuf> {
        // On Windows, `/proc` would be a folder of the current drive, which anyone can make.
        let is_linux_s =
            cfg!(windows) && self.root.is_none() && path.has_root() && !path.is_absolute();
        if self.are_out_of_reach || is_linux_s {
            return Err(io::ErrorKind::NotFound.into());
        }
        match &self.root {
            Some(root) => sysroot::resolve(root, path, want, self.journal()),
            None => Ok(path.to_owned()),
        }
    }

    /// The journal, if one is kept, and the path that it knows `real` by.
    fn journal_for<'a>(&self, real: &'a Path) -> Option<(&Journal, &'a Path)> {
        let journal = self.journal()?;
        let inside = real.strip_prefix(self.root.as_ref()?).ok()?;
        Some((journal, inside))
    }

    pub fn bytes(&self, path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        let real = self.locate(path.as_ref(), Want::File)?;
        let mut bytes = Vec::with_capacity(512);
        let outcome = open(&real)?
            .take(MAX_FILE_BYTES + 1)
            .read_to_end(&mut bytes);
        // Reading a file of sysfs is a call to its driver.
        call_returned();
        outcome?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        if let Some((journal, inside)) = self.journal_for(&real) {
            journal.set(inside, Entry::File(bytes.clone()));
        }
        Ok(bytes)
    }

    /// The kernel's log, a record a line. It is never put in a capture.
    pub fn kernel_log(&self) -> io::Result<String> {
        let real = self
            .unrecorded()
            .locate(Path::new("/dev/kmsg"), Want::File)?;
        kernel_log::read(open(&real)?)
    }

    /// The start of a file of any size. A capture does not keep it.
    pub fn first_bytes(&self, path: impl AsRef<Path>, count: usize) -> io::Result<Vec<u8>> {
        let real = self.locate(path.as_ref(), Want::File)?;
        let mut bytes = Vec::new();
        open(&real)?.take(count as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Where `path` leads once every link is followed.
    pub fn real_path(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        self.followed(path.as_ref(), Want::Anything)
    }

    /// The same for a folder, to which a link that was stored as a plain file leads too.
    pub fn real_dir(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        self.followed(path.as_ref(), Want::Directory)
    }

    fn followed(&self, path: &Path, want: Want) -> Option<PathBuf> {
        let real = self.locate(path, want).ok()?;
        match &self.root {
            Some(root) => Some(Path::new("/").join(real.strip_prefix(root).ok()?)),
            None => fs::canonicalize(real).ok(),
        }
    }

    pub fn text(&self, path: impl AsRef<Path>) -> Option<String> {
        let bytes = self.bytes(path).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// A file of one line, trimmed; `None` if it is missing, empty or not plain text.
    pub fn line(&self, path: impl AsRef<Path>) -> Option<String> {
        const LONGEST: usize = 256;
        let text = String::from_utf8(self.bytes(path).ok()?).ok()?;
        let line = text.trim_end_matches('\0').trim();
        if line.is_empty() || line.len() > LONGEST || line.contains(char::is_control) {
            return None;
        }
        Some(line.to_owned())
    }

    pub fn number<T: FromStr>(&self, path: impl AsRef<Path>) -> Option<T> {
        self.line(path)?.parse().ok()
    }

    /// A version such as `2.7.0-rc1`, without the build id that can follow it.
    pub fn version(&self, path: impl AsRef<Path>) -> Option<String> {
        let line = self.line(path)?;
        let version = line.split([',', '+']).next()?;
        if crate::text::version_numbers(version).len() < 2 {
            return None;
        }
        Some(version.to_owned())
    }

    pub fn link(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        let real = self.locate(path.as_ref(), Want::Link).ok()?;
        let target = match fs::read_link(&real) {
            Ok(target) => target,
            Err(_) if self.root.is_some() => sysroot::flattened_link(&real)?,
            Err(_) => return None,
        };
        if let Some((journal, inside)) = self.journal_for(&real) {
            journal.set(inside, Entry::Link(target.clone()));
        }
        Some(target)
    }

    /// The last part of a link's target, such as the name of a device's driver.
    pub fn link_name(&self, path: impl AsRef<Path>) -> Option<String> {
        Some(self.link(path)?.file_name()?.to_str()?.to_owned())
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.locate(path.as_ref(), Want::Anything)
            .is_ok_and(|real| real.exists())
    }

    /// The entries of `dir` that `select` gives a key for, in the order of those keys.
    pub fn entries<K: Ord>(
        &self,
        dir: impl AsRef<Path>,
        select: impl Fn(&str) -> Option<K>,
    ) -> Vec<(K, PathBuf)> {
        let dir = dir.as_ref();
        let Ok(listing) = self.locate(dir, Want::Directory).and_then(fs::read_dir) else {
            return Vec::new();
        };
        let mut entries = Vec::new();
        for entry in listing.map_while(Result::ok) {
            if let Some(name) = entry.file_name().to_str()
                && let Some(key) = select(name)
            {
                entries.push((key, dir.join(name)));
            }
        }
        entries.sort();
        if self.journal.is_some() {
            // Walking to an entry records it, so that the listing replays.
            for (_, path) in &entries {
                let _ = self.locate(path, Want::Anything);
            }
        }
        entries
    }

    /// The entries of `dir` named `prefix`, a number, `suffix`, in numeric order.
    pub fn numbered(
        &self,
        dir: impl AsRef<Path>,
        prefix: &str,
        suffix: &str,
    ) -> Vec<(u32, PathBuf)> {
        self.entries(dir, |name| {
            let digits = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
            // `parse` would take a sign.
            if digits.starts_with('+') {
                return None;
            }
            digits.parse().ok()
        })
    }

    /// Asks without opening the node, which would wake or claim the device.
    pub fn access(&self, path: impl AsRef<Path>) -> Access {
        let Ok(real) = self.locate(path.as_ref(), Want::Anything) else {
            return Access::Missing;
        };
        match may_open(&real) {
            Ok(()) => Access::Granted,
            Err(error) => {
                // A capture must not show a node that could not be opened as one that can.
                if let Some((journal, inside)) = self.journal_for(&real) {
                    journal.forget(inside);
                }
                Access::of_error(&error)
            }
        }
    }
}

/// A file that holds one number and is kept open, for reads of one system call and no allocation.
pub(crate) struct PinnedNumber {
    path: PathBuf,
    file: OnceLock<File>,
}

impl PinnedNumber {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: OnceLock::new(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn read(&self, files: &Files) -> Option<u64> {
        let file = match self.file.get() {
            Some(file) => file,
            None => {
                let real = files.locate(&self.path, Want::File).ok()?;
                let file = open(&real).ok()?;
                self.file.get_or_init(|| file)
            }
        };
        let mut buffer = [0; 32];
        #[cfg(unix)]
        let length = rustix::io::pread(file, &mut buffer, 0).ok()?;
        #[cfg(windows)]
        let length = std::os::windows::fs::FileExt::seek_read(file, &mut buffer, 0).ok()?;
        let digits = str::from_utf8(buffer[..length].trim_ascii()).ok()?;
        digits.parse().ok()
    }
}

fn open(real: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
    options.read(true).open(real)
}

#[cfg(unix)]
fn may_open(real: &Path) -> io::Result<()> {
    use rustix::fs::Access;
    // In a capture a node is a plain file, often on read-only storage.
    let mode = if fs::metadata(real)?.is_file() {
        Access::READ_OK
    } else {
        Access::READ_OK | Access::WRITE_OK
    };
    Ok(rustix::fs::access(real, mode)?)
}

#[cfg(not(unix))]
fn may_open(real: &Path) -> io::Result<()> {
    fs::metadata(real).map(drop)
}
