"""The package is a good guest in its process: at import, across `fork` and at exit."""

import sys

import pytest
from support import DEADLINE, eventually, python, running


def test_importing_and_surveying_start_no_thread_and_load_no_driver(nvml, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(nvml.folder))
    printed = python("""
        import os, sys
        before = set(sys.modules)
        import accelinfo
        print(*sorted(name for name in set(sys.modules) - before if not name.startswith("accelinfo")))
        accelinfo.detect_gpus()
        print(len(os.listdir("/proc/self/task")), "libnvidia" in open("/proc/self/maps").read())
    """)
    imported, state = printed.splitlines()
    assert set(imported.split()) <= {"__future__", "atexit"}
    assert state == "1 False"


def test_forked_workers_come_and_go_while_a_track_runs(nvml):
    printed = python(f"""
        import accelinfo, os, sys, time
        options = {nvml.options}
        monitor = accelinfo.Monitor(**options)
        monitor.snapshot()
        with accelinfo.select(2, **options), accelinfo.track() as usage:
            for _ in range(60):
                if os.fork() == 0:
                    assert usage.to_dict()["memory_peak_bytes"] is None
                    assert monitor.memory("nvidia:0").used_bytes
                    assert len(accelinfo.track().finish().devices) == 2
                    # It leaves both blocks, and runs Python's whole exit.
                    sys.exit(0)
                assert os.wait()[1] == 0
            while usage.to_dict()["memory_peak_bytes"] is None:
                time.sleep(0.01)
            assert [lease.pid for lease in monitor.snapshot().devices[0].leases] == [os.getpid()]
        print(monitor.snapshot().devices[0].leases)
    """)
    assert printed == "[]\n"


def test_variables_can_be_added_while_another_thread_reads():
    printed = python("""
        import accelinfo, os, threading, time
        monitor = accelinfo.Monitor(simulate="mixed")
        def watch():
            while True:
                monitor.snapshot()
        threading.Thread(target=watch, daemon=True).start()
        for number in range(3000):
            os.environ[f"VARIABLE_{number}"] = "1"
            time.sleep(0.0002)
        print("done")
    """)
    assert printed == "done\n"


def test_a_pool_s_workers_take_and_give_devices(dgx):
    printed = python("""
        import accelinfo, multiprocessing, operator
        for method in ["fork", "spawn"]:
            with accelinfo.track(), multiprocessing.get_context(method).Pool(2) as pool:
                gpus = pool.apply(accelinfo.detect_gpus)
                print(pool.map(operator.attrgetter("index"), gpus))
    """)
    assert printed == f"{list(range(8))}\n" * 2


@pytest.mark.parametrize(
    "statement",
    [
        "monitor.snapshot_within(0.2)",
        "tracker = accelinfo.track('nvidia:0', monitor=monitor)",
        "threading.Thread(target=monitor.snapshot, daemon=True).start()",
        "threading.Thread(target=monitor.snapshot_when_ready, daemon=True).start()",
    ],
)
def test_a_gpu_that_hangs_does_not_hang_the_exit(nvml, statement):
    program = f"""
import accelinfo, sys, threading
monitor = accelinfo.Monitor(**{nvml.options}, events=True, timeout=600)
print(len(monitor.snapshot().devices), flush=True)
input()
{statement}
input()
print("done")
sys.exit(7)
"""
    with running(sys.executable, "-c", program) as process:
        assert process.stdout.readline() == "2\n"
        before = len(nvml.calls())
        nvml.change(0, hangs=["*"])
        print(file=process.stdin, flush=True)
        eventually(lambda: "nvmlDeviceGetMemoryInfo_v2" in nvml.calls()[before:])
        assert process.communicate("\n", timeout=DEADLINE) == ("done\n", "")
        assert process.returncode == 7
