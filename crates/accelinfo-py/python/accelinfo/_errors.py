"""The exceptions. The native module raises them by these names."""

from __future__ import annotations

from ._data.placement import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._types import Json


class Error(Exception):
    """The base of all that accelinfo raises, but for the `TypeError` of a wrong argument."""


class InvalidInputError(Error, ValueError):
    """A simulation, path, name, size or list is malformed."""


class NoDeviceError(Error):
    """There is no such device, or no device at all."""


class SuspendedError(Error):
    """The device is asleep, and `wake` was not set."""


class DeviceFailedError(Error):
    """The driver reports a fault."""


class UnavailableError(Error):
    """There is no driver, or no way to read the device."""


class DriverTimeoutError(Error):
    """A driver or a vendor's tool did not answer in time."""


class IoError(Error):
    """The system refused a file or a thread."""


class RefusedError(Error):
    """Too few devices suit the job. `refusal.rejections` has the reason for each."""

    def __init__(self, message: str, refusal: Json) -> None:
        super().__init__(message, refusal)
        self.refusal = Refusal(refusal)

    def __str__(self) -> str:
        return str(self.args[0])


class RuntimeStartedError(Error):
    """A runtime such as CUDA has started in this process, and would ignore a new mask."""


class InternalError(Error):
    """A bug in accelinfo."""


class SelectionWarning(UserWarning):
    """`select` took a device that is busy or degraded, or has something else to say of its choice."""
