"""The machine that holds the devices."""

from __future__ import annotations

from .record import Record


class Host(Record):
    """The machine around the devices. Its available memory is within this process's cgroup limit."""

    name: str | None
    cpu_packages: int | None
    memory_total_bytes: int | None
    memory_available_bytes: int | None
    memory_limit_bytes: int | None
    cpu_percent: float | None


class HostMemory(Record):
    """The host's RAM. `available_bytes` is what this process could still take, within its cgroup's limit."""

    total_bytes: int
    used_bytes: int | None
    available_bytes: int | None
    limit_bytes: int | None
