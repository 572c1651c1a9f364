#!/usr/bin/env python3
"""Measures the binary beside all-smi in one run: peers.py ALL_SMI_FOLDER [serve|view|fleet]...

The folder holds all-smi and all-smi-mock-server. all-smi listens on every interface and can probe
a cloud metadata address, so this runs itself in a network namespace that has only loopback. It
needs root for that, a `cargo build --release`, wrk and ip.
"""

import contextlib
import fcntl
import json
import os
import pty
import re
import resource
import select
import shutil
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
import urllib.request
from pathlib import Path

RELEASE = Path(__file__).resolve().parent.parent / "target/release"
OURS = RELEASE / "accelinfo"
WINDOW_SECONDS = 24


def fake_nvml(folder):
    """Eight GPUs that answer at once."""
    for name in ("libnvidia-ml.so.1", "libnvidia-ml.so"):
        shutil.copy(RELEASE / "libfake_nvml.so", folder / name)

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


@contextlib.contextmanager
def running(command, last_port=None, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command], **(quiet | options)) as process:
        try:
            for _ in range(600 if last_port else 0):
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", last_port)):
                    break
                time.sleep(0.1)
            yield process
        finally:
            process.kill()


def resident_mib(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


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


def watch(command, with_keys=False):
    """Runs a view in a terminal of 160x50. Returns its share of a core, its MiB and its slowest answer to a key."""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))

    def own_terminal():
        return fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    def read(seconds, until=None):
        text, end = b"", time.monotonic() + seconds
        while (
            not (until and until in text)
            and select.select([screen], [], [], max(0, end - time.monotonic()))[0]
            and time.monotonic() < end
        ):
            text += os.read(screen, 1 << 16)
        return text

    with running(command, stdin=terminal, stdout=terminal, start_new_session=True, preexec_fn=own_terminal) as view:
        read(8)
        before = cpu_seconds(view.pid)
        assert read(WINDOW_SECONDS), "the view does not move"
        share, memory, delays = (cpu_seconds(view.pid) - before) / WINDOW_SECONDS, resident_mib(view.pid), [0]
        for key, shown in [(b"?", b"Everywhere"), (b" ", b"NODE")] * (25 if with_keys else 0):
            start = time.monotonic()
            os.write(screen, key)
            assert shown in read(5, shown)
            delays.append(time.monotonic() - start)
            read(0.11)
        return share, memory, delays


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
