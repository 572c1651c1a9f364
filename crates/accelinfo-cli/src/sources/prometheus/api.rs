//! The answer to an instant query, as Prometheus's HTTP API documents it.
//!
//! Parsed series take many times the room of their text, so only one is held at a time.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::sources::shape::Shape;

/// A parser's error quotes the whole of a misplaced string, with escapes.
const MAX_STRING_BYTES: usize = 1 << 20;
const MAX_LABELS: usize = 1024;
const MAX_LABEL_BYTES: usize = 1024;
const MAX_WARNINGS: usize = 16;

pub struct Vector<'a> {
    /// `None` if it has no series.
    body: Option<&'a [u8]>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
pub struct Sample<'a> {
    #[serde(borrow, rename = "metric", deserialize_with = "labels")]
    labels: Vec<(Text<'a>, Text<'a>)>,
    /// `None` for NaN and the infinities, which are no reading, and for histograms.
    #[serde(default, deserialize_with = "value")]
    pub value: Option<f64>,
}

/// Borrows from the body unless it has escapes: a fleet has a million labels.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct Envelope {
    status: String,
    data: Option<Data>,
    #[serde(rename = "errorType")]
    error_type: Option<String>,
    error: Option<String>,
    warnings: Option<Warnings>,
}

/// The first few, each cut to a few lines.
#[derive(Default)]
struct Warnings(Vec<String>);

#[derive(Deserialize)]
struct Data {
    #[serde(rename = "resultType")]
    result_type: Option<String>,
    /// Takes no memory, however long.
    result: Option<Vec<IgnoredAny>>,
}

impl<'a> Vector<'a> {
    /// Errors come as JSON too, with status 400, 422 or 503.
    pub fn parse(http_status: u16, body: &'a [u8]) -> Result<Self, String> {
        if Shape::of(body).longest_string > MAX_STRING_BYTES {
            let mebibytes = MAX_STRING_BYTES >> 20;
            return Err(format!(
                "its answer has a string longer than the limit of {mebibytes} MiB"
            ));
        }
        let envelope: Envelope = match serde_json::from_slice(body) {
            Ok(envelope) => envelope,
            Err(cause) if (200..300).contains(&http_status) => return Err(malformed(cause)),
            Err(_) => return Err(format!("HTTP {http_status}")),
        };
        if envelope.status != "success" {
            let kind = envelope.error_type.unwrap_or_default();
            let cause = envelope.error.unwrap_or_default();
            return Err(format!("the query failed ({kind:.50}): {cause:.300}"));
        }
        match envelope.data {
            Some(data) if data.result_type.as_deref() == Some("vector") => Ok(Self {
                body: data.result.is_some().then_some(body),
                warnings: envelope.warnings.unwrap_or_default().0,
            }),
            _ => Err("its answer is not an instant vector".to_owned()),
        }
    }

    /// Hands each series to `take`, and stops at its first error.
    pub fn read_series(
        &self,
        mut take: impl FnMut(&Sample) -> Result<(), String>,
    ) -> Result<(), String> {
        let Some(body) = self.body else {
            return Ok(());
        };
        let mut refusal = None;
        let reader = SeriesReader {
            path: &["data", "result"],
            take: &mut take,
            refusal: &mut refusal,
        };
        let outcome = reader.deserialize(&mut serde_json::Deserializer::from_slice(body));
        match refusal {
            Some(reason) => Err(reason),
            None => outcome.map_err(malformed),
        }
    }
}

fn malformed(cause: serde_json::Error) -> String {
    let cause = cause.to_string();
    format!("its answer is not that of the query API: {cause:.200}")
}

/// Goes down through objects to the list of series.
struct SeriesReader<'r> {
    /// The keys that are still to follow.
    path: &'static [&'static str],
    take: &'r mut dyn FnMut(&Sample) -> Result<(), String>,
    /// The error of `take`, kept apart from the parser's own.
    refusal: &'r mut Option<String>,
}

