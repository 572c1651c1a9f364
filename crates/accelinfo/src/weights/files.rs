//! Opening a model's files, and telling what one is when it is not what its name says.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};

use crate::Error;

/// Of all of a model's headers together.
pub(super) const HEADER_BYTES: u64 = 128 << 20;
pub(super) const MOST_SHARDS: usize = 10_000;

pub(super) const PICKLE: &str = "it is a PyTorch pickle, which has no header to read; name the model's safetensors or GGUF, or its config.json";

/// How a file starts, and why it is then of no use.
const IMPOSTORS: [(&[u8], &str); 5] = [
    (
        b"version https://git-lfs",
        "it is a Git LFS pointer, and not the file itself; run `git lfs pull`, or name the model's config.json",
    ),
    (b"PK\x03\x04", PICKLE),
    (b"\x80\x02\x8a", PICKLE),
    (
        b"<!doctype html",
        "it is a web page; download the raw file, whose address has /resolve/ in place of /blob/",
    ),
    (
        b"<html",
        "it is a web page, as a failed download leaves; download it again",
    ),
];

pub(super) fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::invalid(format!("cannot read {}: {cause}", path.display()))
}

pub(super) fn cut_off(length: u64, expected: u128) -> io::Error {
    io::Error::other(format!(
        "it is cut off after {length} of {expected} bytes; finish its download"
    ))
}

/// Gives `parse` a regular file and its length, and names the file in any error.
pub(super) fn read<T>(
    path: &Path,
    parse: impl FnOnce(File, u64) -> io::Result<T>,
) -> Result<T, Error> {
    let outcome = open(path).and_then(|(file, length)| parse(file, length));
    outcome.map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => unreadable(
            path,
            "this part of the model is missing; finish its download",
        ),
        ErrorKind::UnexpectedEof => {
            unreadable(path, "it is cut off within its header; finish its download")
        }
        _ => unreadable(path, cause),
    })
}

fn open(path: &Path) -> io::Result<(File, u64)> {
    // Opening a pipe would wait for a writer.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut file = File::open(path)?;
    let start = start_of(&file)?;
    file.rewind()?;
    let starts_with = |sign: &[u8]| {
        start
            .get(..sign.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(sign))
    };
    match IMPOSTORS.iter().find(|(sign, _)| starts_with(sign)) {
        Some((_, cause)) => Err(io::Error::other(*cause)),
        None => Ok((file, metadata.len())),
    }
}

pub(super) fn start_of(file: &File) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.take(32).read_to_end(&mut start)?;
    Ok(start)
}

/// Takes `bytes` from what is left of [`HEADER_BYTES`].
pub(super) fn spend(budget: &mut u64, bytes: u64) -> io::Result<()> {
    *budget = budget.checked_sub(bytes).ok_or_else(|| {
        io::Error::other(
            "it is damaged, or the model's headers are larger than the limit of 128 MiB",
        )
    })?;
    Ok(())
}

/// All the files of a set, if this one is named as in `model-00002-of-00005.gguf`.
pub(super) fn shards_of(path: &Path) -> Option<impl Iterator<Item = PathBuf>> {
    let (stem, extension) = path.file_name()?.to_str()?.rsplit_once('.')?;
    let (rest, last) = stem.rsplit_once("-of-")?;
    let (name, own) = rest.rsplit_once('-')?;
    let (count, digits) = (last.parse().ok()?, own.len());
    if own.parse::<usize>().ok()? > count || !(1..=MOST_SHARDS).contains(&count) {
        return None;
    }
    let shard = move |number| {
        path.with_file_name(format!("{name}-{number:0digits$}-of-{last}.{extension}"))
    };
    // gpt-oss counts from 0, and its last number is then not the count.
    let first = usize::from(!shard(0).exists());
    Some((first..=count).map(shard))
}
