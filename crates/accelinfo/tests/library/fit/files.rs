use std::fs;

use accelinfo::NumberFormat;
use serde_json::json;
use testkit::models::{F32, Q4_K, config, gguf_header, gguf_keys, merged, safetensors_header};

use super::*;

fn llama(more: Value) -> Value {
    merged(gguf_keys("llama", json!({})), more)
}

#[test]
fn a_gguf_file_is_known_by_its_content_and_a_newer_type_by_its_place() {
    let folder = Folder::new();
    let keys = llama(
        json!({"tokens": vec!["word"; 5000], "scores": vec![1; 5000], "template": "x".repeat(5000)}),
    );
    let model = folder.gguf(
        "sha256-1f",
        &keys,
        &[
            ("a", 512, (99, 160)),
            ("b", 512, Q4_K),
            ("c", 256, (99, 160)),
        ],
    );
    assert_eq!(folder.fit(&model).weights_bytes, Some(320 + 288 + 160));
    assert_has(
        folder
            .ask(model, FitRequest::new().dtype(NumberFormat::F16))
            .unwrap_err(),
        "takes no dtype",
    );
}

#[test]
fn any_shard_or_their_folder_stands_for_all() {
    let folder = Folder::new();
    let split = json!({"split.count": 2, "split.tensors.count": 2});
    let first = folder.gguf(
        "m/m-00001-of-00002.gguf",
        &llama(split.clone()),
        &[("a", 256, F32)],
    );
    folder.refuses(
        &first,
        "m-00002-of-00002.gguf: this part of the model is missing",
    );
    let second = folder.gguf("m/m-00002-of-00002.gguf", &split, &[("b", 512, F32)]);
    folder.gguf(
        "m/mmproj-f16.gguf",
        &gguf_keys("clip", json!({})),
        &[("v", 1 << 20, F32)],
    );
    folder.text("m/._m-00001-of-00002.gguf", "from macOS");
    for model in [&first, &second, &folder.path("m")] {
        let fit = folder.fit(model);
        assert_eq!(
            (fit.weights_bytes, fit.cache_bytes),
            (Some(3072), Some(GIB))
        );
        assert_has(
            notes_of(&fit),
            "mmproj-f16.gguf is not counted, and takes 4 MiB",
        );
    }
    folder.gguf("m/m-00002-of-00002.gguf", &split, &[]);
    folder.refuses(&first, "not of one model");
    fs::rename(first, folder.path("m/renamed.gguf")).unwrap();
    folder.refuses(folder.path("m/renamed.gguf"), "one of 2 shards");
    folder.refuses(folder.path("m"), "holds 2 models, so name one");
}

#[test]
fn the_index_says_which_safetensors_are_the_model() {
    let folder = Folder::new();
    let index = |second: &str| json!({"weight_map": {"a": "one.safetensors", "b": second}});
    folder.text("m/model.safetensors.index.json", index("two.safetensors"));
    folder.safetensors("m/consolidated.safetensors", &[("all", "F16", &[1000])]);
    let first = folder.safetensors("m/one.safetensors", &[("a", "F16", &[10])]);
    folder.refuses(
        folder.path("m"),
        "two.safetensors: this part of the model is missing",
    );
    folder.safetensors("m/two.safetensors", &[("b", "F16", &[20])]);
    for model in [first, folder.path("m")] {
        assert_eq!(folder.fit(model).weights_bytes, Some(60));
    }
    folder.text(
        "m/model.safetensors.index.json",
        index("../two.safetensors"),
    );
    folder.refuses(folder.path("m"), "outside its folder");
}

#[test]
fn shards_with_no_index_may_count_from_0() {
    let folder = Folder::new();
    for number in 0..=2 {
        folder.safetensors(
            &format!("m/model-0000{number}-of-00002.safetensors"),
            &[("a", "F16", &[10])],
        );
    }
    assert_eq!(folder.fit(folder.path("m")).weights_bytes, Some(60));
}

#[test]
fn a_gguf_file_in_a_folder_of_its_own_comes_before_the_config() {
    let folder = Folder::new();
    folder.text("m/config.json", config(json!({})));
    folder.gguf("m/Q4_K/m.gguf", &llama(json!({})), &[("a", 256, Q4_K)]);
    assert_eq!(folder.fit(folder.path("m")).weights_bytes, Some(144));
}

