use accelinfo::{FitVerdict::*, NumberFormat, Request};
use proptest::prelude::*;
use serde_json::json;
use testkit::models::{BF16, F32, config, gguf_keys};

use super::*;

impl Folder {
    /// A model that takes so much with its usual cache of 1 GiB.
    fn model_of(&self, mebibytes: u64) -> PathBuf {
        self.gguf(
            "m.gguf",
            &gguf_keys("llama", json!({})),
            &[("a", (mebibytes * MIB - GIB) / 4, F32)],
        )
    }

    fn on(&self, rig: impl ToString, mebibytes: u64) -> Fit {
        self.probe(rig, &[])
            .fit(self.model_of(mebibytes), &FitRequest::new())
            .unwrap()
    }
}

/// Idle cards of so many MiB. Those of one size have one name.
fn cards(sizes: &[u64]) -> Value {
    let card =
        |size: &u64| json!({"vendor": "nvidia", "name": format!("Card {size}"), "vram_mb": size});
    sizes.iter().map(card).collect()
}

#[test]
fn the_verdict_turns_at_the_margin_and_at_the_memory() {
    let folder = Folder::new();
    for (size, needs, verdict) in [
        (8000, 6976, Fits),
        (8000, 6977, Tight),
        (8000, 8000, Tight),
        (8000, 8001, No),
        (80_000, 73_600, Fits),
        (80_000, 73_601, Tight),
    ] {
        let fit = folder.on(cards(&[size]), needs);
        assert_eq!(
            (fit.verdict, fit.devices.len()),
            (verdict, usize::from(verdict != No)),
            "{needs}"
        );
    }
}

#[test]
fn it_takes_the_fewest_devices_and_warns_of_a_count_that_does_not_divide_the_heads() {
    let folder = Folder::new();
    let fit = folder.on(cards(&[24_000; 4]), 47_000);
    assert_eq!(
        fit.command.as_ref().unwrap().join(" "),
        "accelinfo run --count 3 --memory 17029M --"
    );
    assert_has(
        notes_of(&fit),
        "3 devices do not divide the model's 32 heads",
    );
    assert_has(notes_of(&fit), "or take 4 devices");
    assert_eq!(notes_of(&folder.on(cards(&[24_000; 4]), 40_000)), "");
    assert_has(
        notes_of(&folder.on(cards(&[8000; 16]), 110_000)),
        "2 copies of the cache",
    );
}

#[test]
fn unequal_cards_take_unequal_parts() {
    let folder = Folder::new();
    let busy = json!([{"vendor": "nvidia", "vram_mb": 24_000, "used_mb": 3000}, {"vendor": "nvidia", "vram_mb": 12_000, "count": 2}]);
    assert_has(
        notes_of(&folder.on(busy, 30_000)),
        "nvidia:0: other work is running",
    );
    let fit = folder.on(cards(&[24_000, 12_000, 12_000]), 30_000);
    assert_eq!((fit.verdict, fit.devices.len()), (Fits, 2));
    // Left to itself, a launch would take the two that are alike.
    assert_has(
        fit.command.as_ref().unwrap().join(" "),
        "CUDA_VISIBLE_DEVICES=",
    );
    assert!(fit.parts[0].weights_bytes.unwrap() > 2 * fit.parts[1].weights_bytes.unwrap());
    assert_has(notes_of(&fit), "unequal parts");
}

#[test]
fn memory_that_one_job_cannot_add_up_counts_once() {
    let folder = Folder::new();
    let unified = json!([{"vendor": "amd", "vram_mb": 32_000, "unified": true, "count": 2}]);
    let two_vendors =
        json!([{"vendor": "amd", "vram_mb": 32_000}, {"vendor": "nvidia", "vram_mb": 32_000}]);
    assert_eq!(folder.on(&unified, 20_000).verdict, Fits);
    assert_has(
        folder.on(&two_vendors, 20_000).command.unwrap().join(" "),
        "--vendor ",
    );
    for rig in [unified, two_vendors] {
        assert_eq!(folder.on(rig, 40_000).verdict, No);
    }
    // Its whole board has 80 GiB, and its MIG instances nearly as much between them.
    let fit = folder.on("mig", 90_000);
    assert_eq!((fit.verdict, fit.fits_when_idle), (No, Some(false)));
}

