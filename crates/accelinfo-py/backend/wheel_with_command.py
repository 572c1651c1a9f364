"""A build backend that is maturin's, but also puts the `accelinfo` binary in the wheel.

maturin builds an extension or a binary, and never both. So it is run twice with the same arguments, which gives
both the same target and the same oldest glibc, and the binary is moved from the one wheel into the other.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Optional

import maturin
from maturin import (
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

Settings = Optional[Mapping[str, Any]]
Builder = Callable[[str, Settings], str]

# Naming a feature keeps maturin from taking those in pyproject.toml, which are the extension's.
COMMAND_ARGUMENTS = ["--manifest-path", "crates/accelinfo-cli/Cargo.toml", "--bindings", "bin", "--features", "tls"]

os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    return _build_both(maturin.build_wheel, wheel_directory, config_settings)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    return _build_both(maturin.build_editable, wheel_directory, config_settings)


def _build_both(build_library: Builder, wheel_directory: str, settings: Settings) -> str:
    arguments = maturin.get_maturin_pep517_args(settings)
    with TemporaryDirectory() as scratch:
        library = _build_unpacked(build_library, Path(scratch, "library"), arguments)
        command = _build_unpacked(maturin.build_wheel, Path(scratch, "command"), COMMAND_ARGUMENTS + arguments)
        (scripts,) = command.glob("*.data/scripts")
        shutil.copytree(scripts, library / f"{library.name}.data" / "scripts")

        _run_wheel("pack", library, "--dest-dir", scratch)
        (wheel,) = Path(scratch).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
        return wheel.name


def _build_unpacked(build: Builder, folder: Path, arguments: list[str]) -> Path:
    """Returns the folder `NAME-VERSION` with the wheel's files."""
    folder.mkdir()
    wheel = build(str(folder), {"maturin.build-args": arguments})
    _run_wheel("unpack", folder / wheel, "--dest", folder / "unpacked")
    (unpacked,) = (folder / "unpacked").iterdir()
    return unpacked


def _run_wheel(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "wheel", *arguments], check=True)
