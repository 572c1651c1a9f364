import json
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).parents[3]
COMMAND = Path(sys.executable).with_name("accelinfo")
MIB = 2**20
GIB = 2**30

# It only keeps a broken test from hanging.
DEADLINE = 90


def built(library):
    """A shared library that ./test.sh has built."""
    return REPOSITORY / "target/debug" / f"lib{library}.{'dylib' if sys.platform == 'darwin' else 'so'}"


def command(*arguments, code=0):
    """What the wheel's command prints."""
    finished = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, timeout=DEADLINE)
    assert finished.returncode == code, finished
    return finished.stdout


def command_json(*arguments, code=0):
    return json.loads(command(*arguments, "--json", code=code))


def python(program, code=0):
    """What a program prints in an interpreter of its own."""
    arguments = [sys.executable, "-c", textwrap.dedent(program)]
    finished = subprocess.run(arguments, capture_output=True, text=True, timeout=DEADLINE)
    assert finished.returncode == code, finished.stderr
    return finished.stdout


@contextmanager
def running(*arguments):
    pipe = subprocess.PIPE
    with subprocess.Popen(arguments, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def job(*flags):
    """An `accelinfo run` that has its devices, and ends when its input is closed."""
    with running(COMMAND, "run", *flags, "--", "sh", "-c", "echo started; exec cat") as process:
        assert process.stdout.readline() == "started\n"
        yield process


def eventually(check):
    deadline = time.monotonic() + DEADLINE
    while not (value := check()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


class FakeNvml:
    """A private copy of the fake NVML with two GPUs. `options` makes a monitor use it and nothing else."""

    def __init__(self, library, folder):
        self.folder = folder
        (folder / "root").mkdir(parents=True)
        shutil.copy(library, folder / "libnvidia-ml.so.1")
        self.options = {"nvml": str(folder / "libnvidia-ml.so.1"), "sysroot": str(folder / "root")}
        self.gpus = [gpu(0), gpu(1)]
        self.change(0)

    def change(self, index, **values):
        self.gpus[index].update(values)
        scenario = {"watch": True, "exit_waits": True, "driver": "580.95.05", "cuda": 13000, "gpus": self.gpus}
        (self.folder / "next.json").write_text(json.dumps(scenario))
        (self.folder / "next.json").replace(self.folder / "scenario.json")

    def calls(self):
        log = self.folder / "calls.log"
        return [line.split()[0] for line in log.read_text().splitlines()] if log.exists() else []


def gpu(index):
    """An idle H100 with no fan."""
    return {
        "name": "NVIDIA H100 80GB HBM3",
        "uuid": f"GPU-{index:08x}-1111-2222-3333-444444444444",
        "bus_id": f"00000000:{0x1A + index:02X}:00.0",
        "pci_ids": 0x233010DE,
        "minor": index,
        "capability": [9, 0],
        "total": 81559 * MIB,
        "reserved": 479 * MIB,
        "used": (10 + index) * MIB,
        "utilization": 0,
        "celsius": 53,
        "milliwatts": 80_000,
        "millijoules": 1_000_000,
        "throttle": 0,
        "ecc": [0, 0],
        "compute": [],
        "graphics": [],
        "xids": [],
    }
