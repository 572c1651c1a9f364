//! `targets --torch` and `doctor --python`.

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;

use crate::documents::assert_conforms;
use crate::support::*;

/// Its name makes the platform the same wherever this runs.
const GH200: &str =
    r#"[{"vendor": "nvidia", "name": "NVIDIA GH200", "arch": "sm_90", "count": 2}]"#;

/// It fails the test if it is imported.
fn install_cpu_torch(packages: &Path) {
    let package = packages.join("torch");
    fs::create_dir_all(&package).unwrap();
    fs::write(package.join("version.py"), "__version__ = '2.9.0+cpu'\n").unwrap();
    fs::write(package.join("__init__.py"), "import os; os._exit(9)\n").unwrap();
}

#[test]
fn the_advice_gives_whole_commands_and_its_date() {
    let page = on_rig(GH200, &["targets", "--torch", "2.9"])
        .env("COLUMNS", "40")
        .exits(0)
        .stdout;
    let command =
        "pip install \"torch==2.9.*\" --index-url https://download.pytorch.org/whl/cu130\n";
    assert_has(&page, &format!("\n  {command}  uv {command}"));

    let document = on_rig(GH200, &["targets", "--torch", "2.9", "--json"])
        .exits(0)
        .json();
    assert_conforms("targets", &document);
    assert_eq!(
        document["torch"],
        json!({"version": "2.9", "flavour": "cu130", "index_url": "https://download.pytorch.org/whl/cu130"})
    );
    assert_has(
        &page,
        document["torch_advice"]["table_date"].as_str().unwrap(),
    );
}

#[test]
fn a_version_that_the_table_lacks_gets_no_command() {
    let page = on_rig(GH200, &["targets", "--torch", "9.9"])
        .exits(1)
        .stdout;
    assert_has(&page, "unknown");
    assert!(!page.contains("pip install"), "{page}");
    assert_has(
        on_rig(GH200, &["targets", "--torch", "new"])
            .exits(2)
            .stderr,
        "such as 2.8",
    );
}

#[test]
fn check_takes_a_cmake_flag_and_a_flavour() {
    on_rig(
        GH200,
        &["targets", "--check", "-DCMAKE_CUDA_ARCHITECTURES=75;80"],
    )
    .exits(0);
    let page = on_rig(GH200, &["targets", "--check", "cu128", "--torch", "2.10"])
        .exits(1)
        .stdout;
    assert_has(
        page,
        "for torch 2.10 with cu128, it is not known whether the driver",
    );
}

#[test]
fn doctor_judges_the_active_environment_and_says_each_thing_once() {
    let environment = TempDir::new().unwrap();
    install_cpu_torch(&environment.path().join("lib/python3.10/site-packages"));
    let doctor = |more: &[&str]| {
        let mut command = on_rig(GH200, &["doctor", "--python"]);
        command.args(more).env("VIRTUAL_ENV", environment.path());
        command.exits(1)
    };
    let page = doctor(&[]).stdout;
    assert_has(
        &page,
        "• nvidia:0-1: torch 2.9 with cpu will not use this GPU",
    );
    assert_has(&page, "\n  pip install \"torch==2.14.*\" --index-url");
    assert!(
        page.lines().take(4).all(|line| line.chars().count() <= 80),
        "{page}"
    );

    let document = doctor(&["--json"]).json();
    assert_conforms("doctor", &document);
    assert_eq!(document["devices"][0]["checks"]["torch"], false);
    assert_eq!(document["python"]["version"], "3.10");
}

#[test]
fn doctor_refuses_what_is_no_python() {
    let refusal = on_rig(GH200, &["doctor", "--python", "no/such/python"]).exits(2);
    assert_has(refusal.stderr, "there is no interpreter or environment");
}

#[test]
#[ignore = "needs python3"]
fn an_interpreter_says_where_its_torch_is_without_importing_it() {
    let packages = TempDir::new().unwrap();
    install_cpu_torch(packages.path());
    let document = on_rig(GH200, &["doctor", "--json", "--python", "python3"])
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("PYTHONPATH", packages.path())
        .exits(1)
        .json();
    assert_eq!(document["python"]["torch"]["version"], "2.9.0+cpu");
}
