#!/usr/bin/env python3
"""What 100 jobs that wait for a GPU cost, and the order in which they start: benches/waiters.py

Run `cargo build --profile dist` first. The driver is the project's fake NVML, with eight leased GPUs.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD

WAITERS = 100
SECONDS = 60


def write_driver(folder: Path) -> Path:
    gpus = []
    for n in range(8):
        gpus.append(
            {
                "name": "NVIDIA H100",
                "uuid": f"GPU-{n + 1:08x}-1111-2222-3333-444444444444",
                "bus_id": f"00000000:{0x10 + n:02X}:00.0",
                "pci_ids": 0x233010DE,
                "total": 80 << 30,
                "used": 0,
                "utilization": 0,
                "celsius": 35,
                "milliwatts": 70000,
                "throttle": 0,
                "compute": [],
                "graphics": [],
            }
        )
    (folder / "scenario.json").write_text(json.dumps({"driver": "580.95.05", "cuda": 13000, "gpus": gpus}))
    return Path(shutil.copy(BUILD / "libfake_nvml.so", folder / "libnvidia-ml.so.1"))


def cpu_seconds(pid: int) -> float:
    """Unlike /proc/PID/stat, this clock is not rounded to ticks. Its id is as glibc makes it."""
    return time.clock_gettime(~pid << 3 | 2)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run = [str(BUILD / "accelinfo"), "--nvml", str(write_driver(folder)), "run"]
        env = {"PATH": os.defpath, "ACCELINFO_LEASE_DIR": str(folder / "leases")}
        log = folder / "log"
        hold = [*run, "--count", "8", "--", "sh", "-c", "echo; exec cat"]
        holder = subprocess.Popen(hold, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.stdout
        holder.stdout.readline()
        waiters = []
        for number in range(WAITERS):
            job = [*run, "--wait", "--", "sh", "-c", f"echo {number} >> {log}"]
            waiters.append(subprocess.Popen(job, env=env, stderr=subprocess.DEVNULL))
            time.sleep(0.05)

        time.sleep(2)
        before = sum(cpu_seconds(waiter.pid) for waiter in waiters)
        time.sleep(SECONDS)
        used = sum(cpu_seconds(waiter.pid) for waiter in waiters) - before
        print(f"{WAITERS} waiters take {used / SECONDS:.1%} of a core")

        began = time.monotonic()
        holder.communicate()
        for waiter in waiters:
            waiter.wait()
        order = [int(line) for line in log.read_text().split()]
        misplaced = sum(number != place for place, number in enumerate(order))
        print(f"all have run after {time.monotonic() - began:.1f} s, {misplaced} out of order")


main()
