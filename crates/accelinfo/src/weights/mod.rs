//! What a model's files say that it needs. Only headers are read. docs/fit.md gives the method.

mod config;
mod families;
mod files;
mod gguf;
mod layers;
mod locate;
mod parameters;
mod safetensors;
mod settings;

use std::path::Path;

use crate::Error;
use crate::judge::fit::Model;
use crate::model::NumberFormat::{self, Fp8, Int4, Int8};
use crate::system::Env;
use locate::Source;

/// Reads the model at a path, or of that name in Hugging Face's cache, as it would load in `dtype`.
pub(crate) fn read(name: &Path, dtype: Option<NumberFormat>, env: &Env) -> Result<Model, Error> {
    if let Some(dtype) =
        dtype.filter(|dtype| !dtype.is_wide() && ![Fp8, Int8, Int4].contains(dtype))
    {
        return Err(Error::invalid(format!(
            "the dtype is f32, f16, bf16, fp8, int8 or int4, and not {dtype}; for that, name a file that is quantised so"
        )));
    }
    match locate::find(name, env)? {
        Source::Gguf(_) if dtype.is_some() => Err(Error::invalid(
            "a GGUF file is loaded as it is stored, so it takes no dtype; name a file of that type",
        )),
        Source::Gguf(file) => gguf::read(&file),
        Source::Safetensors(file) => safetensors::read(&file, dtype),
        Source::Config(file) => config::Config::read(&file)?.model_alone(dtype),
    }
}

#[cfg(any(test, fuzzing))]
pub(crate) fn parse_as_everything(bytes: &[u8]) {
    let path = Path::new("");
    let mut models = Vec::new();
    let mut budget = 1 << 20;
    if let Ok(header) = gguf::Header::parse(std::io::Cursor::new(bytes), 1 << 40, &mut budget) {
        models.extend(header.model(path));
    }
    let config = config::Config::parse(path, &String::from_utf8_lossy(bytes));
    if let Ok(tensors) = safetensors::parse(bytes, 1 << 40, &mut budget) {
        models.extend(safetensors::model(
            tensors,
            &config::Config::absent(path),
            None,
        ));
    }
    if let Ok(config) = config {
        models.extend(config.model_alone(None));
        models.extend(config.model_alone(Some(Int4)));
    }
    for model in models {
        model.cache_bytes(
            Model::LARGEST_NUMBER,
            Model::MOST_SEQUENCES,
            NumberFormat::F32,
        );
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};
    use testkit::models;

    /// Each key that changes which others are read.
    #[rustfmt::skip]
    const KEYS: &[&str] = &[
        "num_hidden_layers", "hidden_size", "num_attention_heads", "num_key_value_heads", "head_dim", "intermediate_size", "vocab_size",
        "num_experts", "n_shared_experts", "decoder_sparse_step", "kv_lora_rank", "q_lora_rank", "qk_rope_head_dim", "qk_nope_head_dim", "v_head_dim",
        "sliding_window", "sliding_window_pattern", "layer_types", "num_kv_shared_layers", "linear_num_value_heads", "linear_num_key_heads",
        "linear_key_head_dim", "linear_value_head_dim", "linear_conv_kernel_dim", "bits", "group_size", "patch_size", "image_size",
    ];

    fn value() -> impl Strategy<Value = Value> {
        let odd = [
            json!(0),
            json!(-1),
            json!(1.5),
            json!(u64::MAX),
            json!("8"),
            json!([1]),
            json!({}),
        ];
        let sound = [json!(null), json!(1), json!(1024), json!(100_000_000)];
        prop_oneof![1 => prop::sample::select(odd.to_vec()), 40 => prop::sample::select(sound.to_vec())]
    }

    fn damaged(sound: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
        let change = (
            0..sound.len(),
            prop_oneof![Just(0), Just(255), b'0'..=b'9', any::<u8>()],
        );
        prop::collection::vec(change, 1..5).prop_map(move |changes| {
            let mut bytes = sound.clone();
            for (place, byte) in changes {
                bytes[place] = byte;
            }
            bytes
        })
    }

    fn gguf() -> Vec<u8> {
        let keys = json!({"attention.sliding_window": 64, "attention.head_count_kv": [8, 4], "block_count": 2});
        let tensors = [
            ("blk.0.a", 1024, models::Q4_K),
            ("blk.1.a", 32, models::F32),
        ];
        models::gguf_header(&models::gguf_keys("gemma3", keys), &tensors).0
    }

    proptest! {
        #![proptest_config(testkit::seeded(2000))]

        #[test]
        fn no_damage_panics_the_reader_of_gguf(bytes in damaged(gguf())) {
            super::parse_as_everything(&bytes);
        }

        #[test]
        fn no_damage_panics_the_reader_of_safetensors(
            bytes in damaged(models::safetensors_header(&[("h.0.a", "BF16", &[8, 8]), ("b", "U8", &[4, 4])]).0),
        ) {
            super::parse_as_everything(&bytes);
        }

        #[test]
        fn no_config_overflows_a_size(
            family in prop::sample::select(&["llama", "gemma3_text", "qwen3_next", "deepseek_v3"][..]),
            values in prop::collection::vec(value(), KEYS.len()),
            section in prop::sample::select(&["quantization_config", "vision_config", "other"][..]),
        ) {
            let mut keys: Value = KEYS.iter().copied().zip(values).collect();
            (keys["model_type"], keys["quant_method"]) = (family.into(), "gptq".into());
            let config = json!({"model_type": "gemma3", "text_config": keys, "vision_config": keys, section: keys});
            super::parse_as_everything(config.to_string().as_bytes());
        }
    }
}
