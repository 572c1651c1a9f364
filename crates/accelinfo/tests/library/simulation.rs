use accelinfo::{ErrorKind, NoteKind, PRESETS, Probe, SIMULATE_VAR, Snapshot, State, Vendor};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::masks::saved;
use crate::support::*;

#[test]
fn given_values_are_exact_and_the_rest_unknown() {
    let rig = json!({"devices": [{"vendor": "AMD", "arch": "gfx1030", "vram_mb": 16384, "count": 2}, {"vendor": "apple", "name": "Mine", "used_mb": 5, "unified": true}], "notes": ["hello"]});
    let snapshot = simulated(rig, &[]).monitor().snapshot();
    assert_eq!(
        (
            ids(&snapshot).as_str(),
            snapshot.simulated,
            snapshot.host.memory_total_bytes
        ),
        ("amd:0 amd:1 apple:0", true, None)
    );
    let card = snapshot.status("amd:1");
    assert_eq!(
        (
            card.memory().used_bytes,
            card.memory().available_mib(),
            card.device.unified_memory,
            &card.processes
        ),
        (Some(0), Some(16384), None, &None)
    );
    assert_eq!(
        (
            snapshot.sample("amd:1").temperature_celsius,
            snapshot.status("apple:0").memory().available_bytes
        ),
        (None, None)
    );
    assert_eq!(notes(&snapshot, NoteKind::Info), "hello");
}

#[test]
fn what_scripts_write_reads_like_a_plain_rig() {
    let plain = r#"{"devices": [{"vendor": "amd", "vram_mb": 8, "count": 2}], "notes": ["hello"]}"#;
    let loose = r#"{
        "devices": [{"vendor": "intel", "vendor": " Amd", "vram_mb": 8.0, "count": 2e0,
                     "arch": null, "name": null, "uuid": null, "used_mb": null, "unified": null}],
        "notes": [{"message": "hello", "kind": null, "vendor": null, "device": null, "fix": null}]
    }"#;
    let plain = simulated(plain, &[]).survey();
    let loose = simulated(loose, &[]).survey();
    assert_eq!(ids(&loose), "amd:0 amd:1");
    assert_eq!(loose.devices, plain.devices);
    assert_eq!(loose.notes, plain.notes);
}

#[test]
fn the_variable_is_read_and_the_builder_outranks_it() {
    let builder = Probe::builder().env([(SIMULATE_VAR, "mig")]);
    assert_eq!(builder.clone().build().unwrap().survey().devices.len(), 6);
    assert_eq!(
        builder
            .simulate("[]")
            .build()
            .unwrap()
            .survey()
            .devices
            .len(),
        0
    );
}

