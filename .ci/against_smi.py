"""Compares `accelinfo topo` with `nvidia-smi topo -m`, on hardware or on a mock of NVML: against_smi.py BINARY"""

import json
import subprocess
import sys


def output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout


binary = sys.argv[1]
matrix = [line.split()[1:] for line in output("nvidia-smi", "topo", "-m").splitlines() if line.startswith("GPU")]
uuids = output("nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader").split()
devices = json.loads(output(binary, "list", "--json"))["devices"]
rows = {device["id"]: uuids.index(device["uuid"]) for device in devices if device["uuid"] in uuids}

compared = differing = 0
for link in json.loads(output(binary, "topo", "--json"))["links"]:
    if link["a"] in rows and link["b"] in rows:
        theirs = matrix[rows[link["a"]]][rows[link["b"]]]
        compared += 1
        if link["label"] != theirs:
            differing += 1
            print(f"{link['a']} and {link['b']}: {link['label']}, where nvidia-smi has {theirs}")
print(f"{compared} pairs, of which {differing} differ")
sys.exit(differing > 0 or compared == 0)
