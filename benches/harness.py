"""Runs a program, or a view in a terminal, and measures it."""

import contextlib
import fcntl
import os
import pty
import re
import select
import socket
import struct
import subprocess
import termios
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

BUILD = Path(__file__).resolve().parent.parent / "target/dist"
OURS = BUILD / "accelinfo"
WINDOW_SECONDS = 24


@contextlib.contextmanager
def running(command: Sequence[object], last_port: int = 0, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command], **(quiet | options)) as process:
        try:
            for _ in range(600 if last_port else 0):
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", last_port)):
                    break
                time.sleep(0.1)
            yield process
        finally:
            process.kill()


def resident_mib(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class View(NamedTuple):
    pid: int
    screen: int

    def read(self, seconds: float, until: bytes = b"") -> bytes:
        text, end = b"", time.monotonic() + seconds
        while not (until and until in text):
            time_left = end - time.monotonic()
            if time_left <= 0 or not select.select([self.screen], [], [], time_left)[0]:
                break
            text += os.read(self.screen, 1 << 16)
        return text

    def answer_time(self, key: bytes, shown: bytes) -> float:
        start = time.monotonic()
        os.write(self.screen, key)
        assert shown in self.read(5, shown)
        return time.monotonic() - start


@contextlib.contextmanager
def viewing(command: Sequence[object]) -> Iterator[View]:
    """Runs a view in a terminal of 160x50."""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))

    def own_terminal() -> None:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    with running(command, stdin=terminal, stdout=terminal, start_new_session=True, preexec_fn=own_terminal) as view:
        yield View(view.pid, screen)


class Cost(NamedTuple):
    share_of_a_core: float
    mib: float
    key_delays: list[float]


def watch(command: Sequence[object], with_keys: bool = False) -> Cost:
    with viewing(command) as view:
        view.read(8)
        before = cpu_seconds(view.pid)
        assert view.read(WINDOW_SECONDS), "the view does not move"
        cost = Cost((cpu_seconds(view.pid) - before) / WINDOW_SECONDS, resident_mib(view.pid), [])
        for key, shown in [(b"?", b"Everywhere"), (b" ", b"NODE")] * (25 if with_keys else 0):
            cost.key_delays.append(view.answer_time(key, shown))
            view.read(0.11)
        return cost
