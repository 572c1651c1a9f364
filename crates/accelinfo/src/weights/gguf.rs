//! GGUF headers. The crates for them build a tokenizer's tables in memory, and refuse a type that is newer than they are.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use serde_json::Value;

use super::files::{self, HEADER_BYTES, unreadable};
use super::locate::{listing, name_of};
use super::settings::{MOST_LAYERS, Settings, known};
use super::{families, layers};
use crate::Error;
use crate::judge::fit::Model;
use crate::judge::placement::size;
use crate::model::{Note, NoteKind, NumberFormat};
use crate::text::excerpt;

const MOST_KEYS: u64 = 4096;
const MOST_TENSORS: u64 = 100_000;
/// A longer text, such as a chat template, is passed over.
const LONGEST_TEXT: u64 = 1024;

/// Each type of tensor: its id, its name, the numbers in a block, and the bytes of that.
#[rustfmt::skip]
const TYPES: [(u64, &str, u128, u128); 33] = [
    (0, "f32", 1, 4), (1, "f16", 1, 2), (30, "bf16", 1, 2), (28, "f64", 1, 8), (39, "mxfp4", 32, 17), (40, "nvfp4", 64, 36),
    (24, "i8", 1, 1), (25, "i16", 1, 2), (26, "i32", 1, 4), (27, "i64", 1, 8), (34, "tq1_0", 256, 54), (35, "tq2_0", 256, 66),
    (2, "q4_0", 32, 18), (3, "q4_1", 32, 20), (6, "q5_0", 32, 22), (7, "q5_1", 32, 24), (8, "q8_0", 32, 34),
    (10, "q2_k", 256, 84), (11, "q3_k", 256, 110), (12, "q4_k", 256, 144), (13, "q5_k", 256, 176), (14, "q6_k", 256, 210),
    (16, "iq2_xxs", 256, 66), (17, "iq2_xs", 256, 74), (18, "iq3_xxs", 256, 98), (19, "iq1_s", 256, 50), (20, "iq4_nl", 32, 18),
    (21, "iq3_s", 256, 110), (22, "iq2_s", 256, 82), (23, "iq4_xs", 256, 136), (29, "iq1_m", 256, 56),
    (41, "q1_0", 128, 18), (42, "q2_0", 64, 18),
];

pub(super) struct Header {
    keys: Settings,
    tensors: Vec<Tensor>,
}

struct Tensor {
    layer: Option<usize>,
    type_name: &'static str,
    bytes: u128,
}

/// `path` is the file, or any of its shards.
pub(super) fn read(path: &Path) -> Result<Model, Error> {
    let mut budget = HEADER_BYTES;
    let mut header_of = |path: &Path| {
        files::read(path, |file, length| {
            Header::parse(file, length, &mut budget)
        })
    };
    let mut header = header_of(path)?;
    if let Some(count @ 2..) = header.keys.get("split.count").and_then(Value::as_u64) {
        let shards = files::shards_of(path).map(Vec::from_iter);
        let Some(shards) = shards.filter(|shards| shards.len() as u64 == count) else {
            return Err(unreadable(
                path,
                format!(
                    "it is one of {count} shards, and their names must end as in -00001-of-{count:05}.gguf"
                ),
            ));
        };
        if shards[0] != path {
            header = header_of(&shards[0])?;
        }
        for shard in &shards[1..] {
            header.tensors.extend(header_of(shard)?.tensors);
        }
        if header
            .keys
            .get("split.tensors.count")
            .is_some_and(|count| *count != header.tensors.len())
        {
            return Err(unreadable(
                path,
                "its shards are not of one model, as their tensors do not add up",
            ));
        }
    }
    let mut model = header.model(path)?;
    model.notes.extend(note_on_projector(path));
    Ok(model)
}

/// llama.cpp loads it only when it is told to.
fn note_on_projector(model: &Path) -> Option<Note> {
    let beside = listing(std::path::absolute(model).ok()?.parent()?).ok()?;
    let projector = beside
        .iter()
        .find(|path| name_of(path).contains("mmproj") && name_of(path) != name_of(model))?;
    let bytes = size(projector.metadata().ok()?.len());
    let message = format!(
        "{} is not counted, and takes {bytes} more if it is loaded for images",
        name_of(projector)
    );
    Some(Note::new(NoteKind::Info, message))
}

