//! Where the tool's JSON holds private values.

use serde_json::Value;

use crate::platforms::common::pseudonyms::{Pseudonyms, Secret};
use crate::system::ToolRun;

pub(super) fn tool_output(run: &ToolRun, names: &mut Pseudonyms) -> String {
    // What does not parse cannot be searched for names, and so is not kept.
    let mut report = serde_json::from_str(&run.output).unwrap_or(Value::Null);
    scrub(&mut report, names);
    format!("{report:#}\n")
}

fn scrub(value: &mut Value, names: &mut Pseudonyms) {
    match value {
        Value::Array(items) => {
            for item in items {
                scrub(item, names);
            }
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                match key.as_str() {
                    "sid" => replace(value, Secret::Serial, names),
                    "process" => replace(value, Secret::Process, names),
                    _ => scrub(value, names),
                }
            }
        }
        _ => {}
    }
}

fn replace(value: &mut Value, secret: Secret, names: &mut Pseudonyms) {
    let pseudonym = match value.as_str() {
        Some(text) => names.of(secret, text),
        None => names.of(secret, &value.to_string()),
    };
    *value = pseudonym.into();
}
