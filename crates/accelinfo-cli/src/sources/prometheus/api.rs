//! The answer to an instant query, as Prometheus's HTTP API documents it.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

pub struct Vector<'a> {
    pub samples: Vec<Sample<'a>>,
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
struct Envelope<'a> {
    status: String,
    #[serde(borrow)]
    data: Option<Data<'a>>,
    #[serde(rename = "errorType")]
    error_type: Option<String>,
    error: Option<String>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(rename = "resultType")]
    result_type: Option<String>,
    #[serde(borrow)]
    result: Option<Vec<Sample<'a>>>,
}

impl<'a> Vector<'a> {
    /// Errors come as JSON too, with status 400, 422 or 503.
    pub fn parse(http_status: u16, body: &'a [u8]) -> Result<Self, String> {
        let envelope: Envelope = match serde_json::from_slice(body) {
            Ok(envelope) => envelope,
            Err(cause) if (200..300).contains(&http_status) => {
                let cause = cause.to_string();
                return Err(format!(
                    "its answer is not that of the query API: {cause:.200}"
                ));
            }
            Err(_) => return Err(format!("HTTP {http_status}")),
        };
        if envelope.status != "success" {
            let kind = envelope.error_type.unwrap_or_default();
            let cause = envelope.error.unwrap_or_default();
            return Err(format!("the query failed ({kind:.50}): {cause:.300}"));
        }
        match envelope.data {
            Some(data) if data.result_type.as_deref() == Some("vector") => Ok(Self {
                samples: data.result.unwrap_or_default(),
                warnings: envelope.warnings.unwrap_or_default(),
            }),
            _ => Err("its answer is not an instant vector".to_owned()),
        }
    }
}

impl Sample<'_> {
    /// To Prometheus an empty label is an absent one.
    pub fn label(&self, name: &str) -> Option<&str> {
        let (_, Text(value)) = self.labels.iter().find(|(Text(key), _)| key == name)?;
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
        assert_eq!(
            vector
                .samples
                .iter()
                .map(|sample| sample.value)
                .collect::<Vec<_>>(),
            [Some(2.5), None, None, None]
        );
        assert_eq!(
            (vector.samples[0].label("a"), vector.samples[0].label("b")),
            (Some("x\"y"), None)
        );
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
