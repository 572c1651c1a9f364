# What .ci/run, .ci/full and .ci/slurm share.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/accelinfo-ci
export PATH="$tools/python/bin:$tools/conda/bin:$PATH"
# As ./test.sh has them, so that its build is used again.
export CARGO_TARGET_DIR=$PWD/target PYO3_BUILD_EXTENSION_MODULE=1 PYO3_NO_PYTHON=1
last_release=$PWD/target/releases/$(cat .ci/baseline)

step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }
have() { command -v "$1" >/dev/null; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

debian_packages() {
    dpkg --status "$@" >/dev/null 2>&1 && return
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

python_packages() {
    [ -x "$tools/python/bin/pip" ] || python3 -m venv --clear "$tools/python"
    "$tools/python/bin/pip" install --quiet --disable-pip-version-check "$@"
    hash -r
}

# The first argument names their folder.
conda_packages() {
    conda=$(command -v micromamba || command -v conda || true)
    [ -n "$conda" ] || { echo "install micromamba, to fetch ${*:2} from conda-forge" >&2; exit 1; }
    "$conda" create --yes --quiet --prefix "$tools/$1" --override-channels --channel conda-forge "${@:2}"
}

install_for_run() {
    # The tests start their own sshd on loopback. This file keeps the package from starting one for the network.
    [ -x /usr/sbin/sshd ] || as_root install -D -m 644 /dev/null /etc/ssh/sshd_not_to_be_run
    # Without systemd-sysv and its other recommendations, systemd starts nothing and is not init.
    debian_packages prometheus tmux openssh-client openssh-server procps openssl strace systemd python3-venv
    python_packages 'nvidia-ml-py>=13,<14' 'mypy>=1.18,<3' 'ruff>=0.14,<1' 'maturin>=1.16,<2'
    have actionlint || conda_packages conda actionlint
    rustup component add clippy rustfmt
    rustup target add aarch64-apple-darwin x86_64-pc-windows-gnu
}

install_for_full() {
    install_for_run
    # Wine's DXGI draws through OpenGL.
    debian_packages wine wine64 gcc-mingw-w64-x86-64-win32 xvfb xauth libgl1 libgl1-mesa-dri libglx-mesa0
    python_packages --requirement .ci/release.txt
    [ -x "$tools/oracles/bin/pip" ] || conda_packages oracles 'llama.cpp=9222=cpu*' 'pytorch-cpu=2.14' pip
    "$tools/oracles/bin/pip" install --quiet --disable-pip-version-check 'transformers==5.27.*' 'gguf==0.19.*'
    rustup component add llvm-tools
    rustup target add aarch64-unknown-linux-gnu
    # A debug build of these takes a third of the time.
    # The first one's lock file names a crate that is not published, so it cannot be installed with --locked.
    have cargo-llvm-cov || cargo install --debug cargo-llvm-cov --version 0.9.4
    have cargo-semver-checks || cargo install --debug cargo-semver-checks --version 0.51.0 --locked
}

# Slurm is only unpacked, into $tools/slurm, since installing it would start its daemons and munge.
install_for_slurm() {
    debian_packages iproute2 shellcheck libhwloc15 libnuma1 liblz4-1 libreadline8
    [ -d "$tools/slurm" ] && return
    as_root apt-get update -qq
    rm -rf "$tools/slurm.part"
    mkdir -p "$tools/slurm.part"
    (
        cd "$tools/slurm.part"
        apt-get download -qq slurmctld slurmd slurm-client slurm-wlm-basic-plugins
        for package in *.deb; do dpkg -x "$package" . && rm "$package" || exit; done
    )
    mv "$tools/slurm.part" "$tools/slurm"
}

# It leaves `accelinfo` and `source` in $last_release. No check of it needs TLS, which took a minute to build.
build_last_release() {
    [ -x "$last_release/accelinfo" ] && return
    mkdir -p "$last_release/source"
    git archive "$(cat .ci/baseline)" | tar -xm -C "$last_release/source"
    cargo build --quiet --locked --no-default-features --manifest-path "$last_release/source/crates/accelinfo-cli/Cargo.toml"
    mv target/debug/accelinfo "$last_release/"
}

# TLS would need a C compiler for the target.
lint_for() { cargo clippy --workspace --all-targets --no-default-features --target "$1" -- -D warnings; }

# The shared checks look in target/release. The tests' build does as well, and saves minutes.
enter_as_release() {
    mkdir -p target/as-release/target
    ln -sfn ../../debug target/as-release/target/release
    cd target/as-release
}
