#!/usr/bin/env python3
"""Measures how `top --replay` opens and seeks in a day's log.

It needs a `cargo build --profile dist`, and for the log 1 GB in the temporary folder.
"""

import json
import subprocess
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from harness import OURS, resident_mib, viewing

DAY_SECONDS = 86_400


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


replay()