#[test]
fn devices_that_are_only_busy_or_leased_would_do_when_idle() {
    let folder = Folder::new();
    let busy = json!([{"vendor": "nvidia", "vram_mb": 24_000, "used_mb": 9000}]);
    let fit = folder.on(&busy, 10_000);
    assert_eq!(
        (fit.verdict, fit.fits_when_idle, fit.devices_needed),
        (No, Some(true), None)
    );
    assert_has(fit.command.unwrap().join(" "), "run --wait --count 1");
    let beside = folder
        .probe(busy, &[])
        .fit(folder.model_of(10_000), &FitRequest::new().busy(true))
        .unwrap();
    assert_eq!(beside.verdict, Fits);
    assert_has(beside.command.unwrap().join(" "), "--busy");

    let probe = folder.probe(cards(&[24_000]), &[]);
    let _lease = probe
        .leases()
        .acquire(&probe.monitor().snapshot(), &Request::new(1))
        .unwrap();
    let fit = folder.on(cards(&[24_000]), 10_000);
    assert_eq!((fit.verdict, fit.fits_when_idle), (No, Some(true)));
    assert_has(notes_of(&fit), "leased to");
}

#[test]
fn a_hidden_or_faulty_device_does_not_count() {
    let folder = Folder::new();
    let probe = folder.probe(cards(&[24_000; 2]), &[("CUDA_VISIBLE_DEVICES", "1")]);
    let fit = probe
        .fit(folder.model_of(30_000), &FitRequest::new())
        .unwrap();
    assert_eq!((fit.verdict, fit.fits_when_idle), (No, Some(false)));
    assert_has(notes_of(&fit), "hides nvidia:0");
    let fit = folder.on("sick", 560_000);
    assert_eq!((fit.verdict, fit.devices_needed), (No, Some(8)));
    assert_has(notes_of(&fit), "nvidia:6: it is faulty");
}

#[test]
fn each_piece_of_advice_makes_it_fit() {
    let folder = Folder::new();
    let (model, request) = (folder.model_of(15_000), || {
        FitRequest::new().context(100_000)
    });
    let ask = |count: u64, request: FitRequest| {
        folder
            .probe(cards(&vec![24_000; count as usize]), &[])
            .fit(&model, &request)
            .unwrap()
    };
    let fit = ask(1, request());
    let longest = fit.longest_context.unwrap();
    assert_eq!(
        (fit.verdict, fit.smaller_cache_type, fit.devices_needed),
        (No, Some(NumberFormat::Q8_0), Some(2))
    );
    assert_eq!(ask(1, request().context(longest)).verdict, Fits);
    assert_eq!(ask(1, request().context(longest + 1)).verdict, Tight);
    assert_eq!(
        ask(1, request().cache_type(fit.smaller_cache_type)).verdict,
        Fits
    );
    assert_eq!(ask(2, request()).verdict, Fits);
}

#[test]
fn no_is_said_only_where_it_is_known() {
    let folder = Folder::new();
    assert_eq!(
        folder.on(json!([{"vendor": "nvidia"}]), 2000).verdict,
        Unknown
    );
    assert_eq!(folder.on("[]", 2000).verdict, No);
    // Its NPU tells no size.
    assert_eq!(folder.on("apu-laptop", 40_000).verdict, No);
    let novel = folder.gguf(
        "m.gguf",
        &gguf_keys("novel", json!({})),
        &[("a", 4 * GIB, F32)],
    );
    assert_eq!(
        folder
            .probe(cards(&[8000]), &[])
            .fit(novel, &FitRequest::new())
            .unwrap()
            .verdict,
        No
    );
}

