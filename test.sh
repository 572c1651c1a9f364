#!/usr/bin/env bash
# All the tests: Rust's, and then Python's against an installed wheel. It needs Rust and Python 3.9 or later.
set -euo pipefail
cd "$(dirname "$0")"

cargo test --workspace

environment=target/python
python3 -m venv --clear "$environment"
# A debug build has the same files, and takes less time.
CARGO_TARGET_DIR=$PWD/target/packaging MATURIN_PEP517_ARGS="--profile dev --strip" \
    "$environment/bin/python" -m pip install --quiet --disable-pip-version-check . 'pytest>=8,<10'
"$environment/bin/python" -m pytest
