"""./test.sh runs these tests against what Cargo has built, and .ci/full against a wheel."""

import os
import shutil
import signal
import struct

import accelinfo
import pytest
from support import FakeNvml, built


def pytest_configure():
    # Under `&` a shell ignores SIGINT, and every child would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """No test sees this shell's masks, another test's leases or this machine's."""
    for name in list(os.environ):
        if name.startswith(("ACCELINFO_", "CUDA_", "HIP_", "ROCR_", "ZE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ACCELINFO_LEASE_DIR", str(tmp_path / "leases"))
    yield
    accelinfo.release_all()


@pytest.fixture
def dgx(monkeypatch):
    """Eight H100, of which nvidia:5 to nvidia:7 are idle."""
    monkeypatch.setenv("ACCELINFO_SIMULATE", "dgx-h100")


@pytest.fixture
def cpu_torch(tmp_path, monkeypatch):
    """Gives a new interpreter a CPU build of torch, which cannot be imported."""
    package = tmp_path / "packages" / "torch"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("raise SystemExit(9)")
    (package / "version.py").write_text("__version__ = '2.8.0+cpu'")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))


@pytest.fixture
def hopper_library(tmp_path):
    """A library for Windows, with one container of code for sm_90."""
    code = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 64) + struct.pack("<HHIQ8xHHI32x", 2, 0, 64, 0, 7, 1, 90)
    headers = struct.pack("<2s58xI4sHH12xH2xH106xI128x", b"MZ", 64, b"PE", 0x8664, 1, 240, 0x20B, 16)
    section = struct.pack("<8sI4xII16x", b".nv_fatb", len(code), len(code), len(headers) + 40)
    (tmp_path / "ops.dll").write_bytes(headers + section + code)
    return tmp_path / "ops.dll"


@pytest.fixture
def nvml(tmp_path):
    return FakeNvml(built("fake_nvml"), tmp_path / "nvml")


@pytest.fixture
def libcuda(tmp_path, monkeypatch):
    """Lets a child process load a fake `libcuda.so.1`."""
    folder = tmp_path / "cuda"
    folder.mkdir()
    shutil.copy(built("fake_runtime"), folder / "libcuda.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))


@pytest.fixture
def model_config(tmp_path):
    """The shape of Llama 3 70B."""
    config = tmp_path / "config.json"
    config.write_text(
        '{"model_type": "llama", "dtype": "bfloat16", "num_hidden_layers": 80, "hidden_size": 8192,'
        ' "vocab_size": 128256, "num_attention_heads": 64, "num_key_value_heads": 8, "intermediate_size": 28672}'
    )
    return config
