//! Machines built in a temporary folder from the descriptions in `machines/`.
//!
//! | line | meaning |
//! |---|---|
//! | `pci ADDRESS VENDOR:DEVICE CLASS [DRIVER]` | makes a PCI function, and enters its folder |
//! | `[PATH]` | enters a folder: absolute, or relative to the last PCI function |
//! | `NAME = TEXT` | a file, with a newline added. `\n`, `\t` and `\0` are escapes |
//! | `NAME -> TARGET` | a link |
//! | `nodes NAME...` | empty files under `/dev` |
//! | `tool NAME` | a tool, which runs `/tools/NAME.sh`. `/tools` lies beside the root |

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

const HOME: &str = env!("CARGO_MANIFEST_DIR");

pub struct Machine(TempDir);

impl Machine {
    pub fn empty() -> Self {
        let machine = Self(TempDir::new().unwrap());
        for dir in [machine.root(), machine.tools()] {
            fs::create_dir(dir).unwrap();
        }
        machine
    }

    /// Builds the descriptions with these names, one on top of the other.
    pub fn of(names: &[&str]) -> Self {
        let machine = Self::empty();
        for name in names {
            machine.add(&fs::read_to_string(format!("{HOME}/machines/{name}.txt")).unwrap());
        }
        machine
    }

    /// The name of every description of accelerators.
    pub fn names() -> Vec<String> {
        let files = fs::read_dir(format!("{HOME}/machines")).unwrap();
        let mut names: Vec<String> = files
            .map(|file| {
                file.unwrap()
                    .path()
                    .file_stem()
                    .unwrap()
                    .to_str()
                    .unwrap()
                    .to_owned()
            })
            .collect();
        names.retain(|name| name != "host");
        names.sort();
        names
    }

    pub fn root(&self) -> PathBuf {
        self.0.path().join("root")
    }

    pub fn tools(&self) -> PathBuf {
        self.0.path().join("tools")
    }

    /// Where a path of the machine really is.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let inside = path.as_ref().strip_prefix("/").unwrap();
        if inside.starts_with("tools") {
            self.0.path().join(inside)
        } else {
            self.root().join(inside)
        }
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.prepared(path), content).unwrap();
        self
    }

    pub fn link(&self, path: impl AsRef<Path>, target: &str) -> &Self {
        let path = self.prepared(path);
        let _ = fs::remove_file(&path);
        symlink(target, path).unwrap();
        self
    }

    pub fn remove(&self, path: &str) -> &Self {
        fs::remove_file(self.path(path))
            .or_else(|_| fs::remove_dir_all(self.path(path)))
            .unwrap();
        self
    }

    /// A script that is run is never itself written, which could fail with "text file busy".
    pub fn tool(&self, name: &str, script: &str) -> &Self {
        self.link(format!("/tools/{name}"), &format!("{HOME}/tools/launcher"))
            .write(format!("/tools/{name}.sh"), script)
    }

    /// The arguments of each run of a tool.
    pub fn tool_runs(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.tools().join(format!("{name}.log")))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// Every file and link under the root.
    pub fn files(&self) -> Vec<PathBuf> {
        Self::files_under(&self.root())
    }

    pub fn files_under(dir: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(dir).unwrap().map(Result::unwrap);
        entries
            .flat_map(|entry| {
                if entry.file_type().unwrap().is_dir() {
                    Self::files_under(&entry.path())
                } else {
                    vec![entry.path()]
                }
            })
            .collect()
    }

    fn prepared(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn add(&self, description: &str) -> &Self {
        let (mut function, mut dir) = (PathBuf::from("/"), PathBuf::from("/"));
        for line in description
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["pci", address, ids, class, ref driver @ ..] => {
                    function = self.add_function(address, ids, class, driver.first().copied());
                    dir = function.clone();
                }
                ["nodes", ref names @ ..] => names
                    .iter()
                    .for_each(|name| _ = self.write(format!("/dev/{name}"), "")),
                ["tool", name] => {
                    _ = self.tool(
                        name,
                        &fs::read_to_string(format!("{HOME}/tools/{name}.sh")).unwrap(),
                    )
                }
                [name, "->", target] => _ = self.link(dir.join(name), target),
                [name, "=", ..] => {
                    let text = line.split_once('=').unwrap().1.trim();
                    self.write(
                        dir.join(name),
                        text.replace("\\n", "\n")
                            .replace("\\t", "\t")
                            .replace("\\0", "\0")
                            + if text.ends_with("\\0") { "" } else { "\n" },
                    );
                }
                _ => {
                    dir = function.join(
                        line.strip_prefix('[')
                            .and_then(|line| line.strip_suffix(']'))
                            .expect(line),
                    )
                }
            }
        }
        self
    }

    /// `place` is an address, or a whole path from a host bridge such as `pci0000:2b`.
    fn add_function(&self, place: &str, ids: &str, class: &str, driver: Option<&str>) -> PathBuf {
        let (bridges, address) = place.rsplit_once('/').unwrap_or(("pci0", place));
        let dir = PathBuf::from(format!("/sys/devices/{bridges}/{address}"));
        let (vendor, device) = ids.split_once(':').unwrap();
        for (name, value) in [("vendor", vendor), ("device", device), ("class", class)] {
            self.write(dir.join(name), format!("0x{value}\n"));
        }
        let bound = driver
            .map(|driver| format!("DRIVER={driver}\n"))
            .unwrap_or_default();
        self.write(
            dir.join("uevent"),
            format!("{bound}PCI_CLASS={class}\nPCI_ID={ids}\n"),
        );
        driver.inspect(|driver| {
            _ = self.link(
                dir.join("driver"),
                &format!("../../../bus/pci/drivers/{driver}"),
            )
        });
        self.link(
            format!("/sys/bus/pci/devices/{address}"),
            &format!("../../../devices/{bridges}/{address}"),
        );
        dir
    }
}
