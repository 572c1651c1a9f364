//! One snapshot and the bodies made from it, each made once however many ask.

use std::io::Write;
use std::time::{Duration, Instant};

use accelinfo::Snapshot;
use flate2::Compression;
use flate2::write::GzEncoder;
use hyper::body::Bytes;

use super::metrics;
use crate::output::escape_controls;

/// The metrics hold the sample's age, so they are made again after this long.
const METRICS_LIFETIME: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub enum Page {
    Metrics,
    Snapshot,
}

impl Page {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Metrics => "text/plain; version=0.0.4; charset=utf-8",
            Self::Snapshot => "application/json",
        }
    }
}

pub struct Pages {
    snapshot: Snapshot,
    published: Instant,
    metrics: Option<Rendered>,
    json: Option<Rendered>,
}

struct Rendered {
    made: Instant,
    plain: Bytes,
    gzipped: Option<Bytes>,
}

impl Pages {
    pub fn new(snapshot: Snapshot) -> Self {
        Self {
            snapshot,
            published: Instant::now(),
            metrics: None,
            json: None,
        }
    }

    pub fn age(&self) -> Duration {
        self.published.elapsed()
    }

    pub fn body(&mut self, page: Page, gzip: bool) -> Bytes {
        let rendered = |text: String| Rendered {
            made: Instant::now(),
            plain: text.into_boxed_str().into_boxed_bytes().into(),
            gzipped: None,
        };
        self.metrics
            .take_if(|metrics| metrics.made.elapsed() >= METRICS_LIFETIME);
        let (snapshot, age) = (&self.snapshot, self.age());
        let rendered = match page {
            Page::Metrics => self
                .metrics
                .get_or_insert_with(|| rendered(metrics::render(snapshot, age))),
            Page::Snapshot => self.json.get_or_insert_with(|| {
                rendered(
                    escape_controls(serde_json::to_string(snapshot).unwrap_or_default()) + "\n",
                )
            }),
        };
        if gzip {
            rendered
                .gzipped
                .get_or_insert_with(|| compress(&rendered.plain))
                .clone()
        } else {
            rendered.plain.clone()
        }
    }
}

fn compress(plain: &[u8]) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    // Writing to memory cannot fail.
    encoder
        .write_all(plain)
        .and_then(|()| encoder.finish())
        .unwrap_or_default()
        .into()
}
