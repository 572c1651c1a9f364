#!/usr/bin/env python3
"""Builds this platform's wheel and binary archive in dist/, and tries the wheel as a user with no Rust would.

Run it from the project's root, with the packages of .ci/release.txt installed. Its arguments go to maturin,
in place of `--profile dist`.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

DIST = Path("dist").absolute()
IS_LINUX = sys.platform == "linux"
IS_WINDOWS = sys.platform == "win32"

# zig links against the oldest glibc that Rust supports, whichever this machine has.
LINUX_ARGUMENTS = ["--zig", "--compatibility", "manylinux2014", "--auditwheel", "check"]
OLDEST_GLIBC = "manylinux_2_17"

TRIAL = """
import accelinfo, threading, time
with accelinfo.select(count=2, idle=True), accelinfo.track() as usage:
    assert len(accelinfo.detect_gpus()) == 2
assert len(usage.devices) == 2

# The exit must survive threads that are in a call. See crates/accelinfo-py/build.rs.
def watch():
    while True:
        accelinfo.survey()

for _ in range(4):
    threading.Thread(target=watch, daemon=True).start()
time.sleep(0.2)
"""


def build_wheel() -> Path:
    arguments = ["--locked", *(sys.argv[1:] or ["--profile", "dist"])]
    if IS_LINUX:
        arguments += LINUX_ARGUMENTS
    pip_wheel = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-build-isolation", "--wheel-dir", str(DIST), "."]
    subprocess.run(pip_wheel, env=os.environ | {"MATURIN_PEP517_ARGS": " ".join(arguments)}, check=True)
    return max(DIST.glob("*.whl"), key=lambda wheel: wheel.stat().st_mtime)


def audit(wheel: Path) -> None:
    """auditwheel reads every binary in the wheel, and so the command too."""
    report = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", wheel], text=True)
    if f'following platform tag: "{OLDEST_GLIBC}' not in " ".join(report.split()):
        sys.exit(f"{wheel.name} is not {OLDEST_GLIBC}:\n{report}")


def install_and_try(wheel: Path, scratch: Path) -> Path:
    """Returns the installed command."""
    subprocess.run([sys.executable, "-m", "venv", scratch / "user"], check=True)
    programs = scratch / "user" / ("Scripts" if IS_WINDOWS else "bin")
    command = programs / ("accelinfo.exe" if IS_WINDOWS else "accelinfo")
    environment = os.environ | {
        "PATH": str(programs),
        "ACCELINFO_SIMULATE": "dgx-h100",
        "ACCELINFO_LEASE_DIR": str(scratch / "leases"),
    }
    for trial in [
        [str(programs / "python"), "-m", "pip", "install", "--quiet", "--no-index", str(wheel)],
        [str(programs / "python"), "-c", TRIAL],
        [str(command), "doctor"],
    ]:
        subprocess.run(trial, cwd=scratch, env=environment, stdout=subprocess.DEVNULL, check=True)
    return command


def archive(wheel: Path, command: Path, scratch: Path) -> Path:
    project, version, _python, _abi, platforms = wheel.stem.split("-")
    name = f"{project}-{version}-{platforms.split('.')[0]}"
    (scratch / name).mkdir()
    for file in [command, Path("README.md"), Path("CHANGELOG.md"), *Path().glob("LICENSE-*")]:
        shutil.copy(file, scratch / name)
    for folder in "deploy", "docs":
        shutil.copytree(folder, scratch / name / folder)
    return Path(shutil.make_archive(str(DIST / name), "zip" if IS_WINDOWS else "gztar", scratch, name))


def main() -> None:
    wheel = build_wheel()
    if IS_LINUX:
        audit(wheel)
    with TemporaryDirectory() as scratch:
        command = install_and_try(wheel, Path(scratch))
        print(wheel.name, archive(wheel, command, Path(scratch)).name, sep="\n")


if __name__ == "__main__":
    main()
