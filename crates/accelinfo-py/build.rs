//! Links the system's unwinder where zig would bring its own.
//!
//! Before 3.14, CPython ends a daemon thread at exit with `pthread_exit`, and glibc unwinds that thread
//! with libgcc. If the thread is in one of our calls, a second unwinder crashes the process.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name| env::var(name).unwrap_or_default();
    let target = variable("TARGET");
    if target.contains("apple") {
        // The interpreter has Python's symbols. maturin says so too, but ./test.sh builds without it.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-undefined,dynamic_lookup");
    }
    if !variable("RUSTC_LINKER").contains("zig") || !target.ends_with("linux-gnu") {
        return;
    }
    let compiler = if target == variable("HOST") {
        "cc".to_owned()
    } else {
        format!("{}-linux-gnu-gcc", variable("CARGO_CFG_TARGET_ARCH"))
    };
    let answer = Command::new(&compiler)
        .arg("-print-file-name=libgcc_s.so.1")
        .output()
        .unwrap_or_else(|cause| panic!("cannot ask {compiler} where libgcc_s.so.1 is: {cause}"));
    let library = String::from_utf8_lossy(&answer.stdout);
    println!("cargo::rustc-cdylib-link-arg={}", library.trim());
}