#[test]
fn a_name_is_looked_up_in_hugging_faces_cache() {
    let folder = Folder::new();
    folder.refuses("lab/tiny", "models--lab--tiny; nothing is downloaded");
    let at = |name: &str| format!("hub/models--lab--tiny/{name}");
    folder.text(&at("snapshots/new/config.json"), config(json!({})));
    assert!(folder.fit("lab/tiny").weights_computed);

    folder.safetensors(
        &at("snapshots/a-former/model.safetensors"),
        &[("a", "BF16", &[9])],
    );
    folder.refuses("lab/tiny", "no main revision");
    folder.text(&at("refs/main"), "new");
    folder.text(&at("blobs/1f.incomplete"), "");
    folder.refuses("lab/tiny", "download is cut off or under way");
    folder.safetensors(
        &at("snapshots/new/model.safetensors"),
        &[("a", "BF16", &[4])],
    );
    assert_eq!(folder.fit("lab/tiny").weights_bytes, Some(8));
    assert_eq!(folder.fit(folder.path(&at(""))).weights_bytes, Some(8));
}

#[test]
fn a_download_that_is_cut_anywhere_says_so() {
    let folder = Folder::new();
    let gguf = gguf_header(&llama(json!({"tokens": ["a", "b"]})), &[("a", 32, F32)]);
    let safetensors = safetensors_header(&[("a", "F32", &[8])]);
    let json = (config(json!({})).to_string().into_bytes(), 0);
    for (name, file) in [
        ("m.gguf", gguf),
        ("m.safetensors", safetensors),
        ("c.json", json),
    ] {
        let path = models::write(folder.path(name), file);
        let whole = fs::read(&path).unwrap();
        for length in 0..whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            folder.refuses(&path, "it is cut off");
        }
    }
}

#[test]
fn what_is_no_model_is_named_for_what_it_is() {
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:1f\nsize 9\n";
    for (name, content, cause) in [
        ("model.safetensors", pointer, "Git LFS pointer"),
        ("m.gguf", pointer, "Git LFS pointer"),
        ("pytorch_model.bin", "PK\x03\x04", "pickle"),
        ("model.safetensors", "PK\x03\x04", "pickle"),
        ("model.safetensors", "some other text", "not safetensors"),
        ("m.gguf", "some other text", "does not start as a GGUF"),
        ("m.gguf", "GGUF\0\0\0\x03", "version 2 or 3"),
        (
            "m.gguf",
            "GGUF\x03\0\0\0\0\0\0\x7f\0\0\0\0",
            "the limit is 100000",
        ),
        ("config.json", "<!DOCTYPE html>", "web page"),
        ("config.json", "{\"name\": 1}", "no model_type"),
        (
            "config.json",
            r#"{"model_type": "gpt2", "n_embd": 8, "n_head": "two"}"#,
            "\"two\", and must be a whole number",
        ),
    ] {
        let folder = Folder::new();
        folder.text("m/config.json", config(json!({})));
        folder.refuses(folder.text(&format!("m/{name}"), content), cause);
        folder.refuses(folder.path("m"), cause);
    }
    let folder = Folder::new();
    folder.text("config.json", config(json!({})));
    folder.refuses(
        folder.safetensors("adapter_model.safetensors", &[("a", "F16", &[8])]),
        "adapter",
    );
    folder.refuses(
        folder.gguf("vocabulary.gguf", &llama(json!({})), &[]),
        "not a whole model",
    );
}

#[test]
fn a_config_reads_alike_however_it_was_saved() {
    let folder = Folder::new();
    let text = config(json!({"limit": [0.0, 7]})).to_string();
    let clean = folder.fit(folder.text("config.json", &text));
    let utf16 = format!("\u{feff}{text}\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        utf16,
        text.replace(",7]", ",Infinity]").into_bytes(),
        text.replace("4096", "4096.0").into_bytes(),
    ] {
        assert_eq!(
            folder.fit(models::write(folder.path("config.json"), (bytes, 0))),
            clean
        );
    }
}

#[cfg(unix)]
#[test]
fn a_pipe_that_nobody_writes_to_is_not_waited_for() {
    let folder = Folder::new();
    let pipe = folder.path("model.safetensors");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    testkit::in_time("it gives up", move || {
        folder.refuses(pipe, "cut off");
        folder.refuses(folder.path(""), "not a regular file");
    });
}
