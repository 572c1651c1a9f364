//! `accelinfo fit`

use serde_json::json;
use tempfile::TempDir;
use testkit::models::{self, Q4_K};

use crate::documents::assert_conforms;
use crate::support::*;

/// 37 GiB of weights, and 128 KiB of cache for a token.
fn folder_with(family: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let header = models::gguf_header(
        &models::gguf_keys(family, json!({})),
        &[("a", 70_553_706_496, Q4_K)],
    );
    models::write(folder.path().join("m.gguf"), header);
    folder
}

#[test]
fn each_verdict_has_its_page_its_document_and_its_exit_code() {
    let cards = |count: u32, used: u32| {
        json!([{"vendor": "nvidia", "name": "RTX 4090", "vram_mb": 24564, "used_mb": used, "count": count}]).to_string()
    };
    let mut pages = String::new();
    for (family, rig, context, verdict) in [
        ("llama", cards(4, 0), "80000", "fits"),
        ("llama", cards(2, 0), "80000", "tight"),
        ("llama", cards(1, 0), "8192", "no"),
        ("llama", cards(2, 9000), "8192", "no"),
        ("no\x1b[2Jvel", cards(2, 0), "8192", "unknown"),
    ] {
        let folder = folder_with(family);
        let ask = |more: &[&str]| {
            let mut command = on_rig(&rig, &["fit", "m.gguf", "--context", context]);
            command
                .args(more)
                .current_dir(&folder)
                .exits((verdict != "fits").into())
        };
        let document = ask(&["--json"]).json();
        assert_conforms("fit", &document);
        assert_eq!(document["verdict"], verdict);
        pages += &(ask(&[]).stdout + "\n");
    }
    assert!(!pages.contains('\x1b'));
    insta::assert_snapshot!(pages);
}

#[test]
fn the_command_that_it_names_takes_the_devices_that_it_names() {
    let folder = folder_with("llama");
    let fit = on_rig(
        "a100-bridged",
        &["fit", "m.gguf", "--sequences", "64", "--json"],
    )
    .current_dir(&folder)
    .exits(0)
    .json();
    assert_eq!(fit["devices"], json!(["nvidia:0", "nvidia:1"]));
    let words: Vec<String> = serde_json::from_value(fit["command"].clone()).unwrap();
    let mut run = on_rig("a100-bridged", &["run", "--indices"]);
    run.args(&words[2..])
        .args(["printenv", "CUDA_VISIBLE_DEVICES"]);
    assert_eq!(run.exits(0).stdout, "0,1\n");
}

#[test]
fn bad_input_exits_2() {
    let folder = folder_with("llama");
    for (arguments, cause) in [
        (&["absent.gguf"][..], "cannot read absent.gguf"),
        (&["m.gguf", "--context", "0"], "must be from 1"),
        (&["m.gguf", "--cache-type", "q3"], "not one of f32"),
    ] {
        assert_has(
            on_rig("dgx-h100", &["fit"])
                .args(arguments)
                .current_dir(&folder)
                .exits(2)
                .stderr,
            cause,
        );
    }
}
