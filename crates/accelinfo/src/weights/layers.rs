//! What each layer keeps of a sequence: by llama.cpp's rules for a GGUF file, and by transformers' for a config.

use serde_json::Value;

use super::families::Family;
use super::settings::{Gap, Settings};
use crate::judge::fit::{Attention, Layer};
use crate::model::NumberFormat;
use crate::text::excerpt;

fn is_local(layer: usize, full_every: u128) -> bool {
    !(layer as u128 + 1).is_multiple_of(full_every)
}

/// The layers that run. Those after them draft tokens, and are loaded only on request.
pub(super) fn gguf_count(keys: &Settings) -> Result<usize, Gap> {
    let drafting = keys.optional("nextn_predict_layers")?.unwrap_or(0);
    Ok(keys
        .layer_count("block_count")?
        .saturating_sub(drafting as usize))
}

/// The last layers of some models use the cache of earlier ones.
fn with_own_cache(count: usize, sharing: Option<u128>) -> Result<usize, Gap> {
    match count.saturating_sub(sharing.unwrap_or(0) as usize) {
        0 => Err(Gap::Malformed(
            "it leaves no layer with a cache of its own".to_owned(),
        )),
        count => Ok(count),
    }
}

pub(super) fn of_gguf(keys: &Settings, family: &Family) -> Result<Attention, Gap> {
    let heads = keys.number("attention.head_count")?;
    let kv_heads = |layer| {
        Ok(keys
            .of_layer("attention.head_count_kv", layer)?
            .unwrap_or(heads))
    };
    let is_recurrent = keys.get("ssm.state_size").is_some();
    let (list, period) = match is_recurrent {
        true => ("attention.recurrent_layers", "full_attention_interval"),
        false => (
            "attention.sliding_window_pattern",
            "attention.sliding_window_pattern",
        ),
    };
    let window = match keys.get("attention.sliding_window") {
        Some(_) => keys.optional("attention.sliding_window")?,
        None => family.default("attention_chunk_size").map(u128::from),
    };

    let mut layers = Vec::new();
    for layer in 0..with_own_cache(
        gguf_count(keys)?,
        keys.optional("attention.shared_kv_layers")?,
    )? {
        let is_local = match (family.full_every, keys.item(list, layer)?) {
            (None | Some(1), _) => false,
            (_, Some(item)) => *item != 0,
            (Some(usual), None) => is_local(layer, keys.optional(period)?.unwrap_or(usual)),
        };
        if is_local && is_recurrent {
            let (state, inner) = (
                keys.number("ssm.state_size")?,
                keys.number("ssm.inner_size")?,
            );
            let channels = inner + 2 * keys.number("ssm.group_count")? * state;
            let numbers = (keys.number("ssm.conv_kernel")? - 1) * channels + state * inner;
            layers.push(Layer::Recurrent {
                bytes: NumberFormat::F32.bytes_of(numbers),
            });
            continue;
        }
        let length = |key: &str| {
            let of_window = keys.optional(&format!("{key}_swa"))?.filter(|_| is_local);
            match of_window.or(keys.optional(key)?) {
                Some(length) => Ok(length),
                None => Ok(keys.number("embedding_length")? / heads),
            }
        };
        // With latent attention the values are a part of the keys.
        let value_length = match keys.optional("attention.key_length_mla")? {
            Some(_) => 0,
            None => length("attention.value_length")?,
        };
        layers.push(Layer::Attention {
            numbers: kv_heads(layer)? * (length("attention.key_length")? + value_length),
            window: window.filter(|_| is_local),
        });
    }
    Ok(Attention {
        layers,
        heads,
        kv_heads: kv_heads(0)?,
    })
}

#[derive(PartialEq)]
pub(super) enum Reach {
    Full,
    Window,
    Recurrent,
}

