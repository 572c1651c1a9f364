//! The families of models whose cache is known: what their files leave unsaid.
//!
//! Experts, latent attention and recurrent layers need no column, as the files' own keys show them.

use super::settings::Gap;
use crate::text::excerpt;

pub(super) struct Family {
    /// Its `general.architecture` in a GGUF file, with spaces between several.
    gguf: &'static str,
    /// Its `model_type` in a config.
    config: &'static str,
    /// One layer in so many, the last, attends to the whole context. The others have a window or a recurrent state.
    /// With `None`, a config's window holds for every layer, and llama.cpp ignores it.
    pub full_every: Option<u128>,
    /// The matrices of a feed-forward block. `None` if the weights cannot be computed from a config.
    pub matrices: Option<u128>,
    /// What transformers assumes for keys that real configs leave out.
    pub defaults: &'static [(&'static str, u32)],
}

const PLAIN: Family = Family {
    gguf: "",
    config: "",
    full_every: Some(1),
    matrices: Some(3),
    defaults: &[],
};
const TIED: (&str, u32) = ("tie_word_embeddings", 1);
const HEAD_128: (&str, u32) = ("head_dim", 128);
const HEAD_256: (&str, u32) = ("head_dim", 256);

const GEMMA_3: &[(&str, u32)] = &[
    TIED,
    HEAD_256,
    ("num_attention_heads", 8),
    ("num_key_value_heads", 4),
    ("vocab_size", 262_208),
    ("max_position_embeddings", 131_072),
    ("sliding_window", 4096),
];

#[rustfmt::skip]
const FAMILIES: &[Family] = &[
    Family { gguf: "llama granite granitemoe", config: "llama granite granitemoe", ..PLAIN },
    Family { gguf: "llama4", config: "llama4_text", full_every: Some(4), matrices: None, defaults: &[HEAD_128, ("attention_chunk_size", 8192)] },
    Family { gguf: "mistral3", config: "mistral mixtral ministral ministral3", full_every: None, ..PLAIN },
    Family { gguf: "phi3", config: "phi3 phimoe", full_every: None, ..PLAIN },
    Family { gguf: "qwen2 qwen2moe qwen2vl", config: "qwen2 qwen2_moe qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text", ..PLAIN },
    Family { gguf: "qwen3 qwen3vl", config: "qwen3 qwen3_vl_text", defaults: &[HEAD_128], ..PLAIN },
    Family { gguf: "qwen3moe qwen3vlmoe", config: "qwen3_moe qwen3_vl_moe_text", ..PLAIN },
    Family { gguf: "qwen3next qwen35 qwen35moe", config: "qwen3_next qwen3_5_text qwen3_5_moe_text", full_every: Some(4), defaults: &[HEAD_256], ..PLAIN },
    Family { gguf: "gemma", config: "gemma", defaults: &[TIED, HEAD_256], ..PLAIN },
    Family { gguf: "gemma2", config: "gemma2", full_every: Some(2), defaults: &[TIED, HEAD_256, ("sliding_window", 4096)], ..PLAIN },
    Family { gguf: "gemma3", config: "gemma3_text", full_every: Some(6), defaults: GEMMA_3, ..PLAIN },
    Family { gguf: "gemma4", config: "gemma4_text", full_every: Some(6), matrices: None, defaults: &[TIED, HEAD_256, ("global_head_dim", 512)] },
    Family { gguf: "gpt-oss", config: "gpt_oss", full_every: Some(2), defaults: &[("head_dim", 64)], ..PLAIN },
    Family { gguf: "deepseek2", config: "deepseek_v2 deepseek_v3 kimi_k2 glm4_moe_lite", defaults: &[("kv_lora_rank", 512)], ..PLAIN },
    Family { gguf: "glm4 glm4moe", config: "glm glm4 glm4_moe", ..PLAIN },
    Family { gguf: "cohere2", config: "cohere2", full_every: Some(4), defaults: &[TIED], ..PLAIN },
    Family { gguf: "olmo2", config: "olmo3", full_every: Some(4), ..PLAIN },
    Family { gguf: "olmoe", config: "olmo2 olmoe", ..PLAIN },
    Family { gguf: "smollm3", config: "smollm3", defaults: &[TIED], ..PLAIN },
    Family { gguf: "gptneox phi2", config: "gpt_neox phi", matrices: Some(2), ..PLAIN },
    Family { gguf: "gpt2", config: "gpt2", matrices: Some(2), defaults: &[TIED], ..PLAIN },
];

impl Family {
    pub fn default(&self, key: &str) -> Option<u32> {
        Some(self.defaults.iter().find(|(known, _)| *known == key)?.1)
    }
}

pub(super) fn of_gguf(name: Option<&str>) -> Result<&'static Family, Gap> {
    find(name, |family| family.gguf)
}

pub(super) fn of_config(name: Option<&str>) -> Result<&'static Family, Gap> {
    find(name, |family| family.config)
}

fn find(name: Option<&str>, names: fn(&Family) -> &str) -> Result<&'static Family, Gap> {
    let name = name.ok_or(Gap::Unknown("no file names the model's family".to_owned()))?;
    let family = FAMILIES
        .iter()
        .find(|family| names(family).split(' ').any(|known| known == name));
    family.ok_or_else(|| {
        Gap::Unknown(format!(
            "this release does not know the family {:?}",
            excerpt(name)
        ))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_family() {
        let page =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/fit.md"))
                .unwrap();
        for family in super::FAMILIES {
            for name in family.gguf.split(' ').chain(family.config.split(' ')) {
                assert!(page.contains(&format!("`{name}`")), "{name}");
            }
        }
    }
}
