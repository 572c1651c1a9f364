"""`track`."""

import os

import accelinfo
import pytest
from support import GIB, eventually


def test_it_measures_the_selected_device_through_the_real_reader(nvml):
    own = {"pid": os.getpid(), "bytes": 30 * GIB}
    nvml.change(0, utilization=90, used=70 * GIB)
    with accelinfo.select(idle=True, **nvml.options), accelinfo.track() as usage:
        nvml.change(1, used=30 * GIB, utilization=80, millijoules=1_050_000, compute=[own])
        eventually(lambda: usage.devices[0].memory_peak_bytes == 30 * GIB and usage.devices[0].energy_joules)
        nvml.change(1, used=GIB, compute=[own | {"bytes": GIB}])
    flat = usage.to_dict()
    assert flat["memory_peak_bytes"] == flat["nvidia:1/memory_peak_bytes"] == 30 * GIB
    assert flat["energy_joules"] == usage.energy_joules == 50
    assert (usage.memory_peak_bytes, usage.to_dict(flat=False)["devices"][0]["memory_scope"]) == (30 * GIB, "job")
    assert 0 < flat["utilization_mean_percent"] == usage.utilization_mean_percent < 81
    assert [device.id for device in usage.devices] == ["nvidia:1"]
    assert not usage.simulated
    # The span is over, so nothing moves any more.
    assert usage.to_dict() == flat


def test_by_default_it_measures_what_is_visible(dgx, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,2")
    with accelinfo.track() as usage:
        eventually(lambda: usage.to_dict()["energy_joules"])
    flat = usage.to_dict()
    assert [device.id for device in usage.devices] == ["nvidia:4", "nvidia:2"]
    assert all(isinstance(value, (int, float)) for value in flat.values())
    assert flat["energy_joules"] == pytest.approx(flat["nvidia:2/energy_joules"] + flat["nvidia:4/energy_joules"])
    assert flat["memory_peak_bytes"] == flat["nvidia:2/memory_peak_bytes"] > flat["nvidia:4/memory_peak_bytes"]


def test_devices_can_be_named(dgx):
    gpu = accelinfo.detect_gpus()[3]
    for named in [gpu, "nvidia:3", [gpu], iter(["nvidia:3"])]:
        assert [device.id for device in accelinfo.track(named).finish().devices] == ["nvidia:3"]
    with pytest.raises(accelinfo.NoDeviceError, match="amd:0"):
        accelinfo.track("amd:0")


def test_with_no_device_it_gives_the_time_and_no_zeros(dgx, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    flat = accelinfo.track().finish().to_dict()
    assert flat.pop("seconds") >= 0
    assert flat.pop("simulated")
    assert flat == {"memory_peak_bytes": None, "utilization_mean_percent": None, "energy_joules": None}
