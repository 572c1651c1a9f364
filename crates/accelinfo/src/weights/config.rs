//! Hugging Face's `config.json`.

use std::path::{Path, PathBuf};

use super::files::unreadable;
use super::settings::{Gap, Settings, known};
use super::{families, layers, parameters};
use crate::Error;
use crate::judge::fit::Model;
use crate::model::{Note, NoteKind, NumberFormat};
use crate::text::excerpt;
use crate::text::user_file::read_user_file;

const LARGEST_FILE: u64 = 8 << 20;

/// Other names of keys, and the usual ones.
const ALIASES: [(&str, &str); 8] = [
    ("torch_dtype", "dtype"),
    ("n_layer", "num_hidden_layers"),
    ("n_embd", "hidden_size"),
    ("n_head", "num_attention_heads"),
    ("n_inner", "intermediate_size"),
    ("n_positions", "max_position_embeddings"),
    ("num_local_experts", "num_experts"),
    ("n_routed_experts", "num_experts"),
];

#[derive(Default)]
pub(super) struct Config {
    path: PathBuf,
    /// The language model's, where it is a part of a larger one.
    pub keys: Settings,
    /// The larger one's `model_type`, and its part for images.
    outer: Option<(String, Settings)>,
    /// How the weights are quantised.
    pub scheme: Option<Settings>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = read_user_file(path, LARGEST_FILE).map_err(|cause| {
            unreadable(
                path,
                format!("it is no GGUF file, safetensors or config: {cause}"),
            )
        })?;
        Self::parse(path, &text)
    }

    pub fn absent(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            ..Self::default()
        }
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        // Python writes these, which JSON does not have.
        let text = text.replace("Infinity", "1e308").replace("NaN", "null");
        let mut keys = Settings(serde_json::from_str(&text).map_err(
            |cause| match cause.is_eof() {
                true => unreadable(path, format!("it is cut off: {cause}")),
                false => unreadable(path, format!("it is not a config in JSON: {cause}")),
            },
        )?);
        let has_parts = ["text_config", "vision_config", "audio_config"]
            .iter()
            .any(|key| keys.get(key).is_some());
        let name = keys.text("model_type").unwrap_or_default().to_owned();
        let outer = has_parts.then(|| (name, keys.take("vision_config").unwrap_or_default()));
        if let Some(Settings(inner)) = keys.take("text_config") {
            for (key, value) in inner {
                // The outer model's dtype holds for all its parts, and either can untie the embeddings.
                let stays = match key.as_str() {
                    "dtype" | "torch_dtype" => {
                        keys.get("dtype").or(keys.get("torch_dtype")).is_some()
                    }
                    "tie_word_embeddings" => keys.flag(&key) == Some(false),
                    _ => value.is_null() && keys.get(&key).is_some(),
                };
                if !stays {
                    keys.0.insert(key, value);
                }
            }
        }
        for (alias, key) in ALIASES {
            if let (Some(value), None) = (keys.get(alias), keys.get(key)) {
                keys.0.insert(key.to_owned(), value.clone());
            }
        }
        if let Ok(family) = families::of_config(keys.text("model_type")) {
            for &(key, value) in family.defaults {
                keys.0.entry(key).or_insert(value.into());
            }
        }
        Ok(Self {
            path: path.to_owned(),
            // The second is MLX's.
            scheme: keys
                .take("quantization_config")
                .or(keys.take("quantization")),
            keys,
            outer,
        })
    }

    /// All but the size of the weights. They are loaded as `asked`, or as the config says, or else as `stored`.
    pub fn model(&self, asked: Option<NumberFormat>, stored: NumberFormat) -> Result<Model, Error> {
        let named = self.keys.text("dtype").and_then(|name| name.parse().ok());
        let wide = [asked, named]
            .into_iter()
            .flatten()
            .find(|format| format.is_wide())
            .unwrap_or(stored);
        let mut notes = Vec::new();
        let family = families::of_config(self.keys.text("model_type"));
        let attention = family.and_then(|family| layers::of_config(&self.keys, family, wide));
        let longest = self.keys.optional("max_position_embeddings");
        Ok(Model {
            path: self.path.clone(),
            family: self.keys.text("model_type").map(excerpt),
            attention: known(attention, "the cache is", &self.path, &mut notes)?,
            longest_context: known(longest, "its context is", &self.path, &mut notes)?.flatten(),
            dtype: asked.unwrap_or(wide).to_string(),
            formats: [wide]
                .into_iter()
                .chain(asked.filter(|asked| *asked != wide))
                .collect(),
            cache_type: wide,
            weights_bytes: None,
            weights_computed: false,
            is_gguf: false,
            notes,
        })
    }

    /// Says of a model that its weights come quantised. They then take no dtype but one of 16 bits to compute in.
    pub fn mark_quantised(
        &self,
        model: &mut Model,
        asked: Option<NumberFormat>,
        stored: Option<NumberFormat>,
    ) -> Result<(), Error> {
        if let Some(asked) =
            asked.filter(|asked| ![NumberFormat::F16, NumberFormat::Bf16].contains(asked))
        {
            return Err(Error::invalid(format!(
                "the model is already quantised, so it cannot be loaded as {asked}"
            )));
        }
        let text = |key| self.scheme.as_ref()?.text(key);
        let names = ["quant_method", "quant_algo", "format"]
            .map(|key| text(key).unwrap_or_default())
            .concat();
        let named = [NumberFormat::Fp4, NumberFormat::Fp8]
            .into_iter()
            .find(|format| names.to_lowercase().contains(format.as_str()));
        let narrow = named.or(stored);
        model.formats.extend(narrow);
        model.dtype = excerpt(
            narrow
                .map(NumberFormat::as_str)
                .or(text("quant_method"))
                .unwrap_or("quantised"),
        );
        if let Some(asked) = asked {
            let message = format!(
                "{asked} is only what it computes in: its weights are counted as they are stored"
            );
            model.notes.push(Note::new(NoteKind::Info, message));
        }
        Ok(())
    }

    /// The model, with weights that are computed.
    pub fn model_alone(&self, asked: Option<NumberFormat>) -> Result<Model, Error> {
        if self.keys.text("model_type").is_none() {
            return Err(unreadable(
                &self.path,
                "it has no model_type, so it is not a model's config.json",
            ));
        }
        // What quantisation leaves has 16 bits.
        let unnamed = if self.scheme.is_some() {
            NumberFormat::Bf16
        } else {
            NumberFormat::F32
        };
        let mut model = self.model(asked, unnamed)?;
        if self.scheme.is_some() {
            self.mark_quantised(&mut model, asked, None)?;
        }
        let bytes = self.computed_bytes(asked, model.cache_type);
        model.weights_bytes = known(bytes, "the weights are", &self.path, &mut model.notes)?;
        model.weights_computed = model.weights_bytes.is_some();
        if model.weights_computed
            && model.cache_type == NumberFormat::F32
            && self.keys.get("dtype").is_none()
            && asked != Some(NumberFormat::F32)
        {
            let message =
                "the config names no dtype, so this is for f32, which transformers then builds";
            model.notes.push(Note::new(NoteKind::Info, message));
        }
        Ok(model)
    }

    fn computed_bytes(&self, asked: Option<NumberFormat>, wide: NumberFormat) -> Result<u128, Gap> {
        let mut count = parameters::count(
            &self.keys,
            families::of_config(self.keys.text("model_type"))?,
        )?;
        if let Some((name, vision)) = &self.outer {
            count.others += parameters::vision(name, vision, self.keys.number("hidden_size")?)?;
        }
        match &self.scheme {
            Some(scheme) => count.quantised_bytes(scheme, wide),
            None => Ok(count.bytes(asked.unwrap_or(wide), wide)),
        }
    }
}