impl<'de> DeserializeSeed<'de> for SeriesReader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.path.is_empty() {
            deserializer.deserialize_seq(self)
        } else {
            deserializer.deserialize_map(self)
        }
    }
}

impl<'de> Visitor<'de> for SeriesReader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a query's result")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(Text(key)) = map.next_key()? {
            if let Some((wanted, path)) = self.path.split_first()
                && key == *wanted
            {
                map.next_value_seed(SeriesReader {
                    path,
                    take: self.take,
                    refusal: self.refusal,
                })?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(sample) = list.next_element()? {
            if let Err(reason) = (self.take)(&sample) {
                *self.refusal = Some(reason);
                return Err(A::Error::custom("refused"));
            }
        }
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Warnings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Warnings {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of warnings")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        let mut left_out = 0_usize;
        while let Some(Text(warning)) = list.next_element()? {
            if self.0.len() < MAX_WARNINGS {
                self.0.push(format!("{warning:.1000}"));
            } else {
                left_out += 1;
            }
        }
        if left_out > 0 {
            self.0.push(format!("and {left_out} more"));
        }
        Ok(self)
    }
}

impl Sample<'_> {
    /// To Prometheus an empty label is an absent one. A long one is cut.
    pub fn label(&self, name: &str) -> Option<&str> {
        let (_, Text(value)) = self.labels.iter().find(|(Text(key), _)| key == name)?;
        let value = &value[..value.floor_char_boundary(MAX_LABEL_BYTES)];
        if value.is_empty() { None } else { Some(value) }
    }
}

/// A value is `[time, "number"]`, as JSON has no NaN.
fn value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let (IgnoredAny, Text(number)) = Deserialize::deserialize(deserializer)?;
    match number.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(Some(number)),
        _ => Ok(None),
    }
}

fn labels<'de: 'a, 'a, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<(Text<'a>, Text<'a>)>, D::Error> {
    struct Pairs;

    impl<'de> Visitor<'de> for Pairs {
        type Value = Vec<(Text<'de>, Text<'de>)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map of labels")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut pairs = Vec::new();
            while let Some(pair) = map.next_entry()? {
                if pairs.len() == MAX_LABELS {
                    let excess = format!("a series has more than the limit of {MAX_LABELS} labels");
                    return Err(A::Error::custom(excess));
                }
                pairs.push(pair);
            }
            Ok(pairs)
        }
    }
    deserializer.deserialize_map(Pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn special_values_are_unknown_and_warnings_are_kept() {
        let body = br#"{"status":"success","warnings":["partial"],"infos":["x"],"data":{"resultType":"vector","result":[
            {"metric":{"a":"x\"y","b":""},"value":[1.5,"2.5"]}, {"metric":{},"value":[1,"NaN"]}, {"metric":{},"value":[1,"+Inf"]}, {"metric":{},"histogram":[1,{}]}]}}"#;
        let vector = Vector::parse(200, body).unwrap();
        let mut values = Vec::new();
        let check = |sample: &Sample| {
            if values.is_empty() {
                assert_eq!((sample.label("a"), sample.label("b")), (Some("x\"y"), None));
            }
            values.push(sample.value);
            Ok(())
        };
        vector.read_series(check).unwrap();
        assert_eq!(values, [Some(2.5), None, None, None]);
        assert_eq!(vector.warnings, ["partial"]);
    }

    #[test]
    fn each_failure_gives_its_cause() {
        let cases: [(u16, &[u8], &str); 4] = [
            (
                422,
                br#"{"status":"error","errorType":"execution","error":"too many samples"}"#,
                "(execution): too many samples",
            ),
            (502, b"{}", "HTTP 502"),
            (200, b"{}", "not that of the query API"),
            (
                200,
                br#"{"status":"success","data":{"resultType":"matrix","result":[]}}"#,
                "not an instant vector",
            ),
        ];
        for (status, body, cause) in cases {
            let message = Vector::parse(status, body).err().unwrap();
            assert!(message.contains(cause), "{message}");
        }
    }
}
