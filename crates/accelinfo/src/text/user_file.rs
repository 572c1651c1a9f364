//! Files as users save them, in any usual encoding.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{UTF_8, WINDOWS_1252};

/// Reads a file of at most `limit` bytes that a user wrote: UTF-8, UTF-16 with a byte order mark
/// or Latin-1, with any line ending. Rigs are read so, and a front's own files should read alike.
///
/// # Errors
///
/// If it cannot be read, is past the limit, or is not text.
pub fn read_user_file(path: &Path, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    open_without_waiting(path)?
        .take(limit.saturating_add(1))
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        let limit = if limit < 1 << 10 || !limit.is_multiple_of(1 << 10) {
            format!("{limit} bytes")
        } else if limit.is_multiple_of(1 << 20) {
            format!("{} MiB", limit >> 20)
        } else {
            format!("{} KiB", limit >> 10)
        };
        return Err(io::Error::other(format!(
            "it is larger than the limit of {limit}"
        )));
    }
    let text = decode(&bytes);
    if text.contains('\0') {
        return Err(io::Error::other(
            "it has NUL bytes, as UTF-16 without a byte order mark does; save it as UTF-8",
        ));
    }
    Ok(text)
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
    // A byte order mark outranks either. A statistical detector would read `8×H100` in Latin-1 as Chinese.
    let encoding = str::from_utf8(bytes).map_or(WINDOWS_1252, |_| UTF_8);
    let (text, _encoding, _had_errors) = encoding.decode(bytes);
    text.trim_start_matches('\u{feff}')
        .trim_end_matches('\x1a')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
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
    fn any_limit_holds_and_is_quoted_exactly() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "a".repeat(2000)).unwrap();
        for limit in [2000, u64::MAX] {
            assert_eq!(read_user_file(file.path(), limit).unwrap().len(), 2000);
        }
        for (limit, words) in [
            (0, "of 0 bytes"),
            (100, "of 100 bytes"),
            (1024, "of 1 KiB"),
            (1999, "of 1999 bytes"),
        ] {
            let error = read_user_file(file.path(), limit).unwrap_err().to_string();
            assert!(error.ends_with(words), "{error}");
        }
    }

    fn latin1(text: &str) -> Vec<u8> {
        text.chars().map(|c| u8::try_from(c).unwrap()).collect()
    }

    #[test]
    fn short_western_names_keep_their_letters() {
        let names = [
            "Café",
            "Müller",
            "Peña",
            "Ångström",
            "25°C",
            "µ",
            "×",
            "2×A100",
            "Hélène",
        ];
        let mut texts = Vec::new();
        for name in names {
            texts.push(name.to_owned());
            texts.push(format!(r#"[{{"vendor": "amd", "name": "{name}"}}]"#));
        }
        for letter in '\u{a0}'..='ÿ' {
            texts.push(format!("ab{letter}cd"));
        }
        for text in texts {
            let marked = format!("\u{feff}{text}");
            let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
            let utf8 = text.clone().into_bytes();
            for bytes in [latin1(&text), utf8, marked.into_bytes(), little, big] {
                assert_eq!(decode(&bytes), text, "{bytes:x?}");
            }
        }
    }
}
