//! Shared libraries on a constructed machine, and the fake CUDA and HIP on this one.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use crate::Machine;

impl Machine {
    /// An empty `folder/libcuda.so.VERSION`, with the link by which programs load it.
    pub fn libcuda(&self, folder: &str, version: &str) -> &Self {
        let file = format!("libcuda.so.{version}");
        self.write(format!("{folder}/{file}"), "")
            .link(format!("{folder}/libcuda.so.1"), &file)
    }

    /// Writes `/etc/ld.so.cache` for x86-64, apart from the code that reads it.
    pub fn loader_cache(&self, paths: &[&str]) -> &Self {
        let mut cache = b"glibc-ld.so.cache1.1".to_vec();
        cache.extend((paths.len() as u32).to_le_bytes());
        cache.resize(48, 0);
        let mut offset = 48 + 24 * paths.len();
        for path in paths {
            let name_offset = offset + path.rfind('/').unwrap() + 1;
            for word in [0x303, name_offset, offset, 0, 0, 0] {
                cache.extend((word as u32).to_le_bytes());
            }
            offset += path.len() + 1;
        }
        for path in paths {
            cache.extend(path.bytes().chain([0]));
        }
        self.write("/etc/ld.so.cache", cache)
    }
}

/// A folder for `LD_LIBRARY_PATH`, in which each of `names` is the library of `fake-runtime`.
pub fn fake_runtimes(names: &[&str]) -> TempDir {
    // Cargo leaves the library beside the test.
    let built = std::env::current_exe()
        .unwrap()
        .with_file_name(format!("{DLL_PREFIX}fake_runtime{DLL_SUFFIX}"));
    assert!(built.exists(), "{} is not built", built.display());
    let folder = TempDir::new().unwrap();
    for name in names {
        symlink(&built, folder.path().join(name)).unwrap();
    }
    folder
}
