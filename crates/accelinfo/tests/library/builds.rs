use accelinfo::Compatibility::{self, Incompatible, Native, Ptx, Unknown};
use accelinfo::{Build, CudaVersion, Survey, best_build};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::masks::saved;
use crate::support::*;

pub fn machine(gpus: &[(&str, Value)]) -> Survey {
    let devices: Vec<_> = gpus
        .iter()
        .enumerate()
        .map(|(index, (vendor, facts))| saved(&format!("{vendor}:{index}"), facts.clone()))
        .collect();
    simulated(
        json!({"schema": 1, "devices": devices}),
        &[("CUDA_VISIBLE_DEVICES", "")],
    )
    .survey()
}

fn build(list: &str, cuda: Option<&str>) -> Build {
    list.parse::<Build>()
        .unwrap()
        .with_cuda(cuda.map(|version| version.parse::<CudaVersion>().unwrap()))
}

fn runs(list: &str, cuda: Option<&str>, gpu: Value) -> Compatibility {
    let build = build(list, cuda);
    build.check(&machine(&[(build.vendor().as_str(), gpu)]))[0].runs
}

#[test]
fn targets_cover_what_is_installed_whatever_is_masked() {
    let gpus = [
        (
            "nvidia",
            json!({"arch": "sm_120", "library_version": "13.0"}),
        ),
        ("nvidia", json!({"arch": "sm_86"})),
        ("nvidia", json!({"arch": "sm_86"})),
        ("amd", json!({"arch": "gfx90a"})),
        ("amd", json!({})),
    ];
    let targets = machine(&gpus).targets();
    assert_eq!(
        [
            targets.torch_cuda_arch_list,
            targets.pytorch_rocm_arch,
            targets.cuda_version
        ]
        .map(Option::unwrap),
        ["8.6;12.0", "gfx90a", "13.0"]
    );
    assert_eq!(targets.unknown, [id("amd:4")]);
}

#[test]
fn every_spelling_is_the_same_list() {
    for list in [
        "7.5 9.0+ptx",
        "sm_75,sm_90,compute_90",
        "['sm_75', 'sm_90', 'compute_90']",
        "TORCH_CUDA_ARCH_LIST=\"7.5;9.0+PTX\"",
        "75-real;90-real;90-virtual",
    ] {
        assert_eq!(build(list, None), build("7.5;9.0+PTX", None), "{list}");
    }
    for (list, cause) in [
        ("", "empty"),
        ("8.0 gfx942", "mixes"),
        ("8.0;hoper", "\"hoper\""),
        ("890", "__CUDA_ARCH__ for 8.9"),
        ("1100", "write 11.0"),
        ("8.5", "no compute capability that exists"),
        ("942", "for AMD gfx942"),
        ("80a", "suffix a"),
        ("gfx1100:foo", "has a feature"),
        ("-DCMAKE_CUDA_ARCHITECTURES=native", "its log shows"),
        ("PYTORCH_ROCM_ARCH=90a", "not one of AMD's"),
        ("gfx13-generic", "not a known family"),
        ("2.8.0+cpu", "no code for NVIDIA or AMD"),
        ("8", "\"8\""),
    ] {
        assert_has(list.parse::<Build>().unwrap_err(), cause);
    }
}

#[test]
fn code_stays_within_its_major_and_ptx_reaches_forward() {
    let cases = [
        ("8.0", "sm_89", Native),
        ("8.6", "sm_80", Incompatible),
        ("8.0", "sm_90", Incompatible),
        ("8.0+PTX", "sm_120", Ptx),
        ("compute_90", "sm_89", Incompatible),
        ("9.0a", "sm_90", Native),
        ("10.0a+PTX", "sm_103", Incompatible),
        ("10.0f", "sm_103", Native),
        ("compute_100f", "sm_120", Incompatible),
        ("8.0 8.6", "sm_87", Incompatible),
        ("8.7", "sm_87", Native),
        ("8.7", "sm_89", Incompatible),
        ("8.0+PTX", "sm_87", Ptx),
        ("gfx90a:xnack- gfx942", "gfx90a", Native),
        ("gfx1100", "gfx1101", Incompatible),
    ];
    for (list, arch, expected) in cases {
        assert_eq!(
            runs(list, None, json!({"arch": arch})),
            expected,
            "{list} on {arch}"
        );
    }
    assert_eq!(runs("9.0", None, json!({})), Unknown);
}

