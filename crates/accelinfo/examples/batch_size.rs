//! Fits each batch to the memory that is free, asking the driver at most ten times a second.
//!
//! `ACCELINFO_SIMULATE=dgx-h100 cargo run --example batch_size`

use std::time::Duration;

const BYTES_A_SAMPLE: u64 = 96 << 20;
const LARGEST_BATCH: u64 = 512;
const CAUTIOUS_BATCH: u64 = 8;

fn main() -> Result<(), accelinfo::Error> {
    let monitor = accelinfo::Monitor::new()?;
    let device = monitor.survey().visible().require_devices()?[0].id;
    for step in 0..3 {
        let memory = monitor.memory_cached(device, Duration::from_millis(100))?;
        // A fifth is left for fragmentation, and a batch is one buffer.
        let budget = memory
            .available_bytes
            .map(|bytes| (bytes / 5 * 4).min(memory.max_allocation_bytes.unwrap_or(u64::MAX)));
        let batch = budget.map_or(CAUTIOUS_BATCH, |bytes| {
            (bytes / BYTES_A_SAMPLE).clamp(1, LARGEST_BATCH)
        });
        println!("step {step}: a batch of {batch} on {device}");
    }
    Ok(())
}
