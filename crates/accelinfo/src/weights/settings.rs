//! The numbers that describe a model, from its config or its GGUF header.

use std::path::Path;

use serde_json::{Map, Value};

use super::files::unreadable;
use crate::Error;
use crate::judge::fit::Model;
use crate::model::{Note, NoteKind};
use crate::text::excerpt;

pub(super) const MOST_LAYERS: u128 = 1024;

/// Its numbers are at most [`Model::LARGEST_NUMBER`], so that no size made of them overflows a `u128`.
#[derive(Default)]
pub(super) struct Settings(pub Map<String, Value>);

/// Why a size cannot be given.
pub(super) enum Gap {
    /// The file is sound, and says too little or something that we do not know.
    Unknown(String),
    Malformed(String),
}

impl Settings {
    /// A null is the same as a key left out.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        let value = self.get(key)?;
        value.as_bool().or(value.as_u64().map(|number| number != 0))
    }

    pub fn take(&mut self, section: &str) -> Option<Self> {
        match self.0.remove(section)? {
            Value::Object(keys) => Some(Self(keys)),
            _ => None,
        }
    }

    /// `None` also for 0, which these files write for "none".
    pub fn optional(&self, key: &str) -> Result<Option<u128>, Gap> {
        self.get(key).map_or(Ok(None), |value| whole(key, value))
    }

    pub fn number(&self, key: &str) -> Result<u128, Gap> {
        match self.optional(key)? {
            Some(number) => Ok(number),
            None if self.get(key).is_some() => Err(Gap::Malformed(format!("{key} is 0"))),
            None => Err(Gap::Unknown(format!("the file does not give {key}"))),
        }
    }

    pub fn layer_count(&self, key: &str) -> Result<usize, Gap> {
        match self.number(key)? {
            count @ ..=MOST_LAYERS => Ok(count as usize),
            count => Err(Gap::Malformed(format!(
                "{key} is {count}, and the limit is {MOST_LAYERS}"
            ))),
        }
    }

    /// The item for one layer, if the value is a list.
    pub fn item(&self, key: &str, layer: usize) -> Result<Option<&Value>, Gap> {
        match self.get(key) {
            Some(Value::Array(items)) if layer < items.len() => Ok(Some(&items[layer])),
            Some(Value::Array(_)) => Err(Gap::Malformed(format!(
                "{key} has fewer items than there are layers"
            ))),
            _ => Ok(None),
        }
    }

    /// For a number that is given once, or for each layer.
    pub fn of_layer(&self, key: &str, layer: usize) -> Result<Option<u128>, Gap> {
        match self.item(key, layer)? {
            Some(item) => whole(key, item),
            None => self.optional(key),
        }
    }
}

fn whole(key: &str, value: &Value) -> Result<Option<u128>, Gap> {
    let limit = Model::LARGEST_NUMBER;
    match value.as_f64() {
        Some(number) if number.fract() == 0.0 && (0.0..=limit as f64).contains(&number) => {
            Ok((number > 0.0).then_some(number as u128))
        }
        _ => {
            let value = excerpt(&value.to_string());
            Err(Gap::Malformed(format!(
                "{key} is {value}, and must be a whole number up to {limit}"
            )))
        }
    }
}

/// What is malformed is an error. What is unknown leaves a note, which starts with `what`.
pub(super) fn known<T>(
    outcome: Result<T, Gap>,
    what: &str,
    path: &Path,
    notes: &mut Vec<Note>,
) -> Result<Option<T>, Error> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(Gap::Malformed(cause)) => Err(unreadable(path, cause)),
        Err(Gap::Unknown(cause)) => {
            notes.push(Note::new(
                NoteKind::SizeUnknown,
                format!("{what} unknown, as {cause}"),
            ));
            Ok(None)
        }
    }
}