#[test]
fn a_list_means_what_its_own_tool_takes_it_for() {
    let cases = [
        ("75;80", "sm_90", Ptx),
        ("-DCMAKE_CUDA_ARCHITECTURES=75;80", "sm_90", Ptx),
        ("CUDAARCHS=80-real", "sm_90", Incompatible),
        ("80-virtual", "sm_80", Ptx),
        ("7.5;8.0", "sm_90", Incompatible),
        ("SOME_TOOL_ARCHS=80", "sm_86", Native),
        ("SOME_TOOL_ARCHS=80", "sm_90", Unknown),
        ("-gencode arch=compute_80,code=sm_80", "sm_90", Incompatible),
        ("-gencode=arch=compute_80,code=compute_80", "sm_90", Ptx),
        ("Ampere", "sm_86", Native),
        ("Pascal;Ampere", "sm_75", Ptx),
        ("Hopper", "sm_89", Incompatible),
        ("Ampere+Tegra", "sm_87", Native),
        ("10.1", "sm_110", Native),
        ("gfx11-generic", "gfx1151", Native),
        ("gfx11-generic", "gfx1200", Incompatible),
        ("gfx10-3-generic", "gfx1031", Native),
        ("gfx9-generic", "gfx90a", Incompatible),
        ("gfx110X-all", "gfx1103", Native),
        ("gfx110X-dgpu", "gfx1103", Incompatible),
        ("gfx110X-all", "gfx1151", Incompatible),
        ("gfx90a:xnack+", "gfx90a", Unknown),
        ("gfx90a:sramecc+:xnack-", "gfx90a", Native),
        ("gfx90a:sramecc-", "gfx90a", Unknown),
        ("CUDA_ARCH_PTX=8.0", "sm_90", Ptx),
        (
            "TF_CUDA_COMPUTE_CAPABILITIES=sm_80,compute_80",
            "sm_90",
            Ptx,
        ),
        (
            "NVCC_GENCODE=\"-gencode=arch=compute_80,code=sm_80\"",
            "sm_86",
            Native,
        ),
    ];
    for (list, arch, expected) in cases {
        let found = runs(list, None, json!({"arch": arch}));
        assert_eq!(found, expected, "{list} on {arch}");
    }
}

#[test]
fn an_override_changes_which_code_a_radeon_loads() {
    let runs_with = |arch: &str, value: &str, list: &str| {
        let rig = json!([{"vendor": "amd", "arch": arch}]);
        let survey = simulated(rig, &[("HSA_OVERRIDE_GFX_VERSION", value)]).survey();
        build(list, None).check(&survey)[0].runs
    };
    assert_eq!(runs_with("gfx1031", "10.3.1", "gfx1030"), Incompatible);
    assert_eq!(runs_with("gfx1031", "10.3.0", "gfx1030"), Native);
    assert_eq!(runs_with("gfx1031", "10.3.0", "gfx1031"), Incompatible);
    assert_eq!(
        runs_with("gfx1100", "10.3.0", "gfx1030 gfx1100"),
        Incompatible
    );
    assert_eq!(runs_with("gfx1151", "11.0.0", "gfx1100"), Unknown);
    assert_eq!(runs_with("gfx1030", "gfx1030", "gfx1030"), Unknown);
}

#[test]
fn a_flavour_is_judged_by_the_table_and_says_for_which_torch() {
    // A GH200 makes the platform the same wherever this runs.
    let gh200 = machine(&[(
        "nvidia",
        json!({"name": "NVIDIA GH200", "arch": "sm_90", "library_version": "12.8"}),
    )]);
    for (flavour, expected, reason) in [
        ("cu128", Native, "torch 2.11 with cu128"),
        ("2.9.1+cu128", Native, "torch 2.9 with cu128"),
        ("cu130", Incompatible, "needs a newer driver"),
        ("2.99.0+cu128", Unknown, "has no torch 2.99 with cu128"),
    ] {
        let verdict = build(flavour, None).check(&gh200).remove(0);
        assert_eq!(verdict.runs, expected, "{flavour}");
        assert_has(verdict.reason, reason);
    }
    let version = "2.8".parse().unwrap();
    assert_has(
        build("9.0", None).with_torch(version).unwrap_err(),
        "not with a list",
    );
    assert_has(
        build("2.9.1+cu128", None).with_torch(version).unwrap_err(),
        "both",
    );
}

proptest! {
    #![proptest_config(testkit::seeded(300))]

    #[test]
    fn cmake_torch_and_nvcc_spell_the_same_build(
        targets in prop::collection::vec((prop::sample::select(&[50, 61, 75, 86, 90, 100, 120][..]), any::<bool>()), 1..6),
        separator in prop::sample::select(&[";", " ", ", ", "\r\n"][..]),
    ) {
        let (mut cmake, mut torch, mut nvcc) = (Vec::new(), Vec::new(), Vec::new());
        for (number, has_ptx) in targets {
            let dotted = format!("{}.{}", number / 10, number % 10);
            nvcc.push(format!("-gencode arch=compute_{number},code=sm_{number}"));
            if has_ptx {
                cmake.push(number.to_string());
                torch.push(format!("{dotted}+PTX"));
                nvcc.push(format!("-gencode arch=compute_{number},code=compute_{number}"));
            } else {
                cmake.push(format!("{number}-real"));
                torch.push(dotted);
            }
        }
        let expected = build(&torch.join(separator), None);
        prop_assert_eq!(&build(&cmake.join(separator), None), &expected);
        prop_assert_eq!(&build(&nvcc.join(separator), None), &expected);
    }
}

