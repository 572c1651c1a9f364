//! What choosing devices by their links costs, beside choosing without: `cargo bench -p accelinfo --bench placement`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use accelinfo::{Probe, Request};
use serde_json::json;

fn main() {
    // The last has the most sets that are all tried.
    for (gpus, group) in [(72, 72), (72, 8), (72, 2), (16, 4)] {
        let rig = rig(gpus, group);
        let (with_links, without) = (median_time(&rig, true), median_time(&rig, false));
        let ratio = with_links.as_secs_f64() / without.as_secs_f64();
        println!(
            "8 of {gpus}, linked in groups of {group}: {with_links:.1?}, {ratio:.1} times that without links"
        );
    }
}

fn rig(gpus: usize, group: usize) -> String {
    let ids: Vec<String> = (0..gpus).map(|index| format!("nvidia:{index}")).collect();
    let mut links = vec![json!({"among": ids, "label": "SYS"})];
    links.extend(
        ids.chunks(group)
            .map(|ids| json!({"among": ids, "label": "NV18"})),
    );
    json!({"devices": [{"vendor": "nvidia", "vram_mb": 81559, "count": gpus}], "links": links})
        .to_string()
}

fn median_time(rig: &str, with_links: bool) -> Duration {
    let probe = Probe::builder()
        .simulate(rig)
        .env(testkit::NO_ENV)
        .topology(with_links)
        .build()
        .unwrap();
    let snapshot = probe.monitor().snapshot();
    let mut times = Vec::new();
    for _ in 0..21 {
        let start = Instant::now();
        black_box(probe.place(&snapshot, &Request::new(8)).unwrap());
        times.push(start.elapsed());
    }
    times.sort();
    times[10]
}
