//! The headers of safetensors files, and the index of their shards.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde::Deserialize;

use super::config::Config;
use super::files::{self, HEADER_BYTES, MOST_SHARDS, unreadable};
use super::locate::{CONFIG, INDEX, name_of};
use super::parameters::Parameters;
use crate::Error;
use crate::judge::fit::Model;
use crate::model::NumberFormat;
use crate::text::excerpt;
use crate::text::user_file::read_user_file;

const LARGEST_HEADER: u64 = 32 << 20;
const LARGEST_INDEX: u64 = 64 << 20;

pub(super) struct Tensor {
    name: String,
    dtype: Dtype,
    dimensions: usize,
    bytes: u128,
}

impl Tensor {
    fn format(&self) -> Option<NumberFormat> {
        match self.dtype {
            Dtype::F32 => Some(NumberFormat::F32),
            Dtype::F16 => Some(NumberFormat::F16),
            Dtype::BF16 => Some(NumberFormat::Bf16),
            _ => None,
        }
    }

    fn layer(&self) -> Option<u128> {
        self.name.split('.').find_map(|part| part.parse().ok())
    }
}

/// `path` is one of the files, or their index.
pub(super) fn read(path: &Path, dtype: Option<NumberFormat>) -> Result<Model, Error> {
    let mut tensors = Vec::new();
    let mut budget = HEADER_BYTES;
    for shard in shards_of(path)? {
        tensors.extend(files::read(&shard, |file, length| {
            parse(file, length, &mut budget)
        })?);
    }
    let config = path.with_file_name(CONFIG);
    let config = if config.is_symlink() || config.exists() {
        Config::read(&config)?
    } else {
        Config::absent(path)
    };
    Ok(Model {
        path: path.to_owned(),
        ..model(tensors, &config, dtype)?
    })
}

fn shards_of(path: &Path) -> Result<Vec<PathBuf>, Error> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }

    let index = path.with_file_name(INDEX);
    if index.exists() || index == path {
        let text = files::read(&index, |_, _| read_user_file(&index, LARGEST_INDEX))?;
        let Index { weight_map } = serde_json::from_str(&text).map_err(|cause| {
            unreadable(
                &index,
                format!("it is damaged or cut off: {}", excerpt(&cause.to_string())),
            )
        })?;
        let names: BTreeSet<String> = weight_map.into_values().collect();
        let is_inside = |name: &String| {
            Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
        };
        if names.len() > MOST_SHARDS || !names.iter().all(is_inside) {
            return Err(unreadable(
                &index,
                format!("it names a file outside its folder, or more than {MOST_SHARDS}"),
            ));
        }
        if index == path || names.contains(name_of(path)) {
            return Ok(names.iter().map(|name| path.with_file_name(name)).collect());
        }
    }
    Ok(files::shards_of(path).map_or(vec![path.to_owned()], Vec::from_iter))
}

pub(super) fn parse(mut file: impl Read, length: u64, budget: &mut u64) -> io::Result<Vec<Tensor>> {
    let mut size = [0; 8];
    file.read_exact(&mut size)?;
    let size = u64::from_le_bytes(size);
    if size > LARGEST_HEADER {
        return Err(io::Error::other(
            "it is not safetensors, or its header is larger than the limit of 32 MiB",
        ));
    }
    files::spend(budget, size)?;
    let mut header = vec![0; size as usize];
    file.read_exact(&mut header)?;
    let header: Metadata = serde_json::from_slice(&header).map_err(|cause| {
        io::Error::other(format!(
            "its header is not that of safetensors: {}",
            excerpt(&cause.to_string())
        ))
    })?;
    let end = u128::from(8 + size) + header.data_len() as u128;
    if end > length.into() {
        return Err(files::cut_off(length, end));
    }
    let tensors = header.tensors().into_iter().map(|(name, info)| Tensor {
        name,
        dtype: info.dtype,
        dimensions: info.shape.len(),
        bytes: (info.data_offsets.1 - info.data_offsets.0) as u128,
    });
    Ok(tensors.collect())
}

pub(super) fn model(
    mut tensors: Vec<Tensor>,
    config: &Config,
    asked: Option<NumberFormat>,
) -> Result<Model, Error> {
    drop_unloaded(&mut tensors, config);
    if tensors.is_empty() {
        return Err(Error::invalid("the model's safetensors hold no weights"));
    }
    let largest = tensors
        .iter()
        .filter(|tensor| tensor.format().is_some())
        .max_by_key(|tensor| (tensor.bytes, &tensor.name));
    let mut model = config.model(
        asked,
        largest
            .and_then(Tensor::format)
            .unwrap_or(NumberFormat::F32),
    )?;

    // Wider integers are positions, and not weights.
    let is_packed = |tensor: &Tensor| {
        tensor.dimensions > 1 && tensor.format().is_none() && tensor.dtype.bitsize() < 64
    };
    if config.scheme.is_some() || tensors.iter().any(is_packed) {
        let has = |dtypes: &[Dtype]| tensors.iter().any(|tensor| dtypes.contains(&tensor.dtype));
        // NVFP4 packs its weights into bytes, and has scales in fp8.
        let narrow = if has(&[Dtype::U8]) {
            NumberFormat::Fp4
        } else {
            NumberFormat::Fp8
        };
        let has_fp8 = has(&[Dtype::F8_E4M3, Dtype::F8_E5M2, Dtype::F8_E4M3FNUZ]);
        config.mark_quantised(&mut model, asked, has_fp8.then_some(narrow))?;
        model.weights_bytes = Some(tensors.iter().map(|tensor| tensor.bytes).sum());
        return Ok(model);
    }
    let (mut count, mut fixed_bytes) = (Parameters::default(), 0);
    for tensor in &tensors {
        match tensor
            .format()
            .map(|format| tensor.bytes / format.bytes_of(1))
        {
            Some(numbers) if tensor.dimensions > 1 && tensor.layer().is_some() => {
                count.matrices += numbers
            }
            Some(numbers) => count.others += numbers,
            None => fixed_bytes += tensor.bytes,
        }
    }
    let wide = model.cache_type;
    model.weights_bytes = Some(fixed_bytes + count.bytes(asked.unwrap_or(wide), wide));
    model.weights_computed = asked.is_some_and(|asked| !asked.is_wide());
    Ok(model)
}

/// Files also hold old attention masks, layers that only draft tokens, and a second copy of tied embeddings.
fn drop_unloaded(tensors: &mut Vec<Tensor>, config: &Config) {
    let keys = &config.keys;
    let is_tied = keys.flag("tie_word_embeddings") == Some(true)
        && tensors.iter().any(|tensor| {
            tensor.name.ends_with("embed_tokens.weight") || tensor.name.ends_with("wte.weight")
        });
    let first_drafting = keys
        .number("num_nextn_predict_layers")
        .and(keys.number("num_hidden_layers"))
        .ok();
    tensors.retain(|tensor| {
        let name = &tensor.name;
        let is_mask = tensor.dimensions == 4 && name.ends_with(".bias");
        let is_drafting = name.starts_with("mtp.")
            || (name.starts_with("model.layers.")
                && first_drafting.is_some_and(|first| tensor.layer() >= Some(first)));
        !(is_mask || is_drafting || (is_tied && name.ends_with("lm_head.weight")))
    });
}