pub(super) fn reach(keys: &Settings, family: &Family, layer: usize) -> Result<Reach, Gap> {
    if let Some(item) = keys.item("layer_types", layer)? {
        return match item.as_str() {
            Some("full_attention") => Ok(Reach::Full),
            Some("sliding_attention" | "chunked_attention") => Ok(Reach::Window),
            Some("linear_attention") => Ok(Reach::Recurrent),
            _ => Err(Gap::Unknown(format!(
                "this release does not know layers of the type {}",
                excerpt(&item.to_string())
            ))),
        };
    }
    let period = keys
        .optional("sliding_window_pattern")?
        .or(keys.optional("full_attention_interval")?);
    let is_local = match family.full_every {
        _ if keys.flag("use_sliding_window") == Some(true) => {
            layer as u128 >= keys.number("max_window_layers")?
        }
        None => true,
        Some(1) => false,
        Some(usual) => is_local(layer, period.unwrap_or(usual)),
    };
    Ok(match is_local {
        false => Reach::Full,
        true if keys.get("linear_num_value_heads").is_some() => Reach::Recurrent,
        true => Reach::Window,
    })
}

/// The number of heads, of those that have keys and values, and the length of one.
pub(super) fn heads(keys: &Settings) -> Result<(u128, u128, u128), Gap> {
    let heads = keys.number("num_attention_heads")?;
    let length = match keys.optional("head_dim")? {
        Some(length) => length,
        None => keys.number("hidden_size")? / heads,
    };
    Ok((
        heads,
        keys.optional("num_key_value_heads")?.unwrap_or(heads),
        length,
    ))
}

/// The widths of a recurrent layer's keys and of its values.
pub(super) fn recurrent_widths(keys: &Settings) -> Result<(u128, u128), Gap> {
    Ok((
        keys.number("linear_num_key_heads")? * keys.number("linear_key_head_dim")?,
        keys.number("linear_num_value_heads")? * keys.number("linear_value_head_dim")?,
    ))
}

pub(super) fn of_config(
    keys: &Settings,
    family: &Family,
    dtype: NumberFormat,
) -> Result<Attention, Gap> {
    let (heads, kv_heads, length) = heads(keys)?;
    let latent = keys.optional("kv_lora_rank")?;
    let window = keys
        .optional("sliding_window")?
        .or(keys.optional("attention_chunk_size")?);

    let mut layers = Vec::new();
    for layer in 0..with_own_cache(
        keys.layer_count("num_hidden_layers")?,
        keys.optional("num_kv_shared_layers")?,
    )? {
        layers.push(match (reach(keys, family, layer)?, latent) {
            (_, Some(rank)) => Layer::Attention {
                numbers: rank + keys.number("qk_rope_head_dim")?,
                window: None,
            },
            (Reach::Window, _) => Layer::Attention {
                numbers: 2 * kv_heads * length,
                window,
            },
            (Reach::Full, _) => Layer::Attention {
                numbers: full_layer(keys, layer, kv_heads, length)?,
                window: None,
            },
            (Reach::Recurrent, _) => {
                let (key_width, value_width) = recurrent_widths(keys)?;
                let recent =
                    (2 * key_width + value_width) * keys.number("linear_conv_kernel_dim")?;
                let state = value_width * keys.number("linear_key_head_dim")?;
                Layer::Recurrent {
                    bytes: dtype.bytes_of(recent) + NumberFormat::F32.bytes_of(state),
                }
            }
        });
    }
    Ok(Attention {
        layers,
        heads,
        kv_heads: latent.map_or(kv_heads, |_| 1),
    })
}

/// The numbers that a layer keeps for a token. In Gemma 4, one without a window has heads of its own shape.
fn full_layer(keys: &Settings, layer: usize, kv_heads: u128, length: u128) -> Result<u128, Gap> {
    let mut own_heads = keys
        .optional("num_global_key_value_heads")?
        .filter(|_| keys.flag("attention_k_eq_v") == Some(true));
    let mut own_length = keys.optional("global_head_dim")?;
    if let Some(Value::Object(layers)) = keys.get("per_layer_config") {
        // Its keys are the layers' numbers, padded with zeros.
        let own = (1..=4).find_map(|digits| layers.get(&format!("{layer:0digits$}"))?.as_object());
        let own = Settings(own.cloned().unwrap_or_default());
        (own_heads, own_length) = (
            own.optional("num_key_value_heads")?,
            own.optional("head_dim")?,
        );
    }
    Ok(2 * own_heads.unwrap_or(kv_heads) * own_length.unwrap_or(length))
}
