//! What earlier releases wrote opens whole.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use testkit::assert_within;

use crate::support::*;

fn document(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn status(flag: &str, path: &Path) -> Value {
    accelinfo(&["--json", flag, text(path)]).exits(0).json()
}

#[test]
fn a_snapshot_of_the_first_release_replays() {
    let path = repository().join("crates/accelinfo/tests/stored/5e2ba7d-snapshot.json");
    let replayed = status("--simulate", &path);
    assert_within(&document(&path), &replayed, "");
    assert_eq!(replayed["version"], Value::Null);
}

/// It is in an archive, as Windows cannot check out names with the colons of a PCI address.
#[test]
fn a_capture_of_the_first_release_replays_from_its_snapshot_and_from_its_files() {
    let archive = repository().join("crates/accelinfo/tests/stored/5e2ba7d-capture.tar.gz");
    let folder = TempDir::new().unwrap();
    Command::new("tar")
        .args(["-xzf", text(&archive)])
        .current_dir(&folder)
        .exits(0);
    let snapshot = folder.path().join("snapshot.json");
    let stored = document(&snapshot);
    assert_eq!(stored["devices"].as_array().unwrap().len(), 3);

    let from_snapshot = status("--simulate", &snapshot);
    let from_files = status("--sysroot", &folder.path().join("root"));
    for key in ["host", "devices", "notes"] {
        assert_within(&stored[key], &from_snapshot[key], key);
        assert_within(&stored[key], &from_files[key], key);
    }
}
