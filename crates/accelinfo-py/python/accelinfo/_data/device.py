"""A device, with and without its live values."""

from __future__ import annotations

from .. import _native
from . import html
from .health import Health, XidCount
from .placement import Grant, LeaseHolder
from .record import Record
from .sample import Sample

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class MigInstance(Record):
    """Where a MIG instance sits in its board."""

    gpu_instance: int
    compute_instance: int


class Device(Record):
    """What does not change while a device runs. None means that the platform does not say.

    `id`, such as "nvidia:3", names it on this machine whatever the masks are. `runtime_index` is the n of
    "cuda:n" in this environment, or None if it is hidden.
    """

    id: str
    vendor: str
    kind: str
    index: int
    parent: str | None
    partitioned: bool
    accessible: bool
    condition: str
    runtime_index: int | None
    name: str
    uuid: str | None
    pci_address: str | None
    pci_vendor_id: int | None
    pci_device_id: int | None
    numa_node: int | None
    node_number: int | None
    mig: MigInstance | None
    arch: str | None
    arch_override: str | None
    backend: str | None
    driver_version: str | None
    library_version: str | None
    memory_total_bytes: int | None
    max_allocation_bytes: int | None
    unified_memory: bool | None
    detail: dict[str, str]

    _parts = {"mig": MigInstance}
    _headline = ("id", "name", "arch", "memory_total_bytes", "runtime_index")

    def short_name(self) -> str:
        """Returns the name without its vendor and brand: "RTX 4090" for "NVIDIA GeForce RTX 4090"."""
        return _native.short_name(self._json())

    @property
    def capability(self) -> tuple[int, int] | None:
        """An NVIDIA GPU's compute capability, to compare as in `gpu.capability >= (8, 0)`. Others have none."""
        return _native.capability(self._json())

    def supports(self, number_format: object) -> bool | None:
        """Returns whether it computes in a format such as "bf16", "fp8" or one of torch's; None if no source says."""
        return _native.supports(self._json(), str(number_format))

    def _row(self) -> dict[str, object]:
        return {
            "id": self.id,
            "runtime index": self.runtime_index,
            "name": self.name,
            "arch": self.arch,
            "memory": html.gibibytes(self.memory_total_bytes),
        }


class ParentProcess(Record):
    """A process that another descends from."""

    pid: int
    command: str | None
    arguments: list[str] | None


class Process(Record):
    """A process that uses a device. Names are as it chose them: escape them before they reach a terminal."""

    pid: int
    user: str | None
    command: str | None
    memory_bytes: int | None
    utilization_percent: float | None
    container: str | None
    slurm_job: str | None
    pod: str | None
    namespace: str | None
    run_seconds: int | None
    cpu_percent: float | None
    host_memory_bytes: int | None
    idle_seconds: int | None
    # The JSON has these two only under the option `arguments`.
    arguments: list[str] | None = None
    parents: list[ParentProcess] | None = None

    _parts = {"parents": ParentProcess}


class DeviceStatus(Device):
    """A device with its live values. `state` is "active", "suspended", "failed" or "unavailable"."""

    state: str
    sample: Sample | None
    sample_age_seconds: float | None
    processes: list[Process] | None
    health: Health | None
    xids: list[XidCount] | None
    leases: list[LeaseHolder] | None
    grants: list[Grant] | None

    _parts = {
        "mig": MigInstance,
        "sample": Sample,
        "processes": Process,
        "health": Health,
        "xids": XidCount,
        "leases": LeaseHolder,
        "grants": Grant,
    }
    _headline = ("id", "name", "state", "sample", "health")

    def memory(self) -> _native.Memory:
        """Returns the memory figures of the static record and the sample together."""
        return _native.memory_of(self._json())

    def _row(self) -> dict[str, object]:
        sample, health = self.sample, self.health
        return super()._row() | {
            "state": self.state,
            "available": sample and html.gibibytes(sample.memory_available_bytes),
            "load": sample and html.whole(sample.utilization_percent, "%"),
            "temperature": sample and html.whole(sample.temperature_celsius, " °C"),
            "power": sample and html.whole(sample.power_watts, " W"),
            "health": health and health.verdict,
        }


class DeviceList(list[Device]):
    """A list that Jupyter shows as a table."""

    def _repr_html_(self) -> str:
        return device_table(self)


def device_table(devices: Sequence[Device]) -> str:
    if not devices:
        return html.paragraphs(["No devices."])
    rows = [device._row() for device in devices]
    return html.table(rows[0], [row.values() for row in rows])
