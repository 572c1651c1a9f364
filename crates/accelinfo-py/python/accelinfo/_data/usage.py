"""What a span of time used."""

from __future__ import annotations

from .. import _native
from . import html
from .record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._types import Json


class DeviceUsage(Record):
    """One device's part of a span. Each scope says whose figure it is: "job", "device", "board" or "host"."""

    id: str
    memory_peak_bytes: int | None
    memory_scope: str | None
    utilization_mean_percent: float | None
    utilization_scope: str | None
    energy_joules: float | None
    energy_scope: str | None
    idle: bool | None
    shared: bool | None


class Usage(Record):
    """What some devices did in a span of time. None means that it was not reported, or the span was too short."""

    schema: int
    simulated: bool
    seconds: float
    devices: list[DeviceUsage]

    _parts = {"devices": DeviceUsage}

    def to_dict(self) -> Json:
        """Returns flat figures for a logger: the totals, and each device's under keys like "nvidia:0/energy_joules"."""
        totals = _native.usage_totals(self._json())
        flat = {"seconds": self.seconds, **totals}
        for device in self.devices:
            for name in totals:
                flat[f"{device.id}/{name}"] = getattr(device, name)
        return flat

    def _repr_html_(self) -> str:
        rows = []
        for device in self.devices:
            memory = html.gibibytes(device.memory_peak_bytes)
            load = html.whole(device.utilization_mean_percent, "%")
            rows.append([device.id, memory, device.memory_scope, load, html.whole(device.energy_joules, " J")])
        simulated = ", simulated" if self.simulated else ""
        table = html.table(["id", "peak memory", "of", "mean load", "energy"], rows)
        return html.paragraphs([f"{self.seconds:.1f} s{simulated}"]) + table
