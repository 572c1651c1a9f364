"""Choosing devices for this process, leasing them and setting the masks."""

from __future__ import annotations

import _thread
import os
import sys

from . import _native
from ._data.note import Note
from ._errors import InvalidInputError, RefusedError, RuntimeStartedError, SelectionWarning
from ._logging import logged
from ._probe import given, native_monitor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from typing_extensions import Unpack

    from ._types import Json, Options, Size, Span

# This process's leases, the oldest first. They stay here so that a discarded one goes on.
leases: list[Lease] = []

# The one thread that may select, by pid so that a forked child starts with none. `setdefault` claims it at one stroke.
_owners: dict[int, int] = {}

# A smaller number is far more likely to be meant as GiB or MiB.
_LEAST_BYTES = 2**20


class Lease:
    """The devices that `select` took. They are leased until `release`, the end of a `with` block, or exit."""

    devices: list[str]
    """Their ids, in the order that the runtime will see them."""
    env: dict[str, str]
    """The variables that were set in os.environ."""
    notes: list[Note]
    """What there is to know of the choice. Each was also given as a `SelectionWarning`."""

    simulated: bool
    """Whether a rig stood in for the hardware. The masks then name devices that do not exist."""

    def __init__(self, lease: _native.Lease, options: Json) -> None:
        facts = lease.facts()
        self.simulated = facts["simulated"]
        self.devices = facts["devices"]
        self.env = facts["env"]
        self.notes = [Note(fields) for fields in facts["notes"]]
        self._lease = lease
        self._options = options
        self._env_before = {name: os.environ.get(name) for name in self.env}

    def release(self) -> None:
        """Gives the devices back and restores os.environ. A later selection is part of this one, and ends too."""
        while self in leases:
            leases.pop()._undo()
            _free_if_no_leases()

    def _undo(self) -> None:
        for name, value in self._env_before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        self._lease.release()

    def to_dict(self) -> Json:
        """Returns its devices, variables and notes, as dicts and lists."""
        return self._lease.facts() | {"notes": [note.to_dict() for note in self.notes]}

    def __enter__(self) -> Lease:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Lease belongs to its process and cannot be pickled; children inherit its variables")

    def __repr__(self) -> str:
        state = "" if self in leases else ", released"
        return f"<Lease of {', '.join(self.devices)}{state}>"


def select(
    count: int = 1,
    *,
    memory: Size | None = None,
    vendor: str | None = None,
    kind: str | None = None,
    idle: bool = False,
    share: bool = False,
    indices: bool = False,
    linked: bool = False,
    bind: bool = False,
    wait: Span | bool | None = None,
    **options: Unpack[Options],
) -> Lease:
    """Leases devices as `accelinfo run` does, and sets the masks in os.environ. Call it before CUDA starts.

        count    how many devices, all of one vendor
        memory   the free memory needed on each, in bytes or as "40GiB"
        vendor   take only this vendor's devices, such as "nvidia"
        kind     take only "gpu" or "npu"
        idle     take only devices with no compute process, no real load and no lease
        share    lease only `memory`, beside other jobs with share=True; it is advisory
        indices  write numbers in the masks, for programs that cannot read UUIDs
        linked   take only devices of which NVLink or xGMI joins every pair
        bind     confine this thread, and the threads and processes that it starts, to the CPUs near the devices
        wait     queue for at most so many seconds, or "1h"; with True, for as long as the job may fit later

    The other options are those of `Probe`. It raises `RefusedError`, with each device's reason, rather than
    take fewer, and `RuntimeStartedError` if the masks would come too late.
    """
    if not isinstance(count, int):
        raise TypeError(f"count is a whole number, not {count!r}")
    if isinstance(memory, (int, float)) and not isinstance(memory, bool) and 0 < memory < _LEAST_BYTES:
        raise InvalidInputError(f"memory={memory} would be that many bytes; give its unit, as in '{memory}GiB'")
    if count < 1:
        raise InvalidInputError(f"count must be 1 or more, not {count}")
    if share and memory is None:
        raise InvalidInputError("share=True needs memory=, the size of the share")
    settings = given(options)
    if "env" in settings:
        raise InvalidInputError("select sets os.environ, and so takes no env=")
    request = _native.Request(count, memory, vendor, kind, idle, share, indices, linked)

    _require_no_runtime(vendor)
    if _owners.setdefault(os.getpid(), _thread.get_ident()) != _thread.get_ident():
        raise InvalidInputError(
            "another thread has called select(), and a process has only one set of masks. Release its lease "
            "first, or give each job a process of its own."
        )
    try:
        lease = Lease(_acquire(request, wait, settings), settings)
        leases.append(lease)
    finally:
        _free_if_no_leases()
    try:
        # Another thread may have started one during the wait.
        _require_no_runtime(vendor)
        os.environ.update(lease.env)
        if bind:
            lease.notes += [Note(fields) for fields in logged(lease._lease.bind)]
        _warn_of(lease)
    except BaseException:
        lease.release()
        raise
    return lease


def release_all() -> None:
    """Releases whatever `select` has taken in this process, as when its result was not kept."""
    while leases:
        leases[0].release()


def _free_if_no_leases() -> None:
    if not leases:
        _owners.pop(os.getpid(), None)


def _acquire(request: _native.Request, wait: Span | bool | None, settings: Json) -> _native.Lease:
    probe = _native.Probe(settings, request)
    monitor = native_monitor(probe)
    try:
        if not wait:
            return logged(_native.Lease.acquire, probe, monitor, request)
        limit = None if wait is True or wait == float("inf") else wait
        return logged(_native.Lease.wait_for, probe, monitor, request, limit, _QueueLog().tell)
    except RefusedError as error:
        message = str(error)
        if leases:
            devices = ", ".join(leases[-1].devices)
            message += f"\nan earlier select() confines this process to {devices}; accelinfo.release_all() ends that"
        elif f"(pid {os.getpid()})" in message:
            message += "\na child that was forked inside an earlier select(), such as a worker, keeps that lease"
        raise RefusedError(message, error.refusal._json()) from None


class _QueueLog:
    """Gives the reasons once, as a warning, and each later place as information."""

    has_told = False

    def tell(self, place: int, reasons: str) -> None:
        import logging

        log = logging.getLogger("accelinfo")
        if self.has_told:
            log.info("now at place %d in the queue", place)
        else:
            log.warning("waiting, at place %d in the queue: %s", place, reasons)
        self.has_told = True


def _require_no_runtime(vendor: str | None) -> None:
    runtime = logged(_native.started_runtime, vendor) or _started_by_torch(vendor)
    if runtime is not None:
        raise RuntimeStartedError(
            f"{runtime.upper()} has already started in this process, and would ignore a new mask. Call select() "
            "before anything that uses a GPU, torch.cuda.is_available() included. In a notebook, restart the kernel."
        )


def _started_by_torch(vendor: str | None) -> str | None:
    """torch knows of runtimes that cannot be asked, such as Intel's."""
    for name, vendors in {"cuda": ("nvidia", "amd"), "xpu": ("intel",)}.items():
        module = getattr(sys.modules.get("torch"), name, None)
        if module is None or (vendor is not None and vendor.lower() not in vendors):
            continue
        if module.is_initialized():
            return name
    return None


def _warn_of(lease: Lease) -> None:
    import logging
    import warnings

    if lease.simulated:
        logging.getLogger("accelinfo").warning("select() took simulated devices: %s", ", ".join(lease.devices))
    for note in lease.notes:
        warnings.warn(str(note), SelectionWarning, stacklevel=3)
