#!/usr/bin/env python3
"""Measures the binary beside all-smi in one run: peers.py ALL_SMI_FOLDER [serve|view|fleet]...

The folder holds all-smi and all-smi-mock-server. all-smi listens on every interface and can probe
a cloud metadata address, so this runs itself in a network namespace that has only loopback. It
needs root for that, a `cargo build --profile dist`, wrk and ip.
"""

import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from harness import BUILD, OURS, resident_mib, running, watch


def fake_nvml(folder):
    """Eight GPUs that answer at once."""
    for name in ("libnvidia-ml.so.1", "libnvidia-ml.so"):
        shutil.copy(BUILD / "libfake_nvml.so", folder / name)

    def gpu(index):
        return {
            "name": "NVIDIA H100 80GB HBM3",
            "uuid": f"GPU-{index:08x}-1111-2222-3333-444444444444",
            "minor": index,
            "bus_id": f"00000000:{0x1A + index:02X}:00.0",
            "pci_ids": 0x233010DE,
            "vbios": "96.00",
            "capability": [9, 0],
            "total": 80 << 30,
            "used": 1 << 30,
            "utilization": 50,
            "celsius": 53,
            "milliwatts": 433780,
            "fan": 35,
            "throttle": 0,
            "limit_milliwatts": 700000,
            "millijoules": 1,
            "clocks_mhz": [1980, 1980, 2619],
            "ecc": [0, 0],
            "compute": [],
            "graphics": [],
        }

    (folder / "scenario.json").write_text(
        json.dumps({"driver": "580.95.05", "cuda": 13000, "gpus": [gpu(i) for i in range(8)]})
    )
    # all-smi loads NVML only after lspci has shown a card.
    (folder / "lspci").write_text("#!/bin/sh\necho '1a:00.0 3D controller: NVIDIA Corporation'\n")
    (folder / "lspci").chmod(0o755)
    return os.environ | {"LD_LIBRARY_PATH": str(folder), "PATH": f"{folder}:{os.environ['PATH']}"}


def serve(peer, folder):
    def measure(command, port):
        with running(command, port, env=fake_nvml(folder)) as server:
            time.sleep(6)
            assert b"GPU-00000007" in urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read()
            memory = resident_mib(server.pid)

            def load(connections):
                return subprocess.check_output(
                    ["wrk", "-t1", f"-c{connections}", "-d8s", f"http://127.0.0.1:{port}/metrics"], text=True
                )

            rate = float(re.search(r"Requests/sec:\s+(\S+)", load(16))[1])
            crowd = load(200)
            errors = re.findall(r"Socket errors.*|Non-2xx.*", crowd) or "no errors"
            print(
                f"{Path(command[0]).name}: {memory:.1f} MiB, {rate:.0f} requests/s; "
                f"200 scrapers: {errors}, then {resident_mib(server.pid):.1f} MiB"
            )
            return memory, rate

    ours = measure([OURS, "serve", "--listen", "127.0.0.1:9777"], 9777)
    theirs = measure([peer / "all-smi", "api", "--port", 9090, "--interval", 2], 9090)
    print(f"exporter: {ours[0] / theirs[0]:.2f}x the memory, {ours[1] / theirs[1]:.1f}x the requests a second")


def our_view(folder, nodes, interval, with_keys=False):
    hosts = folder / "ours.txt"
    with running([OURS, "mock", "--nodes", nodes, "--port", 20000, "--hostfile-out", hosts], 20000 + nodes - 1):
        time.sleep(1)
        return watch([OURS, "top", "--hostfile", hosts, "--interval", interval], with_keys)


def view(peer, folder):
    ours = our_view(folder, 200, 3)
    hosts = folder / "theirs.txt"
    with running([peer / "all-smi-mock-server", "--port-range", "10001-10200", "-o", hosts], 10200):
        theirs = watch([peer / "all-smi", "view", "--hostfile", hosts, "--interval", 3])
    print(
        f"200 nodes every 3 s: {ours[0]:.1%} of a core and {ours[1]:.1f} MiB "
        f"against {theirs[0]:.1%} and {theirs[1]:.1f} MiB:",
        end=" ",
    )
    print(f"{ours[0] / theirs[0]:.2f}x the CPU, {ours[1] / theirs[1]:.2f}x the memory")


def fleet(_peer, folder):
    small, large = (our_view(folder, nodes, 2, with_keys=True) for nodes in (100, 1000))
    for nodes, (share, memory, delays) in ((100, small), (1000, large)):
        print(
            f"{nodes} nodes every 2 s: {share:.1%} of a core, {memory:.1f} MiB; "
            f"keys: median {statistics.median(delays) * 1e3:.1f} ms, worst {max(delays) * 1e3:.1f} ms"
        )
    print(f"ten times the nodes: {large[0] / small[0]:.1f}x the CPU, {large[1] / small[1]:.1f}x the memory")


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if "PEERS_ISOLATED" not in os.environ:
        os.execvpe("unshare", ["unshare", "-n", sys.executable, *sys.argv], os.environ | {"PEERS_ISOLATED": "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    parts = {part.__name__: part for part in (serve, view, fleet)}
    for name in sys.argv[2:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(AWS_METADATA_CHECK_ENABLED="0", no_proxy="*", TERM="xterm-256color", HOME=folder)
            parts[name](Path(sys.argv[1]).resolve(), Path(folder))


main()
