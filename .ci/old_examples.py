"""Runs the examples in the last release's README and manual against this build: old_examples.py RELEASE

RELEASE is a folder with that release's `accelinfo` and its `source`. Use the Python that ./test.sh has set up.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

REPOSITORY = Path(__file__).resolve().parents[1]
RELEASE = Path(sys.argv[1]).resolve()
PAGES = [RELEASE / "source/README.md", *sorted((RELEASE / "source/docs").glob("*.md"))]
THIS_BUILD = Path(sys.executable).parent

# They stand for the reader's own.
PYTHON_STAND_INS = """
import sys, types
sys.modules["torch"] = types.ModuleType("torch")
wandb = types.SimpleNamespace(log=print)
def train(): pass
"""


def blocks(language: str) -> Iterator[str]:
    for page in PAGES:
        yield from re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def exit_code(arguments: list[str], programs: Path = THIS_BUILD) -> int:
    with TemporaryDirectory() as scratch:
        environment = {
            "PATH": f"{programs}:{os.defpath}",
            "ACCELINFO_SIMULATE": "dgx-h100",
            "ACCELINFO_LEASE_DIR": scratch,
        }
        return subprocess.run(arguments, cwd=scratch, env=environment, stdout=subprocess.DEVNULL, timeout=90).returncode


def transcripts() -> Iterator[tuple[str, bool]]:
    """Tables and messages may change, so only the exit code must be the release's."""
    for command in re.findall(r"^\$ (.*?)(?: \|\| echo .*)?$", "".join(blocks("console")), re.MULTILINE):
        shell = ["bash", "-o", "pipefail", "-c", command]
        yield command, exit_code(shell) == exit_code(shell, RELEASE)


def other_commands() -> Iterator[tuple[str, bool]]:
    """These run until they are stopped, or need other machines, so only their flags are checked."""
    for command in re.findall(r"\baccelinfo .*?(?= -- |[#&>)|]|$)", "".join(blocks("sh")), re.MULTILINE):
        yield command, exit_code(["bash", "-c", f"{command} --help"]) == 0


def python_programs() -> Iterator[tuple[str, bool]]:
    for program in blocks("python"):
        yield program, exit_code([sys.executable, "-c", PYTHON_STAND_INS + program]) == 0


def rust_programs() -> Iterator[tuple[str, bool]]:
    for page in PAGES:
        if "```rust" in page.read_text("utf-8"):
            build = REPOSITORY / "target/debug"
            library = ["-L", f"{build}/deps", "--extern", f"accelinfo={build}/libaccelinfo.rlib"]
            yield page.name, subprocess.run(["rustdoc", "--test", "--edition=2024", page, *library]).returncode == 0


def main() -> int:
    broken = []
    for kind in transcripts, other_commands, python_programs, rust_programs:
        results = list(kind())
        print(f"{kind.__name__}: {sum(works for _, works in results)} of {len(results)} work", flush=True)
        broken += [example for example, works in results if not works]
        if not results:
            broken.append(f"{kind.__name__}, of which none was found")
    for example in broken:
        print(f"broken: {example}")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