#[test]
fn a_malformed_rig_names_the_place() {
    let cases = [
        (
            r#"[{"vendor":"amd"},{"vendor":"amd","vram":1}]"#,
            r#"devices[1] has the unknown key "vram""#,
        ),
        (r#"[{"vendor":"nvida"}]"#, "devices[0].vendor"),
        (
            r#"[{"vendor":"amd","vram_mb":"16GB"}]"#,
            "devices[0].vram_mb",
        ),
        (
            r#"[{"vendor":"amd","vram_mb":1,"used_mb":2}]"#,
            "devices[0].used_mb",
        ),
        (
            r#"[{"vendor":"amd","vram_mb":18446744073709551615}]"#,
            "too large",
        ),
        (r#"[{"vendor":"amd","arch":"sm_90"}]"#, "devices[0].arch"),
        (r#"{"device":[]}"#, r#"unknown key "device""#),
        (r#"{"vendor":"amd"}"#, "in a list"),
        (r#"{"note":[]}"#, "the keys are devices, notes"),
        (r#"[{"nam":1}]"#, "the keys are vendor, arch, vram_mb,"),
        (r#"{"notes":[]}"#, r#"no "devices" list"#),
        (r#"{"devices":{}}"#, "devices must be a list"),
        (r#"[["amd"]]"#, "devices[0] must be an object"),
        (r#"[{"vendor":null}]"#, "devices[0].vendor: it is missing"),
        (
            r#"[{"vendor":"amd","count":1.5}]"#,
            "devices[0].count: expected a whole number",
        ),
        (r#"[{"vendor":"nvidia","arch":9.0}]"#, "a string in quotes"),
        (
            r#"[{"vendor":"amd","name":[]}]"#,
            "name: invalid type: list",
        ),
        (
            r#"[{"vendor":"amd","name":{}}]"#,
            "name: invalid type: object",
        ),
        (
            r#"{"devices":[],"notes":["a",{}]}"#,
            "notes[1].message: it is missing",
        ),
        ("[\n{\"vendor\":\"amd\",}]", "line 2"),
        ("[{'vendor':'amd'}]", "double quotes"),
        ("[{vendor:amd}]", "shell"),
        (
            r#"[{"vendor":"amd","unified":True}]"#,
            "JSON writes null, true",
        ),
        (r#"{"schema":2,"devices":[]}"#, "schema is 2"),
        (
            r#"{"schema":1,"devices":[{"id":"amd:0"}]}"#,
            "devices[0]: missing field",
        ),
        ("dgx", "dgx-h100"),
        (&"[".repeat(100_000), "recursion limit"),
    ];
    for (rig, place) in cases {
        let error = Probe::builder().simulate(rig).build().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert_has(error, place);
    }
}

#[test]
fn a_file_from_powershell_reads_like_a_clean_one() {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        "\u{feff}[\r\n{\"vendor\": \"NVIDIA\", \"name\": \"é\"}\r\n]\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    )
    .unwrap();
    assert_eq!(
        simulated(file.path().display(), &[]).survey().devices[0].name,
        "é"
    );
}

#[test]
fn utf16_without_a_byte_order_mark_is_named_as_the_cause() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let units = r#"[{"vendor": "amd", "name": "Café"}]"#.encode_utf16();
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, units.flat_map(to_bytes).collect::<Vec<_>>()).unwrap();
        let builder = Probe::builder().simulate(file.path().to_str().unwrap());
        assert_has(
            builder.build().unwrap_err(),
            "UTF-16 without a byte order mark",
        );
    }
}

#[test]
fn a_huge_count_is_cut_at_the_limit() {
    let survey = simulated(
        r#"[{"vendor":"amd","count":1000000000000},{"vendor":"amd"},{"vendor":"intel"}]"#,
        &[],
    )
    .survey();
    assert_eq!(survey.devices.len(), 257);
    assert_has(notes(&survey, NoteKind::LimitReached), "256 amd");
}

#[test]
fn saved_output_replays_with_visibility_worked_out_afresh() {
    let masked = simulated("dgx-h100", &[("CUDA_VISIBLE_DEVICES", "7")]);
    let (snapshot, survey) = (masked.monitor().snapshot(), masked.survey());
    let replayed = simulated(json!(snapshot), &[]).monitor().snapshot();
    assert_eq!(
        (
            replayed.device("nvidia:7").runtime_index,
            replayed.notes.len()
        ),
        (Some(7), 0)
    );
    assert_eq!(
        (
            replayed.sample("nvidia:0"),
            &replayed.status("nvidia:0").processes
        ),
        (
            snapshot.sample("nvidia:0"),
            &snapshot.status("nvidia:0").processes
        )
    );
    assert_eq!(
        simulated(json!(survey), &[("CUDA_VISIBLE_DEVICES", "7")])
            .survey()
            .devices,
        survey.devices
    );
}

#[test]
fn a_newer_release_s_keys_and_names_are_tolerated() {
    let document = json!({"schema": 1, "new": 1, "devices": [saved("gaudi:0", json!({"kind": "dpu", "state": "resting", "new": [1], "sample": {"new": 2}}))], "notes": [{"kind": "new", "message": "m"}]});
    let snapshot = simulated(&document, &[]).monitor().snapshot();
    let status = &snapshot.devices[0];
    assert_eq!(
        [
            status.device.vendor.as_str(),
            status.device.kind.as_str(),
            status.state.as_str()
        ],
        ["gaudi", "dpu", "resting"]
    );
    assert!(serde_json::from_value::<Snapshot>(document).is_ok());
}

/// The file is of schema 1 and must never be edited: it stands for what users have stored.
#[test]
fn a_stored_snapshot_opens_whole() {
    let stored = include_str!("../stored/schema-1.json");
    testkit::assert_within(
        &serde_json::from_str(stored).unwrap(),
        &json!(simulated(stored, &[]).monitor().snapshot()),
        "",
    );
}

#[test]
fn presets_are_seeded_and_move() {
    for preset in PRESETS {
        let start = |seed| {
            Clock::install(
                Probe::builder()
                    .simulate(*preset)
                    .env(testkit::NO_ENV)
                    .simulation_seed(seed),
            )
        };
        let ((clock, probe), (_, twin), (_, other)) = (start(1), start(1), start(2));
        let monitor = probe.monitor();
        let first = monitor.snapshot().devices;
        assert!(first.iter().all(|status| status.state == State::Active));
        assert_eq!(first, twin.monitor().snapshot().devices);
        assert_ne!(first, other.monitor().snapshot().devices);
        clock.advance(5);
        assert_ne!(first, monitor.snapshot().devices, "{preset}");
    }
    assert!(
        simulated("mixed", &[])
            .survey()
            .devices
            .iter()
            .map(|device| &device.vendor)
            .eq(Vendor::KNOWN)
    );
}
