//! Constructed machines and helpers for accelinfo's tests and benchmarks.

pub mod code;
#[cfg(unix)]
mod libraries;
#[cfg(unix)]
mod machine;
pub mod models;
pub mod nvml;
mod stored;

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

#[cfg(unix)]
pub use libraries::{compat_library, fake_runtimes};
#[cfg(unix)]
pub use machine::Machine;
use proptest::test_runner::{Config, RngSeed};
pub use stored::assert_within;

/// Compiles the Rust in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;

/// An environment with nothing in it.
pub const NO_ENV: [(&str, &str); 0] = [];

/// The same cases on every run, unless `PROPTEST_RNG_SEED` asks for others.
pub fn seeded(cases: u32) -> Config {
    let config = Config {
        cases,
        failure_persistence: None,
        ..Config::default()
    };
    if config.rng_seed == RngSeed::Random {
        Config {
            rng_seed: RngSeed::Fixed(1),
            ..config
        }
    } else {
        config
    }
}

/// It only keeps a broken test from hanging.
const DEADLINE: Duration = Duration::from_secs(90);

/// Does `work`, which may block, and fails the test if that does not return.
pub fn in_time<T: Send + 'static>(what: &str, work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, result) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    result
        .recv_timeout(DEADLINE)
        .unwrap_or_else(|cause| panic!("gave up waiting until {what}: {cause}"))
}

/// Polls until `check` gives a value.
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + DEADLINE;
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(25));
    }
}
