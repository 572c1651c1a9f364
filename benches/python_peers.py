#!/usr/bin/env python3
"""The Python package beside pynvml and nvitop, on one NVML.

Run it with a Python that has accelinfo's release wheel and nvitop, and with that NVML on LD_LIBRARY_PATH.
Each library runs in processes of its own, and they take turns, so that a busy moment hits them alike.
"""

import statistics
import subprocess
import sys
from dataclasses import dataclass

ROUNDS = 15


@dataclass
class Library:
    start: str
    memory: str
    snapshot: str | None = None


LIBRARIES = {
    "accelinfo": Library(
        start="import accelinfo; monitor = accelinfo.Monitor(nvml='libnvidia-ml.so.1')",
        memory="monitor.memory('nvidia:0').available_bytes",
        snapshot="assert len(monitor.snapshot().devices) == 8",
    ),
    "pynvml": Library(
        start="import pynvml; pynvml.nvmlInit(); gpu = pynvml.nvmlDeviceGetHandleByIndex(0)",
        memory="pynvml.nvmlDeviceGetMemoryInfo(gpu).free",
    ),
    "nvitop": Library(
        start="import nvitop; gpus = nvitop.Device.all(); gpu = gpus[0]",
        memory="gpu.memory_free()",
        snapshot="assert len([gpu.as_snapshot() for gpu in gpus]) == 8",
    ),
}

FIRST_QUERY = """
from time import perf_counter
began = perf_counter()
{start}
assert {memory} > 0
print(perf_counter() - began)
"""

REPEATED = """
{start}
{statement}
import timeit
print(min(timeit.repeat({statement!r}, globals=globals(), number={number}, repeat=3)) / {number})
"""


def seconds_printed_by(program: str) -> float:
    return float(subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, check=True).stdout)


def compare(title: str, programs: dict[str, str]) -> None:
    times: dict[str, list[float]] = {name: [] for name in programs}
    for _ in range(ROUNDS):
        for name, program in programs.items():
            times[name].append(seconds_printed_by(program))
    medians = {name: statistics.median(values) for name, values in times.items()}
    print(title)
    for name, seconds in medians.items():
        print(f"  {name:10} {seconds * 1e6:10.1f} µs   ours is {medians['accelinfo'] / seconds:.2f}x")


def main() -> None:
    first, memory, snapshot = {}, {}, {}
    for name, library in LIBRARIES.items():
        first[name] = FIRST_QUERY.format(start=library.start, memory=library.memory)
        memory[name] = REPEATED.format(start=library.start, statement=library.memory, number=10_000)
        if library.snapshot is not None:
            snapshot[name] = REPEATED.format(start=library.start, statement=library.snapshot, number=50)
    compare("import and first memory query", first)
    compare("a memory query", memory)
    compare("a snapshot of eight GPUs", snapshot)


if __name__ == "__main__":
    main()