#[test]
fn the_driver_must_be_new_enough() {
    let supports = |version| json!({"arch": "sm_90", "library_version": version});
    assert_eq!(runs("9.0", Some("12.8"), supports("12.2")), Native);
    assert_eq!(
        runs("8.0+PTX", Some("cu128"), supports("12.2")),
        Incompatible
    );
    assert_eq!(runs("9.0", Some("13"), supports("12.9")), Incompatible);
    let driver = |version| json!({"arch": "sm_90", "driver_version": version});
    assert_eq!(
        ["570.1", "580.1"].map(|version| runs("9.0", Some("13.0"), driver(version))),
        [Incompatible, Native]
    );
    assert_eq!(runs("9.0", Some("13.0"), json!({"arch": "sm_90"})), Unknown);
    assert_eq!(
        runs(
            "7.0",
            Some("13.0"),
            json!({"arch": "sm_70", "library_version": "13.0"})
        ),
        Incompatible
    );
}

#[test]
fn a_toolkit_that_is_older_than_the_target_cannot_have_built_it() {
    for (list, arch, too_old, first) in [
        ("8.6", "sm_86", "11.0", "11.1"),
        ("9.0", "sm_90", "11.7", "11.8"),
        ("9.0a", "sm_90", "11.8", "12.0"),
        ("8.0;12.0", "sm_120", "12.6", "12.8"),
        ("10.0f", "sm_103", "12.8", "12.9"),
        ("12.1", "sm_121", "12.8", "12.9"),
    ] {
        let gpu = json!({"arch": arch, "library_version": "13.0"});
        let survey = machine(&[("nvidia", gpu)]);
        let verdict = build(list, Some(too_old)).check(&survey).remove(0);
        assert_eq!(verdict.runs, Unknown, "{list}");
        assert_has(verdict.reason, &format!("takes CUDA {first} or later"));
        assert!(build(list, Some(first)).runs_on(&survey), "{list}");
    }
    let blackwell = json!({"arch": "sm_120", "library_version": "13.0"});
    assert_eq!(runs("9.0+PTX", Some("11.8"), blackwell), Ptx);
}

#[test]
fn the_best_build_runs_on_every_gpu() {
    let builds = [
        build("5.0 6.0 7.0 7.5 8.0 8.6 9.0", Some("12.6")),
        build("7.5 8.0 8.6 9.0 10.0 12.0", Some("12.8")),
        build("7.5 8.0 8.6 9.0 10.0 12.0+PTX", Some("13.0")),
        build("gfx942", None),
    ];
    let best = |archs: &[&str], cuda| {
        best_build(
            &builds,
            &machine(
                &archs
                    .iter()
                    .map(|arch| ("nvidia", json!({"arch": arch, "library_version": cuda})))
                    .collect::<Vec<_>>(),
            ),
        )
    };
    assert_eq!(
        [
            best(&["sm_90"], "13.0"),
            best(&["sm_90"], "12.8"),
            best(&["sm_90", "sm_61"], "13.0"),
            best(&["sm_120", "sm_61"], "13.0")
        ],
        [Some(2), Some(1), Some(0), None]
    );
}

#[test]
fn targets_are_refused_when_a_broken_driver_hides_its_vendor() {
    let survey_with = |devices: Value| {
        let fault = json!({"kind": "tool_failed", "vendor": "nvidia", "message": "it broke"});
        simulated(
            json!({"devices": devices, "notes": [fault, "beside the point"]}),
            &[],
        )
        .survey()
    };
    let hidden = survey_with(json!([{"vendor": "amd", "arch": "gfx942"}]));
    assert_has(
        hidden.try_targets().unwrap_err(),
        "cannot tell what is installed: it broke",
    );
    assert!(build("gfx942", None).runs_on(&hidden));
    assert!(!build("9.0", None).runs_on(&hidden));

    let listed = survey_with(json!([{"vendor": "nvidia"}]));
    assert_eq!(listed.try_targets().unwrap().unknown, [id("nvidia:0")]);
    assert!(listed.targets().describe().is_empty());
    assert!(!build("9.0", None).runs_on(&listed));
    let notes = listed.notes_on_targets();
    assert_eq!((notes.len(), notes[0].message.as_str()), (1, "it broke"));
}
