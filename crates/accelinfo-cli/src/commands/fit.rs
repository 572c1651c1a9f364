//! `accelinfo fit`

use std::path::PathBuf;

use accelinfo::{FitRequest, FitVerdict, Note, NumberFormat, Request, Vendor};
use clap::Args;

use crate::args::Machine;
use crate::failure::CommandResult;
use crate::output;
use crate::sources::Wait;

const EXAMPLES: &str = "\
It reads only headers, and downloads nothing. The answer is fits, tight, no or
unknown, and it exits 0 only for fits.

Examples:
  accelinfo fit llama-70b-q4_k_m.gguf --context 32768 --cache-type q8_0
  accelinfo fit Qwen/Qwen3-32B --sequences 8
  accelinfo fit config.json --dtype fp8";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A GGUF file, a folder of safetensors, a name in Hugging Face's cache, or a config.json alone
    model: PathBuf,
    /// Tokens of each sequence [default: 8192, or the model's own if less]
    #[arg(long, value_name = "N")]
    context: Option<u64>,
    /// Sequences that are served at once [default: 1]
    #[arg(long, value_name = "N")]
    sequences: Option<u64>,
    /// Load safetensors or a config as f32, f16, bf16, fp8, int8 or int4 [default: as the files say]
    #[arg(long, value_name = "T")]
    dtype: Option<NumberFormat>,
    /// Keep the cache as f32, f16, bf16, fp8, q8_0, q5_1, q5_0, q4_1 or q4_0 [default: f16 for GGUF, or what the model computes in]
    #[arg(long, value_name = "T")]
    cache_type: Option<NumberFormat>,
    /// Take only this vendor's devices
    #[arg(long, value_name = "NAME")]
    vendor: Option<Vendor>,
    /// Also take devices that have other work, if no better ones fit
    #[arg(long)]
    busy: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options, machine: &Machine) -> CommandResult {
    let request = FitRequest::new()
        .context(options.context)
        .sequences(options.sequences)
        .dtype(options.dtype)
        .cache_type(options.cache_type)
        .vendor(options.vendor)
        .busy(options.busy);
    let probe = machine.builder().for_request(&Request::new(1)).build()?;
    let monitor = probe.monitor();
    let read = || Wait::for_verdict(machine).snapshot(&monitor);
    let (mut fit, snapshot) = probe.fit_with(&options.model, &request, read)?;
    fit.notes.iter_mut().for_each(Note::name_flags);
    if options.json {
        output::print_json(&fit)?;
    } else {
        output::print_lines(&output::fit::page(
            &options.model,
            &fit,
            &snapshot,
            output::width(),
        ))?;
    }
    Ok((fit.verdict == FitVerdict::Fits).into())
}
