#!/usr/bin/env python3
"""Measures `top`: top.py RELEASED_BINARY to compare it with a release, or top.py --replay for a day's log.

It needs a `cargo build --release`, and for the log 1 GB in the temporary folder.
"""

import json
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from harness import OURS, Cost, resident_mib, running, viewing, watch

FIRST_PORT = 20000
DAY_SECONDS = 86_400


def cost_of(view: Path, agents: Path, nodes: int) -> Cost:
    last_port = FIRST_PORT + nodes - 1
    with running([agents, "mock", "--processes", "--nodes", nodes, "--port", FIRST_PORT], last_port):
        return watch([view, "top", "--hosts", f"127.0.0.1:[{FIRST_PORT}-{last_port}]"])


def beside_release(released: Path) -> None:
    for nodes in (200, 1000):
        old = cost_of(released, released, nodes)
        print(f"{nodes} nodes, the release on its own agents: {old.share_of_a_core:.1%} of a core, {old.mib:.1f} MiB")
        for agents, name in ((released, "the release's"), (OURS, "its own")):
            new = cost_of(OURS, agents, nodes)
            print(
                f"  this build on {name}: {new.share_of_a_core:.1%} and {new.mib:.1f} MiB,",
                f"{new.share_of_a_core / old.share_of_a_core:.2f}x and {new.mib / old.mib:.2f}x",
            )


def write_day(log: Path) -> None:
    command = [str(OURS), "--simulate", "dgx-h100", "status", "--json", "--samples", "1"]
    line = subprocess.check_output(command, text=True)
    written = json.loads(line)["timestamp"]
    with log.open("w") as file:
        for second in range(DAY_SECONDS):
            moment = datetime(2026, 1, 1) + timedelta(seconds=second)
            file.write(line.replace(written, f"{moment:%Y-%m-%dT%H:%M:%S}.000Z"))


def replay() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "day.jsonl"
        write_day(log)
        start = time.monotonic()
        subprocess.run(["wc", "-l", log], stdout=subprocess.DEVNULL, check=True)
        counting = time.monotonic() - start
        start = time.monotonic()
        with viewing([OURS, "top", "--replay", log]) as view:
            assert b"nvidia:7" in view.read(60, b"nvidia:7")
            opening = time.monotonic() - start
            seeking = view.answer_time(b" \x1b[F", b"the")
            print(
                f"{log.stat().st_size / 1e9:.2f} GB opens in {opening * 1e3:.0f} ms,",
                f"{opening / counting:.2f}x the time of `wc -l`;",
                f"a seek takes {seeking * 1e3:.0f} ms; {resident_mib(view.pid):.1f} MiB resident",
            )


if len(sys.argv) != 2:
    sys.exit(__doc__)
if sys.argv[1] == "--replay":
    replay()
else:
    beside_release(Path(sys.argv[1]).resolve())