impl Header {
    pub fn parse(file: impl Read + Seek, length: u64, budget: &mut u64) -> io::Result<Self> {
        let mut reader = Reader {
            file: BufReader::with_capacity(1 << 16, file),
            position: 0,
            budget,
        };
        if reader.integer(4)?.to_le_bytes()[..4] != *b"GGUF" {
            return Err(io::Error::other("it does not start as a GGUF file does"));
        }
        if !matches!(reader.integer(4)?, 2 | 3) {
            return Err(io::Error::other(
                "it is GGUF, but not of version 2 or 3 with the least byte first",
            ));
        }
        let (tensor_count, key_count) = (
            reader.count(8, MOST_TENSORS, "tensors")?,
            reader.count(8, MOST_KEYS, "keys")?,
        );
        let mut keys = Settings::default();
        for _ in 0..key_count {
            let (key, kind) = (reader.text()?, reader.integer(4)?);
            keys.0.insert(key.unwrap_or_default(), reader.value(kind)?);
        }
        let mut places = Vec::new();
        for _ in 0..tensor_count {
            places.push(reader.tensor()?);
        }
        let alignment = keys
            .get("general.alignment")
            .and_then(Value::as_u64)
            .unwrap_or(32);
        let start = u128::from(reader.position).next_multiple_of(alignment.max(1).into());

        // A type that is newer than our table reaches to the next tensor, or to the end.
        places.sort_by_key(|(offset, ..)| *offset);
        let mut tensors = Vec::new();
        let mut end = 0;
        for (number, &(offset, layer, known)) in places.iter().enumerate() {
            if start + offset < end {
                return Err(io::Error::other("it is damaged, as its tensors overlap"));
            }
            let next = places
                .get(number + 1)
                .map_or(u128::from(length).saturating_sub(start), |(next, ..)| *next);
            let (type_name, bytes) = known.unwrap_or(("quantised", next.saturating_sub(offset)));
            end = start + offset + bytes;
            tensors.push(Tensor {
                layer,
                type_name,
                bytes,
            });
        }
        if end > length.into() {
            return Err(files::cut_off(length, end));
        }
        Ok(Self { keys, tensors })
    }

    pub fn model(self, path: &Path) -> Result<Model, Error> {
        let name = self.keys.text("general.architecture");
        if self.tensors.is_empty() || self.keys.text("general.type") == Some("adapter") {
            return Err(unreadable(
                path,
                "it is a vocabulary or an adapter, and not a whole model",
            ));
        }
        let family = families::of_gguf(name);
        let mut keys = Settings::default();
        let prefix = format!("{}.", name.unwrap_or_default());
        for (key, value) in &self.keys.0 {
            if let Some(key) = key.strip_prefix(&prefix) {
                keys.0.insert(key.to_owned(), value.clone());
            }
        }

        let running = layers::gguf_count(&keys).ok().filter(|_| family.is_ok());
        let mut by_type: BTreeMap<&str, u128> = BTreeMap::new();
        for tensor in &self.tensors {
            if running.is_none_or(|running| tensor.layer < Some(running)) {
                *by_type.entry(tensor.type_name).or_default() += tensor.bytes;
            }
        }
        let dtype = by_type
            .iter()
            .max_by_key(|(_, bytes)| **bytes)
            .map_or("", |(name, _)| name);
        let mut notes = Vec::new();
        Ok(Model {
            path: path.to_owned(),
            family: name.map(excerpt),
            weights_bytes: Some(by_type.values().sum()),
            weights_computed: false,
            dtype: dtype.to_owned(),
            // llama.cpp unpacks the quantised types on any GPU.
            formats: dtype
                .parse()
                .into_iter()
                .filter(|format: &NumberFormat| format.is_wide())
                .collect(),
            attention: known(
                family.and_then(|family| layers::of_gguf(&keys, family)),
                "the cache is",
                path,
                &mut notes,
            )?,
            longest_context: known(
                keys.optional("context_length"),
                "its context is",
                path,
                &mut notes,
            )?
            .flatten(),
            cache_type: NumberFormat::F16,
            is_gguf: true,
            notes,
        })
    }
}

