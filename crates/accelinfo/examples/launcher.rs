//! Decides between one process and one a GPU, before any runtime starts.
//!
//! `ACCELINFO_SIMULATE=dgx-h100 CUDA_VISIBLE_DEVICES=3,1 cargo run --example launcher`

use std::process::ExitCode;

fn main() -> ExitCode {
    // Nothing is loaded into this process, so workers can still be forked safely afterwards.
    let survey = accelinfo::survey_visible_for(accelinfo::build_vendor!());
    match survey.require_devices() {
        Ok([only]) => println!("training in this process on {}", only.name),
        Ok(devices) => {
            for (rank, device) in devices.iter().enumerate() {
                println!(
                    "worker {rank} of {} takes {} ({})",
                    devices.len(),
                    device.id,
                    device.short_name()
                );
            }
        }
        Err(cause) => {
            eprintln!("{cause}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
