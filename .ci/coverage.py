"""Fails unless each part that the readers share has over 90% line coverage: coverage.py REPORT.json"""

import json
import sys

PARTS = {
    "cache": ["monitor/catalog.rs", "monitor/slot.rs", "discovery/source.rs", "discovery/roster.rs"],
    "detail builder": ["model/device.rs"],
    "PCI": ["model/pci.rs", "common/pci.rs", "common/pci_names.rs"],
    "hwmon": ["common/hwmon.rs", "common/gauges.rs"],
    "DRM and device nodes": ["common/drm.rs", "common/nodes.rs", "common/accel.rs"],
}

with open(sys.argv[1]) as report:
    files = json.load(report)["data"][0]["files"]
shares = []
for part, endings in PARTS.items():
    lines = [
        next(file for file in files if file["filename"].endswith(ending))["summary"]["lines"] for ending in endings
    ]
    shares.append(sum(line["covered"] for line in lines) / sum(line["count"] for line in lines))
    print(f"{part}: {shares[-1]:.1%}")
sys.exit(min(shares) <= 0.9)
