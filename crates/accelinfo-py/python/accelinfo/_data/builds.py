"""What to build for a machine, and how a build runs on it."""

from __future__ import annotations

from .record import Record


class Targets(Record):
    """What a build must target. `unknown` has the GPUs that the lists lack, as their architecture is unknown."""

    torch_cuda_arch_list: str | None
    pytorch_rocm_arch: str | None
    cuda_version: str | None
    rocm_version: str | None
    unknown: list[str]


class Verdict(Record):
    """How a build runs on one GPU: "native", "ptx", "incompatible" or "unknown"."""

    device: str
    runs: str
    reason: str
