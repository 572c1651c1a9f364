//! `topo`, `--linked` and `--bind`.

use serde_json::{Value, json};

use crate::documents::assert_conforms;
use crate::support::*;

fn page(count: u32, links: Value) -> String {
    let rig = json!({"devices": [{"vendor": "amd", "count": count}], "links": links});
    on_rig(&rig.to_string(), &["topo"]).exits(0).stdout
}

fn among(indices: &[u32]) -> Value {
    let ids: Vec<String> = indices.iter().map(|index| format!("amd:{index}")).collect();
    json!({"among": ids, "label": "XGMI"})
}

#[test]
fn eight_gpus_fit_eighty_columns_and_more_go_on_below() {
    let eight = on_rig("dgx-h100", &["topo"]).exits(0).stdout;
    assert_has(
        &eight,
        "\nnvidia:1  NV18     X  NV18  NV18  NV18  NV18  NV18  NV18\n",
    );
    assert_has(&eight, "\n0-7 are fully linked through switches.\n");
    assert_has(&eight, "56-111,168-223");
    let many = page(20, json!([among(&[0, 19])]));
    assert_eq!(
        many.matches("XGMI\n").count() + many.matches("amd:19  XGMI").count(),
        2,
        "{many}"
    );
    assert!(
        eight
            .lines()
            .chain(many.lines())
            .all(|line| line.chars().count() <= 80)
    );
}

#[test]
fn the_sentence_claims_only_what_is_known() {
    let (low, high) = (among(&[0, 1, 2, 3]), among(&[4, 5, 6, 7]));
    for (count, links, sentence) in [
        (
            8,
            json!([low, high]),
            "0-3 and 4-7 are two fully linked groups.",
        ),
        (
            8,
            json!([low, high, among(&[0, 4])]),
            "groups, and some other pairs are linked too.",
        ),
        (
            6,
            json!([low]),
            "0-3 are fully linked; no such link is known for 4-5.",
        ),
        (
            2,
            json!([{"a": "amd:0", "b": "amd:1", "label": "SYS"}]),
            "No NVLink or xGMI joins",
        ),
        (2, json!([]), "No NVLink or xGMI is known"),
        (1, json!([]), "There is one board"),
        (0, json!([]), "No accelerator found."),
    ] {
        assert_has(page(count, links), sentence);
    }
}

#[test]
fn the_json_has_each_pair_of_boards_once() {
    for rig in accelinfo::PRESETS {
        assert_conforms("topo", &on_rig(rig, &["topo", "--json"]).exits(0).json());
    }
    let document = on_rig("a100-bridged", &["topo", "--json"]).exits(0).json();
    assert_eq!(
        column(&document["links"], "label"),
        json!(["NV12", "SYS", "SYS", "SYS", "SYS", "NV12"])
    );
    let mig = on_rig("mig", &["topo", "--json"]).exits(0).json();
    assert_eq!(
        (column(&mig["links"], "b"), mig["devices"][1]["id"].clone()),
        (json!(["nvidia:1"]), json!("nvidia:0.0"))
    );
    assert_eq!(
        on_rig("a100-bridged", &["status", "--json"])
            .exits(0)
            .json()
            .get("topology"),
        None
    );
}

#[test]
fn linked_refuses_a_set_that_spans_two_bridges() {
    let pair = on_rig(
        "a100-bridged",
        &["pick", "--count", "2", "--linked", "--json"],
    )
    .exits(0)
    .json();
    assert_eq!(pair["devices"], json!(["nvidia:0", "nvidia:1"]));
    let refusal = on_rig("a100-bridged", &["pick", "--count", "3", "--linked"]).exits(1);
    assert_has(refusal.stderr, "it is linked to only 1 of those");
}

#[cfg(target_os = "linux")]
#[test]
fn bind_keeps_within_the_inherited_cpus_or_says_why_not() {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    let inherited = status
        .lines()
        .find(|line| line.starts_with("Cpus_allowed_list"))
        .unwrap();
    let last = inherited.rsplit(['\t', ',', '-']).next().unwrap();
    let bound = |cpus: Value, more: &[&str]| {
        let rig = json!([{"vendor": "nvidia", "cpus": cpus}]).to_string();
        let job = ["--", "grep", "Cpus_allowed_list", "/proc/self/status"];
        on_rig(&rig, &["run", "--bind"])
            .args(more)
            .args(job)
            .exits(0)
    };
    for more in [&[][..], &["--summary"]] {
        assert_eq!(
            bound(json!(format!("{last},8000")), more).stdout,
            format!("Cpus_allowed_list:\t{last}\n")
        );
    }
    for (cpus, cause) in [
        (json!([8000]), "it may use none"),
        (Value::Null, "it is not known"),
    ] {
        let unbound = bound(cpus, &[]);
        assert_eq!(unbound.stdout.trim_end(), inherited);
        assert_has(unbound.stderr, &format!("runs unbound, as {cause}"));
    }
}
