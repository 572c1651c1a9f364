"""Whether a model fits."""

from __future__ import annotations

from . import _native
from ._data.fit import Fit
from ._errors import InvalidInputError
from ._lease import request_for
from ._logging import logged
from ._probe import given, native_monitor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._types import Options, Path


def fit(
    model: Path,
    *,
    context: int | None = None,
    sequences: int | None = None,
    dtype: object = None,
    cache_type: object = None,
    vendor: str | None = None,
    busy: bool = False,
    **options: Unpack[Options],
) -> Fit:
    """Says whether a model fits for inference, and on which devices, as `accelinfo fit` does. It leases none.

    `model` is a GGUF file, safetensors or their folder, a config.json, or a name in Hugging Face's cache.
    `dtype` and `cache_type` are names such as "bf16", or torch's dtypes. The options are those of `Probe`.
    """
    for name, number in [("context", context), ("sequences", sequences)]:
        if number is not None and not 0 < number < 1 << 63:
            raise InvalidInputError(f"{name} cannot be {number}")
    formats = [None if name is None else str(name) for name in (dtype, cache_type)]
    # The probe is set up as for any launch.
    launch = request_for(1, None, None, None, False, False, False, False, False, None)
    probe = logged(_native.Probe, given(options), launch)
    monitor = native_monitor(probe)
    return Fit(logged(_native.fit, probe, monitor, model, context, sequences, formats[0], formats[1], vendor, busy))
