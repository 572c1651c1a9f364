//! Imports run one way, in the order that docs/architecture.md gives.

use std::fs;
use std::path::Path;

use testkit::Machine;

const LAYERS: &[&str] = &[
    "error",
    "text",
    "model",
    "system",
    "host",
    "platforms",
    "ledger",
    "simulate",
    "judge",
    "programs",
    "weights",
    "discovery",
    "monitor",
    "launch",
    "capture",
    "probe",
    "survey",
    "lib",
];

/// The first word of each path that starts with `crate::`, outside comments and tests.
fn imports(source: &str) -> Vec<&str> {
    let code = source.split("#[cfg(test)]\nmod tests").next().unwrap();
    let mut names = Vec::new();
    for line in code.lines() {
        // An exported macro's paths are its caller's.
        if line.trim().starts_with("//") || line.contains("$crate") {
            continue;
        }
        for path in line.split("crate::").skip(1) {
            let words = path.split(|c: char| !c.is_alphanumeric());
            let count = if path.starts_with('{') { usize::MAX } else { 1 };
            names.extend(words.filter(|word| !word.is_empty()).take(count));
        }
    }
    names
}

#[test]
fn no_module_imports_from_a_later_one() {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in Machine::files_under(&sources) {
        let top = file.strip_prefix(&sources).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        if module == "fuzzing" {
            continue;
        }
        let layer = LAYERS.iter().position(|name| *name == module);
        let allowed = &LAYERS[..=layer.unwrap_or_else(|| panic!("{module} is in no layer"))];
        for name in imports(&fs::read_to_string(&file).unwrap()) {
            assert!(
                allowed.contains(&name) || name.starts_with("Error"),
                "{} imports {name}",
                file.display()
            );
        }
    }
}
