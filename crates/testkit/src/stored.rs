//! Compares what a release stored with what is read from it now.

use serde_json::Value;

/// The keys whose values belong to the moment of reading.
const NOT_STORED: [&str; 2] = ["timestamp", "sample_age_seconds"];

/// Later releases may add keys, but every stored value must stay, and so must a null.
#[track_caller]
pub fn assert_within(stored: &Value, now: &Value, place: &str) {
    match stored {
        Value::Object(fields) => {
            for (key, value) in fields {
                if !NOT_STORED.contains(&key.as_str()) {
                    assert_within(value, &now[key], &format!("{place}.{key}"));
                }
            }
        }
        Value::Array(items) => {
            assert_eq!(Some(items.len()), now.as_array().map(Vec::len), "{place}");
            for (position, item) in items.iter().enumerate() {
                assert_within(item, &now[position], &format!("{place}[{position}]"));
            }
        }
        _ => assert_eq!(stored, now, "{place}"),
    }
}
