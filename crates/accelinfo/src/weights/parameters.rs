//! Counting a model's weights from its config. Biases, and norms beyond two a layer, are left out.

use serde_json::Value;

use super::families::Family;
use super::layers::{self, Reach};
use super::settings::{Gap, MOST_LAYERS, Settings};
use crate::model::NumberFormat;

/// Counts of numbers, by what quantisation does to them.
#[derive(Default)]
pub(super) struct Parameters {
    /// The layers' matrices, but for the experts'.
    pub matrices: u128,
    pub experts: u128,
    /// Embeddings, norms and routers, which stay wide.
    pub others: u128,
}

impl Parameters {
    pub fn bytes(&self, of_matrices: NumberFormat, of_others: NumberFormat) -> u128 {
        of_matrices.bytes_of(self.matrices + self.experts) + of_others.bytes_of(self.others)
    }

    /// The size that a config's `quantization_config` gives them.
    pub fn quantised_bytes(&self, scheme: &Settings, dtype: NumberFormat) -> Result<u128, Gap> {
        let is_whole = scheme
            .get("dynamic")
            .is_none_or(|rules| rules.as_object().is_some_and(|rules| rules.is_empty()))
            && ["modules_to_not_convert", "ignored_layers"]
                .iter()
                .filter_map(|key| scheme.get(key)?.as_array())
                .all(|names| names.iter().all(stays_wide_anyway));
        match scheme.text("quant_method") {
            Some("mxfp4") => Ok(NumberFormat::Fp4.bytes_of(self.experts)
                + dtype.bytes_of(self.matrices + self.others)),
            Some("fp8") if is_whole => Ok(self.bytes(NumberFormat::Fp8, dtype)),
            Some("awq" | "gptq") if is_whole => {
                let (numbers, bits) = (self.matrices + self.experts, scheme.number("bits")?);
                // A group has a scale of 16 bits and a zero. With -1, a whole row is one group.
                let groups = match scheme.get("group_size") {
                    Some(size) if *size == -1 => 0,
                    _ => numbers / scheme.number("group_size")?,
                };
                Ok((numbers * bits + groups * (16 + bits)) / 8 + dtype.bytes_of(self.others))
            }
            _ => Err(Gap::Unknown(
                "only the files themselves tell what this quantisation leaves".to_owned(),
            )),
        }
    }
}

fn stays_wide_anyway(name: &Value) -> bool {
    let ends = ["lm_head", "embed_tokens", "norm", "gate", "router", "bias"];
    ends.iter()
        .any(|end| name.as_str().is_some_and(|name| name.ends_with(end)))
}

pub(super) fn count(keys: &Settings, family: &Family) -> Result<Parameters, Gap> {
    let matrices = family.matrices.ok_or(Gap::Unknown(
        "this family's are not computed from a config".to_owned(),
    ))?;
    let width = keys.number("hidden_size")?;
    let tables = if keys.flag("tie_word_embeddings") == Some(true) {
        1
    } else {
        2
    };
    // Only GPT-2 has this key, and a table of positions.
    let rows = tables * keys.number("vocab_size")? + keys.optional("n_positions")?.unwrap_or(0);
    let mut count = Parameters {
        others: (rows + 1) * width,
        ..Parameters::default()
    };

    for layer in 0..keys.layer_count("num_hidden_layers")? {
        count.others += 2 * width;
        count.matrices += attention(keys, width, layers::reach(keys, family, layer)?)?;
        let inner = || match keys.optional("intermediate_size")? {
            None if keys.get("n_positions").is_some() => Ok(4 * width),
            _ => keys.number("intermediate_size"),
        };
        let Some(experts) = experts_of(keys, layer)? else {
            count.matrices += matrices * width * inner()?;
            continue;
        };
        let inner = keys
            .optional("moe_intermediate_size")?
            .map_or_else(inner, Ok)?;
        let shared = keys.optional("n_shared_experts")?.unwrap_or(0) * inner;
        count.experts += experts * matrices * width * inner;
        count.matrices += matrices
            * width
            * keys
                .optional("shared_expert_intermediate_size")?
                .unwrap_or(shared);
        count.others += experts * width;
    }
    Ok(count)
}

fn attention(keys: &Settings, width: u128, reach: Reach) -> Result<u128, Gap> {
    let (heads, kv_heads, length) = layers::heads(keys)?;
    if reach == Reach::Recurrent {
        let (key_width, value_width) = layers::recurrent_widths(keys)?;
        return Ok(width
            * (2 * key_width + 3 * value_width + 2 * keys.number("linear_num_value_heads")?));
    }
    let Some(rank) = keys.optional("kv_lora_rank")? else {
        // Beside recurrent layers, the output has a gate.
        let gate = u128::from(keys.get("linear_num_value_heads").is_some());
        return Ok(width * length * ((2 + gate) * heads + 2 * kv_heads));
    };
    let (plain, rotary) = (
        keys.number("qk_nope_head_dim")?,
        keys.number("qk_rope_head_dim")?,
    );
    let value = keys.number("v_head_dim")?;
    let queries = match keys.optional("q_lora_rank")? {
        Some(rank) => rank * (width + heads * (plain + rotary)),
        None => width * heads * (plain + rotary),
    };
    Ok(queries + width * (rank + rotary) + rank * heads * (plain + value) + heads * value * width)
}

/// `None` for a dense layer.
fn experts_of(keys: &Settings, layer: usize) -> Result<Option<u128>, Gap> {
    let listed = keys.get("mlp_only_layers").and_then(Value::as_array);
    let is_dense = (layer as u128) < keys.optional("first_k_dense_replace")?.unwrap_or(0)
        || !(layer as u128 + 1).is_multiple_of(keys.optional("decoder_sparse_step")?.unwrap_or(1))
        || listed.is_some_and(|layers| {
            layers
                .iter()
                .take(MOST_LAYERS as usize)
                .any(|item| *item == layer)
        })
        || keys
            .item("mlp_layer_types", layer)?
            .is_some_and(|kind| kind == "dense");
    Ok(keys.optional("num_experts")?.filter(|_| !is_dense))
}

/// The part that reads images in a model of this `model_type`, and what joins it to a language model of `width`.
pub(super) fn vision(model_type: &str, keys: &Settings, width: u128) -> Result<u128, Gap> {
    let tower = |layers, matrices| {
        let (own, patch) = (keys.number("hidden_size")?, keys.number("patch_size")?);
        let layer = own * (4 * own + matrices * keys.number("intermediate_size")?);
        Ok((own, keys.number(layers)? * layer + 3 * patch * patch * own))
    };
    match model_type {
        "gemma3" => {
            let (own, tower) = tower("num_hidden_layers", 2)?;
            let patches = (keys.number("image_size")? / keys.number("patch_size")?).pow(2);
            Ok(tower + own * (patches + width))
        }
        "mistral3" => {
            let (own, tower) = tower("num_hidden_layers", 3)?;
            Ok(tower + 4 * own * own + width * (own + width))
        }
        "qwen3_vl" | "qwen3_vl_moe" | "qwen3_5" | "qwen3_5_moe" => {
            let (own, tower) = tower("depth", 2)?;
            let deep = keys
                .get("deepstack_visual_indexes")
                .and_then(Value::as_array);
            let mergers = 1 + deep.map_or(0, Vec::len) as u128;
            Ok(tower
                + own * keys.number("num_position_embeddings")?
                + mergers * 4 * own * (4 * own + width))
        }
        _ => Err(Gap::Unknown(
            "the model has parts beside its language model that are not computed".to_owned(),
        )),
    }
}
