//! Generates `docs/schema.json` from the types that the commands print.
//!
//! Every key that is written is required. A key added after the first release must not be, as
//! older releases do not write it: mark its field with `schemars(extend("x-added" = true))`.

use std::{env, fs};

use accelinfo::{Diagnosis, Fit, Snapshot, Survey, Topology, Usage};
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{check, jobs, pick, status, targets};

const PUBLISHED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/schema.json");
const REGENERATE: &str =
    "UPDATE_SCHEMA=1 cargo test --workspace --features schema --bin accelinfo schema";

fn generate() -> Schema {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let generator = &mut settings.into_generator();
    let documents = [
        define::<Survey>(generator, "list", "accelinfo list --json"),
        define::<Snapshot>(
            generator,
            "status",
            "accelinfo status --json, and /v1/snapshot",
        ),
        define::<status::document::ClusterDocument>(
            generator,
            "cluster",
            "accelinfo status --json with --hosts, --hostfile or --prometheus",
        ),
        define::<Diagnosis>(generator, "doctor", "accelinfo doctor --json"),
        define::<check::Document>(generator, "check", "accelinfo check --json"),
        define::<targets::Document>(generator, "targets", "accelinfo targets --json"),
        define::<Topology>(generator, "topo", "accelinfo topo --json"),
        define::<Fit>(generator, "fit", "accelinfo fit --json"),
        define::<pick::Document>(generator, "pick", "accelinfo pick --json"),
        define::<jobs::Document>(generator, "jobs", "accelinfo jobs --json"),
        define::<Usage>(generator, "summary", "accelinfo run --summary=FILE"),
    ];
    let mut schema = json_schema!({
        "$schema": generator.settings().meta_schema,
        "title": format!("accelinfo's JSON output, schema {}", crate::sources::SCHEMA),
        "description": "null means unknown. Later releases may add keys, and names to the lists of examples.",
        "anyOf": documents,
        "$defs": generator.definitions(),
    });
    RecursiveTransform(make_added_keys_optional).transform(&mut schema);
    RecursiveTransform(drop_what_is_about_rust).transform(&mut schema);
    schema
}

/// Adds a document to `$defs`, and returns a reference to it.
fn define<T: JsonSchema>(generator: &mut SchemaGenerator, name: &str, description: &str) -> Schema {
    let mut document = T::json_schema(generator);
    document.insert("description".to_owned(), json!(description));
    generator
        .definitions_mut()
        .insert(name.to_owned(), document.to_value());
    Schema::new_ref(format!("#/$defs/{name}"))
}

fn make_added_keys_optional(schema: &mut Schema) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else {
        return;
    };
    let mut added = Vec::new();
    for (key, property) in properties {
        if let Value::Object(keywords) = property
            && keywords.remove("x-added").is_some()
        {
            added.push(json!(key));
        }
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|key| !added.contains(key));
    }
}

fn drop_what_is_about_rust(schema: &mut Schema) {
    // A default is for reading, and this schema describes what is written.
    schema.remove("default");
    // Strict validators refuse formats such as `uint64`.
    if schema.get("format") != Some(&json!("date-time")) {
        schema.remove("format");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        let summary = description.split("\n\n").next().unwrap_or_default();
        *description = summary.replace('\n', " ").replace("`None`", "`null`");
    }
}

#[test]
fn the_published_schema_is_what_the_types_give() {
    let generated = serde_json::to_string_pretty(&generate()).unwrap() + "\n";
    if env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(PUBLISHED, &generated).unwrap();
    }
    assert!(
        fs::read_to_string(PUBLISHED).unwrap() == generated,
        "docs/schema.json is stale. Regenerate it with:\n  {REGENERATE}"
    );
}