#[test]
fn a_number_format_that_the_gpu_lacks_is_named() {
    let folder = Folder::new();
    let bf16 = folder.text("a/config.json", config(json!({})));
    let fp8 = folder.text(
        "b/config.json",
        config(json!({"quantization_config": {"quant_method": "fp8"}})),
    );
    let gguf = folder.gguf(
        "m.gguf",
        &gguf_keys("llama", json!({})),
        &[("a", 256, BF16)],
    );
    let notes = |arch, model: &Path, dtype| {
        let rig = json!([{"vendor": "nvidia", "arch": arch, "vram_mb": 40_000}]);
        notes_of(
            &folder
                .probe(rig, &[])
                .fit(model, &FitRequest::new().dtype(dtype))
                .unwrap(),
        )
    };
    assert_has(notes("sm_75", &bf16, None), "lacks bf16");
    assert_has(notes("sm_75", &gguf, None), "lacks bf16");
    assert_has(notes("sm_80", &fp8, None), "lacks fp8");
    assert_eq!(notes("sm_75", &bf16, Some(NumberFormat::F16)), "");
    assert_eq!(notes("sm_100", &fp8, None), "");
}

#[test]
fn each_vendors_gpus_have_their_formats() {
    let (yes, no) = (Some(true), Some(false));
    for (vendor, arch, bf16_fp8_fp4) in [
        ("nvidia", "sm_75", [no, no, no]),
        ("nvidia", "sm_87", [yes, no, no]),
        ("nvidia", "sm_89", [yes, yes, no]),
        ("nvidia", "sm_120", [yes, yes, yes]),
        ("amd", "gfx90a", [yes, no, no]),
        ("amd", "gfx90c", [no, no, no]),
        ("amd", "gfx942", [yes, yes, no]),
        ("amd", "gfx950", [yes, yes, yes]),
        ("amd", "gfx1030", [no, no, no]),
        ("amd", "gfx1201", [yes, yes, no]),
        ("amd", "gfx1300", [None; 3]),
        ("intel", "mtl-h", [no, no, no]),
        ("intel", "bmg", [yes, no, no]),
        ("apple", "g16", [yes, no, no]),
        ("apple", "g17", [yes, None, None]),
        ("tenstorrent", "blackhole", [None; 3]),
    ] {
        let device = simulated(json!([{"vendor": vendor, "arch": arch}]), &[])
            .survey()
            .devices
            .remove(0);
        assert_eq!(
            ["bf16", "fp8", "fp4"].map(|format| device.supports(format)),
            bf16_fp8_fp4,
            "{arch}"
        );
        assert_eq!(device.capability().is_some(), vendor == "nvidia");
    }
}

proptest! {
    #![proptest_config(testkit::seeded(300))]

    #[test]
    fn a_launch_gets_the_named_devices_and_each_has_room_for_its_part(
        sizes in prop::collection::vec(prop::sample::select(&[500_u64, 8000, 12_000, 24_564, 81_559][..]), 1..6),
        percent in 1..110_u64,
    ) {
        let folder = Folder::new();
        let needs = 1025 + sizes.iter().sum::<u64>() * percent / 100;
        let fit = folder.on(cards(&sizes), needs);
        prop_assert_eq!(fit.verdict == No, needs > sizes.iter().sum::<u64>());
        prop_assert_eq!(fit.verdict == Fits, fit.fits_when_idle.unwrap());
        if fit.verdict != No {
            let command = fit.command.as_ref().unwrap();
            let masks: Vec<(&str, &str)> = command.iter().filter_map(|word| word.split_once('=')).collect();
            let probe = folder.probe(cards(&sizes), &masks);
            let memory = accelinfo::parse_size(&command[command.len() - 2]).unwrap();
            let request = Request::new(fit.devices.len()).memory(memory);
            prop_assert_eq!(probe.place(&probe.monitor().snapshot(), &request).unwrap().devices, fit.devices);
            let mut placed = 0;
            for part in &fit.parts {
                let bytes = part.weights_bytes.unwrap() + part.cache_bytes.unwrap();
                let margin = if fit.verdict == Fits { part.margin_bytes } else { 0 };
                // Each of the two is rounded up.
                prop_assert!(bytes + margin <= part.available_bytes.unwrap() + 1);
                placed += bytes;
            }
            prop_assert!(placed >= needs * MIB);
        }
    }
}
