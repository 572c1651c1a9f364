"""What `--debug` prints goes to the logger `accelinfo`."""

import logging

import accelinfo
import pytest
from support import python


@pytest.fixture
def broken(tmp_path):
    """A monitor's options, with an NVML that cannot be loaded."""
    (tmp_path / "root").mkdir()
    (tmp_path / "nvml\x1b[2J.so").write_text("no library")
    return {"sysroot": str(tmp_path / "root"), "nvml": str(tmp_path / "nvml\x1b[2J.so")}


def test_a_failure_is_logged_with_its_cause_and_without_control_characters(broken, caplog):
    with caplog.at_level(logging.DEBUG, "accelinfo"):
        accelinfo.Monitor(**broken).snapshot()
    assert {(record.name, record.levelno) for record in caplog.records} == {("accelinfo", logging.DEBUG)}
    assert any("[2J.so" in message for message in caplog.messages)
    assert not any("\x1b" in message for message in caplog.messages)


def test_nothing_is_kept_from_before_the_level_was_set(broken, dgx, caplog):
    accelinfo.Monitor(**broken).snapshot()
    with caplog.at_level(logging.DEBUG, "accelinfo"):
        accelinfo.survey()
    assert not any("[2J.so" in message for message in caplog.messages)


def test_logging_is_not_imported_for_it(dgx):
    assert python("import accelinfo, sys; accelinfo.survey(); print('logging' in sys.modules)") == "False\n"


def test_a_handler_may_call_accelinfo(broken, caplog):
    caplog.handler.addFilter(lambda _record: accelinfo.Monitor(**broken).snapshot() is not None)
    with caplog.at_level(logging.DEBUG, "accelinfo"):
        accelinfo.Monitor(**broken).snapshot()
    caplog.handler.filters.clear()
    assert caplog.messages


@pytest.mark.parametrize("level", ["DEBUG", "WARNING"])
def test_the_exit_survives_threads_that_log(broken, level):
    program = f"""
        import accelinfo, logging, os, sys, threading, time
        logging.basicConfig(level="{level}", filename=os.devnull)
        sys.setswitchinterval(1e-6)
        def watch():
            while True:
                accelinfo.Probe(**{broken}).survey()
        for _ in range(4):
            threading.Thread(target=watch, daemon=True).start()
        time.sleep(0.05)
        print("done")
    """
    for _ in range(5):
        assert python(program) == "done\n"
