//! `/etc/ld.so.cache`, in which `ldconfig` lists the libraries that it found.
//!
//! A header is followed by entries of one size, and those point into a table of strings.

use std::ffi::CStr;

const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const HEADER_BYTES: usize = 48;
const ENTRY_BYTES: usize = 24;

/// Before glibc 2.32, the same list in an older format came first.
const OLD_MAGIC: &[u8] = b"ld.so-1.7.0\0";
const OLD_HEADER_BYTES: usize = 16;
const OLD_ENTRY_BYTES: usize = 12;

const X86_64: u32 = 0x0303;
const POWER_64: u32 = 0x0503;
const ARM_64: u32 = 0x0a03;
const RISC_V_64: u32 = 0x1003;

/// A cache has one of these beside its 32-bit entries, so a capture replays on any architecture.
const NATIVE_FLAGS: [u32; 4] = [X86_64, POWER_64, ARM_64, RISC_V_64];

const PATH_MAX: usize = 4096;

pub(crate) struct Cache {
    /// From the header on, as that is where the offsets of strings count from.
    bytes: Vec<u8>,
    count: usize,
}

/// A library's name, and the file that the cache gives for it.
pub(crate) struct CacheEntry {
    pub name: String,
    pub path: String,
}

impl Cache {
    /// `None` for what is no cache, is cut short, or is big-endian.
    pub fn parse(file: &[u8]) -> Option<Self> {
        let mut start = 0;
        if file.starts_with(OLD_MAGIC) {
            let old_count = number_at(file, OLD_MAGIC.len())? as usize;
            let old_entries = old_count.checked_mul(OLD_ENTRY_BYTES)?;
            start = old_entries
                .checked_add(OLD_HEADER_BYTES)?
                .checked_next_multiple_of(8)?;
        }
        let bytes = file.get(start..)?;
        if !bytes.starts_with(MAGIC) {
            return None;
        }
        let count = number_at(bytes, MAGIC.len())? as usize;
        let room = bytes.len().checked_sub(HEADER_BYTES)? / ENTRY_BYTES;
        if count > room {
            return None;
        }
        let bytes = bytes.to_vec();
        Some(Self { bytes, count })
    }

    /// The first file of that name that any 64-bit process may load.
    pub fn look_up(&self, name: &str) -> Option<&str> {
        let (entries, _) = self.bytes[HEADER_BYTES..].as_chunks::<ENTRY_BYTES>();
        for entry in &entries[..self.count] {
            let is_native = NATIVE_FLAGS.contains(&number_at(entry, 0)?);
            let needs_cpu_features = entry[16..] != [0; 8];
            if is_native && !needs_cpu_features && self.text_at(number_at(entry, 4)?) == Some(name)
            {
                return self.text_at(number_at(entry, 8)?);
            }
        }
        None
    }

    fn text_at(&self, offset: u32) -> Option<&str> {
        let rest = self.bytes.get(offset as usize..)?;
        let text = CStr::from_bytes_until_nul(&rest[..rest.len().min(PATH_MAX)]).ok()?;
        text.to_str().ok()
    }

    /// A cache of these entries alone, for a capture.
    pub fn file_of(entries: &[CacheEntry]) -> Vec<u8> {
        let strings_start = HEADER_BYTES + ENTRY_BYTES * entries.len();
        let mut table = Vec::new();
        let mut strings = Vec::new();
        for entry in entries {
            table.extend(X86_64.to_le_bytes());
            for text in [&entry.name, &entry.path] {
                let offset = (strings_start + strings.len()) as u32;
                table.extend(offset.to_le_bytes());
                strings.extend(text.bytes());
                strings.push(0);
            }
            table.resize(table.len().next_multiple_of(ENTRY_BYTES), 0);
        }
        let mut file = MAGIC.to_vec();
        file.extend((entries.len() as u32).to_le_bytes());
        file.extend((strings.len() as u32).to_le_bytes());
        file.resize(HEADER_BYTES, 0);
        file.extend(table);
        file.extend(strings);
        file
    }
}

fn number_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn file_of(paths: &[&str]) -> Vec<u8> {
        let entry = |path: &&str| CacheEntry {
            name: path.rsplit('/').next().unwrap().to_owned(),
            path: path.to_string(),
        };
        Cache::file_of(&paths.iter().map(entry).collect::<Vec<_>>())
    }

    #[test]
    fn entries_for_another_architecture_or_a_newer_cpu_are_skipped() {
        let mut file = file_of(&["/i386/a.so", "/v4/a.so", "/first/a.so", "/second/a.so"]);
        // A 32-bit x86 library has no flag for its architecture.
        file[HEADER_BYTES + 1] = 0;
        file[HEADER_BYTES + 2 * ENTRY_BYTES - 1] = 0x40;
        let cache = Cache::parse(&file).unwrap();
        assert_eq!(cache.look_up("a.so"), Some("/first/a.so"));
        assert_eq!(cache.look_up("a.s"), None);
    }

    #[test]
    fn the_old_format_in_front_is_passed_over() {
        let mut file = OLD_MAGIC.to_vec();
        file.extend(1u32.to_le_bytes());
        file.resize(32, 0);
        file.extend(file_of(&["/lib/a.so"]));
        let cache = Cache::parse(&file).unwrap();
        assert_eq!(cache.look_up("a.so"), Some("/lib/a.so"));
    }

    #[test]
    #[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
    fn this_machine_s_cache_reads_as_ldconfig_prints_it() {
        let cache = Cache::parse(&std::fs::read("/etc/ld.so.cache").unwrap()).unwrap();
        let mut ldconfig = std::process::Command::new("/sbin/ldconfig");
        let listing = String::from_utf8(ldconfig.arg("-p").output().unwrap().stdout).unwrap();
        let mut seen = std::collections::BTreeSet::new();
        for line in listing.lines() {
            let Some((library, path)) = line.trim().split_once(") => ") else {
                continue;
            };
            let (name, flags) = library.split_once(" (").unwrap();
            let is_native = flags.contains("64") || flags.contains("double-float");
            if is_native && !flags.contains("hwcap") && seen.insert(name) {
                assert_eq!(cache.look_up(name), Some(path));
            }
        }
        assert!(seen.contains("libc.so.6"));
    }

    proptest! {
        #![proptest_config(testkit::seeded(2000))]

        #[test]
        fn a_damaged_cache_panics_nothing(
            damage in prop::collection::vec((0..130usize, any::<u8>()), 0..6),
            length in 0..200usize,
        ) {
            let mut file = file_of(&["/lib/a.so", "/usr/lib/libcuda.so.1"]);
            let is_whole = damage.is_empty() && length >= file.len();
            for (place, byte) in damage {
                file[place] = byte;
            }
            file.truncate(length);
            let cache = Cache::parse(&file);
            let found = cache.as_ref().and_then(|cache| cache.look_up("libcuda.so.1"));
            prop_assert!(!is_whole || found == Some("/usr/lib/libcuda.so.1"));
        }
    }
}
