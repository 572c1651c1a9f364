"""Checks the exporter, `capture` and `topo` on a folder of captured machines: captured.py BINARY SHARED"""

import json
import shlex
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

BINARY, SHARED = (Path(argument).resolve() for argument in sys.argv[1:])
TOOLS = {"query-gpu.json": "nvidia-smi", "rbln-stat-json.json": "rbln-smi", "ioreg.txt": "ioreg"}
ENV = {"PATH": "/usr/bin:/bin"}


def run(*arguments):
    return subprocess.run([BINARY, *arguments], env=ENV, check=True, capture_output=True, timeout=60).stdout


def devices(*flags):
    """Without what a capture replaces, or what differs between two readings."""
    found = json.loads(run(*flags, "--json"))["devices"]
    for device in found:
        del device["sample_age_seconds"]
        device["detail"].pop("serial", None)
        for process in device["processes"] or []:
            del process["user"], process["command"]
    return found


def links(*flags):
    return json.loads(run(*flags, "topo", "--json"))["links"]


def hive_faults():
    """Two hives of four, on two sockets. A job for three must not straddle them."""
    flags = ["--sysroot", SHARED / "machines/amd-mi210-x8/root"]
    for link in links(*flags):
        a, b = (int(link[end].removeprefix("amd:")) for end in "ab")
        if link["label"] != ("XGMI" if a // 4 == b // 4 else "SYS"):
            yield f"{link} is wrong"
    inherited = ENV | {"ROCR_VISIBLE_DEVICES": "2,3,4,5,6"}
    pick = subprocess.run([BINARY, *flags, "pick", "--count", "3", "--json"], env=inherited, capture_output=True)
    if json.loads(pick.stdout)["devices"] != ["amd:4", "amd:5", "amd:6"]:
        yield f"pick says {pick.stdout}"


def metrics(flags, count):
    command = [BINARY, *flags, "serve", "--listen", "127.0.0.1:0", "--processes", "--interval", "500ms"]
    with subprocess.Popen(command, env=ENV, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stderr.readline().split()[-1] + "/metrics"
            for _ in range(300):
                page = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10).read()
                if page.count(b"accelinfo_device_info{") == count:
                    return page
                time.sleep(0.1)
            raise TimeoutError(url)
        finally:
            server.terminate()


def faults(machine, scratch):
    tools, capture = scratch / "tools", scratch / "capture"
    tools.mkdir()
    needed = [tool for output, tool in TOOLS.items() if (machine / "commands" / output).exists()]
    for tool in needed:
        call = shlex.join([sys.executable, str(SHARED / "tools/stand-in"), str(machine), tool])
        (tools / tool).write_text(f'#!/bin/sh\nexec {call} "$@"\n')
        (tools / tool).chmod(0o755)
    flags = ["--sysroot", machine / "root" if (machine / "root").exists() else tools, "--tools", tools]
    original = devices(*flags)
    run(*flags, "capture", capture)
    if devices("--simulate", capture / "snapshot.json") != original:
        yield "its snapshot replays differently"
    if not needed and devices("--sysroot", capture / "root") != original:
        yield "its files replay differently"
    if links("--simulate", capture / "snapshot.json") != links(*flags):
        yield "its links replay differently"
    if machine.name == "amd-mi210-x8":
        yield from hive_faults()
    verdict = subprocess.run(["promtool", "check", "metrics"], input=metrics(flags, len(original)), capture_output=True)
    if verdict.returncode or (verdict.stdout + verdict.stderr).strip():
        yield f"promtool says {verdict.stdout + verdict.stderr}"


machines = sorted((SHARED / "machines").iterdir())
failed = 0
for machine in machines:
    with tempfile.TemporaryDirectory() as scratch:
        found = list(faults(machine, Path(scratch)))
    failed += bool(found)
    for fault in found:
        print(f"{machine.name}: {fault}")
print(f"captures: {len(machines) - failed} passed, {failed} failed")
sys.exit(bool(failed))