/// A tensor's offset and layer, and the name of its type with its size if we know those.
type Place = (u128, Option<usize>, Option<(&'static str, u128)>);

struct Reader<'a, R> {
    file: BufReader<R>,
    position: u64,
    budget: &'a mut u64,
}

impl<R: Read + Seek> Reader<'_, R> {
    fn advance(&mut self, bytes: u64) -> io::Result<()> {
        files::spend(self.budget, bytes)?;
        self.position += bytes;
        Ok(())
    }

    fn skip(&mut self, bytes: u64) -> io::Result<()> {
        self.advance(bytes)?;
        self.file.seek_relative(bytes as i64)
    }

    fn integer(&mut self, width: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.advance(width)?;
        self.file.read_exact(&mut bytes[..width as usize])?;
        Ok(u64::from_le_bytes(bytes))
    }

    fn count(&mut self, width: u64, limit: u64, what: &str) -> io::Result<u64> {
        match self.integer(width)? {
            count if count <= limit => Ok(count),
            count => Err(io::Error::other(format!(
                "it claims {count} {what}, and the limit is {limit}"
            ))),
        }
    }

    fn text(&mut self) -> io::Result<Option<String>> {
        let length = self.integer(8)?;
        if length > LONGEST_TEXT {
            return self.skip(length).map(|()| None);
        }
        let mut bytes = vec![0; length as usize];
        self.advance(length)?;
        self.file.read_exact(&mut bytes)?;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// Of lists, only those with a number for each layer are kept.
    fn value(&mut self, kind: u64) -> io::Result<Value> {
        const TEXT: u64 = 8;
        const LIST: u64 = 9;
        if kind == TEXT {
            return Ok(self.text()?.into());
        }
        if kind != LIST {
            return self.number(kind);
        }
        let (kind, count) = (self.integer(4)?, self.integer(8)?);
        if kind == TEXT {
            for _ in 0..count {
                let length = self.integer(8)?;
                self.skip(length)?;
            }
        } else if u128::from(count) <= MOST_LAYERS {
            return (0..count).map(|_| self.number(kind)).collect();
        } else {
            self.skip(count.saturating_mul(width_of(kind)?))?;
        }
        Ok("a long list".into())
    }

    fn number(&mut self, kind: u64) -> io::Result<Value> {
        let width = width_of(kind)?;
        let (bits, unused) = (self.integer(width)?, 64 - 8 * width);
        Ok(match kind {
            1 | 3 | 5 | 11 => ((bits << unused) as i64 >> unused).into(),
            6 => f32::from_bits(bits as u32).into(),
            12 => f64::from_bits(bits).into(),
            _ => bits.into(),
        })
    }

    fn tensor(&mut self) -> io::Result<Place> {
        let name = self.text()?.unwrap_or_default();
        let layer = name
            .strip_prefix("blk.")
            .and_then(|rest| rest.split('.').next()?.parse().ok());
        let mut numbers: u64 = 1;
        for _ in 0..self.count(4, 4, "dimensions for a tensor")? {
            let product = numbers.checked_mul(self.integer(8)?);
            numbers = product.ok_or_else(|| {
                io::Error::other("it is damaged, as a tensor has an impossible size")
            })?;
        }
        let (kind, offset) = (self.integer(4)?, self.integer(8)?);
        let row = TYPES.iter().find(|(id, ..)| *id == kind);
        let known =
            row.map(|&(_, name, block, bytes)| (name, u128::from(numbers).div_ceil(block) * bytes));
        Ok((offset.into(), layer, known))
    }
}

fn width_of(kind: u64) -> io::Result<u64> {
    match kind {
        0 | 1 | 7 => Ok(1),
        2 | 3 => Ok(2),
        4..=6 => Ok(4),
        10..=12 => Ok(8),
        _ => Err(io::Error::other(format!(
            "it is damaged, as {kind} is no type of number"
        ))),
    }
}
