//! Text as users save it, and as messages quote it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Reads a file of at most `limit` bytes that a user wrote: UTF-8 or UTF-16, with any line ending.
pub fn read_user_file(path: &Path, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    open_without_waiting(path)?
        .take(limit + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        let limit = if limit < 1 << 20 {
            format!("{} KiB", limit >> 10)
        } else {
            format!("{} MiB", limit >> 20)
        };
        return Err(io::Error::other(format!(
            "it is larger than the limit of {limit}"
        )));
    }
    Ok(decode(&bytes))
}

/// A pipe such as `<(...)` is read to its end, but a FIFO that nobody writes to reads as empty.
#[cfg(unix)]
fn open_without_waiting(path: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    let file = rustix::fs::open(
        path,
        OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
    Ok(file.into())
}

#[cfg(not(unix))]
fn open_without_waiting(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub(crate) fn decode(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(u16::from_be_bytes),
        // What is not UTF-8 was most likely saved in a Western code page.
        _ => str::from_utf8(bytes).map_or_else(
            |_| bytes.iter().copied().map(char::from).collect(),
            str::to_owned,
        ),
    };
    text.trim_start_matches('\u{feff}')
        .trim_end_matches('\x1a')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

/// The start of `text`, short enough for a message.
pub(crate) fn excerpt(text: &str) -> String {
    const LENGTH: usize = 100;
    match text.char_indices().nth(LENGTH) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// The trimmed value of the first line that reads `key`, `separator`, value.
pub(crate) fn field<'a>(text: &'a str, key: &str, separator: char) -> Option<&'a str> {
    pairs(text, separator)
        .find(|(name, _)| *name == key)
        .map(|(_, value)| value)
}

/// Each line that has a `separator`, split at the first and trimmed.
pub(crate) fn pairs(text: &str, separator: char) -> impl Iterator<Item = (&str, &str)> {
    text.lines()
        .filter_map(move |line| line.split_once(separator))
        .map(|(key, value)| (key.trim(), value.trim()))
}

/// A hexadecimal number, with or without `0x`.
pub(crate) fn hex(text: &str) -> Option<u64> {
    let text = text.trim();
    let digits = text.strip_prefix("0x").unwrap_or(text);
    u64::from_str_radix(digits, 16)
        .ok()
        .filter(|_| !digits.starts_with('+'))
}

/// A size such as `512`, `16 KiB` or `3.5GiB`, in bytes. The kernel's `kB` is 1024.
pub(crate) fn bytes(text: &str) -> Option<u64> {
    let (number, unit) = number_and_unit(text);
    let scale: u64 = match unit {
        "" | "B" => 1,
        "kB" | "KiB" => 1 << 10,
        "MiB" => 1 << 20,
        "GiB" => 1 << 30,
        _ => return None,
    };
    if !number.contains('.') {
        return number.parse::<u64>().ok()?.checked_mul(scale);
    }
    let size = number.parse::<f64>().ok()? * scale as f64;
    (0.0..u64::MAX as f64)
        .contains(&size)
        .then_some(size as u64)
}

/// Splits `31C` or `16 KiB` where the digits end.
pub(crate) fn number_and_unit(text: &str) -> (&str, &str) {
    let text = text.trim();
    let end = text
        .find(|c: char| !c.is_ascii_digit() && c != '.' && c != '-')
        .unwrap_or(text.len());
    (&text[..end], text[end..].trim())
}

/// The program in a path from Windows or Linux. On Linux, arguments may follow it.
pub(crate) fn program_name(path: &str) -> Option<String> {
    let path = if path.contains(":\\") {
        path
    } else {
        path.split(' ').next()?
    };
    path.rsplit(['/', '\\'])
        .next()
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
}

/// The leading numbers of a dotted version, which compare as versions do.
pub(crate) fn version_numbers(text: &str) -> Vec<u32> {
    text.trim()
        .split(['.', '-'])
        .map_while(|part| part.parse().ok())
        .collect()
}

/// The lines that `rewrite` gives, each with a newline.
pub(crate) fn map_lines(text: &str, mut rewrite: impl FnMut(&str) -> Option<String>) -> String {
    let mut kept = String::new();
    for line in text.lines() {
        if let Some(line) = rewrite(line) {
            kept.push_str(&line);
            kept.push('\n');
        }
    }
    kept
}

pub(crate) fn keep_lines(text: &str, keep: impl Fn(&str) -> bool) -> String {
    map_lines(text, |line| keep(line).then(|| line.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_reads_alike() {
        let units = || "\u{feff}é\r\nb".encode_utf16();
        let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
        for bytes in [&little[..], &big, "\u{feff}é\nb".as_bytes(), b"\xe9\rb"] {
            assert_eq!(decode(bytes), "é\nb");
        }
    }

    #[test]
    fn sizes_keep_their_units() {
        assert_eq!(bytes("3.5GiB"), Some(7 << 29));
        assert_eq!(bytes(" 16 kB"), Some(16384));
        assert_eq!(bytes("70447529984"), Some(70447529984));
        for bad in ["", "-1", "-1.5", "1 parsec", "99999999999999999 GiB"] {
            assert_eq!(bytes(bad), None, "{bad}");
        }
    }
}
