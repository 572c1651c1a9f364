"""Runs test commands side by side, and kills one that hangs: suites.py COMMAND..."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

# Each suite prints a line for each test, and a test that waits for something gives up after 90 s.
LONGEST_SILENCE_SECONDS = 150


class Suite:
    def __init__(self, command: str, log: Path) -> None:
        self.command = command
        self.log = log
        self.started = time.monotonic()
        with log.open("wb") as output:
            # In a session of its own it has no terminal, and can be killed with all that it started.
            self.process = subprocess.Popen(
                shlex.split(command), stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )

    def hangs(self) -> bool:
        return time.time() - self.log.stat().st_mtime > LONGEST_SILENCE_SECONDS

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def finish(self) -> bool:
        """Ends what is left of it, prints its result, and returns whether it passed."""
        code = self.process.poll()
        self.kill()
        output = self.log.read_text(errors="replace")
        count = sum(map(int, re.findall(r"(\d+) passed", output)))
        if code == 0 and count > 0:
            print(f"{count} passed in {time.monotonic() - self.started:.0f} s: {self.command}", flush=True)
            return True
        verdicts = {None: f"KILLED after {LONGEST_SILENCE_SECONDS} s of silence", 0: "NO TEST RAN"}
        print(f"{output}\n{verdicts.get(code, 'FAILED')}: {self.command}", flush=True)
        return False


def main() -> int:
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(ending) == signal.SIG_IGN:
            # As under nohup. It stays without effect here, but the tests do not inherit that.
            signal.signal(ending, lambda _number, _frame: None)
        else:
            signal.signal(ending, lambda number, _frame: sys.exit(128 + number))
    running: list[Suite] = []
    results = []
    with TemporaryDirectory() as logs:
        try:
            for number, command in enumerate(sys.argv[1:]):
                running.append(Suite(command, Path(logs, str(number))))
            while running:
                time.sleep(0.1)
                for suite in list(running):
                    if suite.process.poll() is not None or suite.hangs():
                        results.append(suite.finish())
                        running.remove(suite)
        finally:
            for suite in running:
                suite.kill()
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
