//! What a model needs, whatever the machine.

use std::path::PathBuf;

use crate::model::{Note, NumberFormat};

/// llama.cpp rounds each cache up to a multiple of this many tokens.
pub(super) const GGUF_STEP: u128 = 256;
/// It also keeps a batch of this many tokens beside each window.
const GGUF_BATCH: u128 = 512;

/// A model as its files describe it.
pub(crate) struct Model {
    pub path: PathBuf,
    pub family: Option<String>,
    pub weights_bytes: Option<u128>,
    pub weights_computed: bool,
    /// What most of the weights are kept as.
    pub dtype: String,
    /// What a device would compute in.
    pub formats: Vec<NumberFormat>,
    pub attention: Option<Attention>,
    pub longest_context: Option<u128>,
    /// The default.
    pub cache_type: NumberFormat,
    pub is_gguf: bool,
    pub notes: Vec<Note>,
}

pub(crate) struct Attention {
    pub layers: Vec<Layer>,
    pub heads: u128,
    pub kv_heads: u128,
}

/// What one layer keeps of a sequence.
pub(crate) enum Layer {
    /// So many numbers for each token, or for each in the window.
    Attention { numbers: u128, window: Option<u128> },
    /// A state that does not grow.
    Recurrent { bytes: u128 },
}

impl Model {
    /// The limit on a context, and on each number of a model's shape.
    pub const LARGEST_NUMBER: u128 = 100_000_000;
    pub const MOST_SEQUENCES: u128 = 100_000;

    pub fn cache_bytes(
        &self,
        context: u128,
        sequences: u128,
        format: NumberFormat,
    ) -> Option<u128> {
        let (step, batch) = if self.is_gguf {
            (GGUF_STEP, GGUF_BATCH)
        } else {
            (1, 0)
        };
        let mut total = 0;
        for layer in &self.attention.as_ref()?.layers {
            total += match *layer {
                Layer::Attention { numbers, window } => {
                    let tokens = window.map_or(context, |window| context.min(window + batch));
                    format.bytes_of(numbers * tokens.next_multiple_of(step))
                }
                Layer::Recurrent { bytes } => bytes,
            };
        }
        Some(total * sequences)
    }
}
