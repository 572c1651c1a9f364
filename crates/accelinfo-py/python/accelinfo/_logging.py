"""Passes the library's debug log to the logger `accelinfo`.

The native module must not call the logger itself. At exit, CPython ends a daemon thread wherever it runs Python code,
and with Rust on that thread's stack this would abort the process.
"""

from __future__ import annotations

import _thread
import sys

from . import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from logging import Logger
    from typing import TypeVar

    from typing_extensions import TypeVarTuple, Unpack

    _Arguments = TypeVarTuple("_Arguments")
    _Answer = TypeVar("_Answer")

_DEBUG = 10

# A handler may itself call accelinfo, which must not recurse without end.
_delivering_threads: set[int] = set()


def logged(call: Callable[[Unpack[_Arguments]], _Answer], *arguments: Unpack[_Arguments]) -> _Answer:
    """Makes a call of the native module, and then logs what the library has said."""
    # Until something else has imported `logging`, no level can have been set.
    get_logger = getattr(sys.modules.get("logging"), "getLogger", None)
    logger = get_logger("accelinfo") if get_logger else None
    if logger is None or not logger.isEnabledFor(_DEBUG):
        _native.stop_log()
        return call(*arguments)
    _native.start_log()
    try:
        return call(*arguments)
    finally:
        _deliver(logger)


def _deliver(logger: Logger) -> None:
    thread = _thread.get_ident()
    if thread in _delivering_threads:
        return
    _delivering_threads.add(thread)
    try:
        for message in _native.take_log():
            logger.debug(message)
    finally:
        _delivering_threads.discard(thread)
