//! Models' files whose weights are a hole, so that they take no disk.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

/// A GGUF type's id, and the bytes of 256 numbers.
pub type GgufType = (u32, u64);
pub const F32: GgufType = (0, 1024);
pub const BF16: GgufType = (30, 512);
pub const Q4_K: GgufType = (12, 144);

/// `base`, with the keys of `changes` in place of its own.
pub fn merged(mut base: Value, changes: Value) -> Value {
    for (key, value) in changes.as_object().unwrap() {
        base[key] = value.clone();
    }
    base
}

/// The config of Llama 3 8B, but for `changes`.
pub fn config(changes: Value) -> Value {
    let llama = json!({
        "model_type": "llama", "torch_dtype": "bfloat16", "num_hidden_layers": 32, "hidden_size": 4096, "vocab_size": 128256,
        "num_attention_heads": 32, "num_key_value_heads": 8, "intermediate_size": 14336, "max_position_embeddings": 131072,
    });
    merged(llama, changes)
}

/// The keys of the same shape, whose cache takes 128 KiB a token, but for `changes`.
pub fn gguf_keys(architecture: &str, changes: Value) -> Value {
    let llama = json!({
        "block_count": 32, "context_length": 131072, "embedding_length": 4096,
        "attention.head_count": 32, "attention.head_count_kv": 8,
    });
    let mut keys = json!({"general.architecture": architecture});
    for (key, value) in merged(llama, changes).as_object().unwrap() {
        keys[format!("{architecture}.{key}")] = value.clone();
    }
    keys
}

fn gguf_text(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

/// A value's type, and its bytes.
fn gguf_value(value: &Value) -> (u32, Vec<u8>) {
    match value {
        Value::String(text) => (8, gguf_text(text)),
        Value::Bool(flag) => (7, vec![u8::from(*flag)]),
        Value::Array(items) => {
            let mut bytes = gguf_value(&items[0]).0.to_le_bytes().to_vec();
            bytes.extend((items.len() as u64).to_le_bytes());
            bytes.extend(items.iter().flat_map(|item| gguf_value(item).1));
            (9, bytes)
        }
        _ => (4, (value.as_u64().unwrap() as u32).to_le_bytes().to_vec()),
    }
}

/// The header, and the length of the data. A tensor is a name, a count of numbers and a type.
pub fn gguf_header(keys: &Value, tensors: &[(&str, u64, GgufType)]) -> (Vec<u8>, u64) {
    let keys = keys.as_object().unwrap();
    let mut header = b"GGUF\x03\0\0\0".to_vec();
    header.extend(
        [tensors.len() as u64, keys.len() as u64]
            .map(u64::to_le_bytes)
            .concat(),
    );
    for (key, value) in keys {
        let (kind, bytes) = gguf_value(value);
        header.extend([gguf_text(key), kind.to_le_bytes().to_vec(), bytes].concat());
    }
    let mut offset = 0_u64;
    for &(name, numbers, (kind, bytes)) in tensors {
        header.extend(gguf_text(name));
        header.extend(
            [
                &1_u32.to_le_bytes()[..],
                &numbers.to_le_bytes(),
                &kind.to_le_bytes(),
                &offset.to_le_bytes(),
            ]
            .concat(),
        );
        offset += (numbers * bytes / 256).next_multiple_of(32);
    }
    header.resize(header.len().next_multiple_of(32), 0);
    (header, offset)
}

/// The header, and the length of the data. A tensor is a name, a dtype and a shape.
pub fn safetensors_header(tensors: &[(&str, &str, &[u64])]) -> (Vec<u8>, u64) {
    let mut header = json!({"__metadata__": {"format": "pt"}});
    let mut offset = 0;
    for &(name, dtype, shape) in tensors {
        let digits = dtype
            .trim_start_matches(char::is_alphabetic)
            .split('_')
            .next();
        let end =
            offset + shape.iter().product::<u64>() * digits.unwrap().parse::<u64>().unwrap() / 8;
        header[name] = json!({"dtype": dtype, "shape": shape, "data_offsets": [offset, end]});
        offset = end;
    }
    // Both formats write a text after its length.
    (gguf_text(&header.to_string()), offset)
}

pub fn write(path: impl AsRef<Path>, (header, data_length): (Vec<u8>, u64)) -> PathBuf {
    let path = path.as_ref();
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = File::create(path).unwrap();
    file.write_all(&header).unwrap();
    file.set_len(header.len() as u64 + data_length).unwrap();
    path.to_owned()
}

pub fn write_text(path: impl AsRef<Path>, text: impl ToString) -> PathBuf {
    write(path, (text.to_string().into_bytes(), 0))
}
