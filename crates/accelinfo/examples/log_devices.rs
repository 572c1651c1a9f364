//! Logs the hardware at the start of a run, with the reason for anything that is missing.
//!
//! `ACCELINFO_SIMULATE=mixed cargo run --example log_devices`

fn main() {
    let survey = accelinfo::survey();
    for device in survey.leaves() {
        let arch = device
            .arch_label()
            .unwrap_or_else(|| "unknown architecture".to_owned());
        let memory = device.memory_total_bytes.map_or_else(
            || "unknown memory".to_owned(),
            |bytes| format!("{} MiB", bytes >> 20),
        );
        println!("{}: {}, {arch}, {memory}", device.id, device.name);
    }
    for note in &survey.notes {
        println!("note: {note}");
    }
}
