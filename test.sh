#!/usr/bin/env bash
# The Rust and Python tests. It needs only Rust, and Python 3.9 or later.
set -euo pipefail
cd "$(dirname "$0")"

# With these, Cargo builds Python's native module as maturin would, and shares the library with the tests.
export CARGO_TARGET_DIR=$PWD/target PYO3_BUILD_EXTENSION_MODULE=1 PYO3_NO_PYTHON=1
cargo build --workspace --all-features --lib --bins --tests

# Installing the package by hand saves the second build that pip would make.
environment=target/python
if ! $environment/bin/python -c 'import pytest' 2>/dev/null; then
    python3 -m venv --clear $environment
    $environment/bin/python -m pip install --quiet --disable-pip-version-check 'pytest>=8,<10'
fi
package=$(echo $environment/lib/python*/site-packages)/accelinfo
rm -rf "$package"
cp -R crates/accelinfo-py/python/accelinfo "$package"
suffix=$([ "$(uname)" = Darwin ] && echo dylib || echo so)
ln -sf "$PWD/target/debug/libaccelinfo_native.$suffix" "$package/_native.abi3.so"
ln -sf "$PWD/target/debug/accelinfo" $environment/bin/accelinfo

# Most tests sleep more than they compute, so many run at a time.
exec python3 .ci/suites.py \
    "cargo test --workspace --all-features --tests --no-fail-fast -- --test-threads 12" \
    "cargo test --workspace --all-features --doc" \
    "$environment/bin/python -m pytest --verbose"
