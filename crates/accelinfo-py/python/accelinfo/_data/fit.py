"""Whether a model fits."""

from __future__ import annotations

from .note import Note
from .record import Record


class FitPart(Record):
    """One device's part of a model."""

    device: str
    available_bytes: int | None
    weights_bytes: int | None
    cache_bytes: int | None
    margin_bytes: int


class Fit(Record):
    """What a model needs for inference, and where it fits. `verdict` is "fits", "tight", "no" or "unknown"."""

    verdict: str
    devices: list[str]
    model: str
    family: str | None
    context: int
    sequences: int
    weights_bytes: int | None
    weights_computed: bool
    dtype: str
    cache_bytes: int | None
    cache_type: str
    margin_bytes: int
    parts: list[FitPart]
    command: list[str] | None
    fits_when_idle: bool | None
    longest_context: int | None
    smaller_cache_type: str | None
    devices_needed: int | None
    notes: list[Note]
    simulated: bool

    _parts = {"parts": FitPart, "notes": Note}
    _headline = ("verdict", "devices", "context", "weights_bytes", "cache_bytes", "margin_bytes")
