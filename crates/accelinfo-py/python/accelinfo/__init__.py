"""Finds a machine's GPUs and NPUs without starting a compute runtime.

    What is installed?              survey(), detect_gpus_physical()
    What will this process see?     survey_visible(), detect_gpus()
    Can it use them, and why not?   diagnose()
    Which PyTorch do I install?     torch_advice()
    Will this build run?            Build(...).check()
    What are they doing?            Monitor()
    How are they linked?            Monitor().topology()
    Will this model fit?            fit()
    Which may I take?               select(), or acquire() in a launcher
    What did my work use?           track()

What a platform does not report is None, never zero. Importing starts no thread and loads no driver.
"""

from . import _native
from ._builds import Build, best_build, torch_advice
from ._data.builds import (
    InstalledTorch,
    LibraryTargets,
    Package,
    Program,
    PythonEnvironment,
    Targets,
    TorchAdvice,
    TorchBuild,
    Verdict,
)
from ._data.device import Device, DeviceList, DeviceStatus, MigInstance, ParentProcess, Process
from ._data.diagnosis import Checks, DeviceDiagnosis, Diagnosis, RuntimeAnswer, RuntimeDevice
from ._data.fit import Fit, FitPart
from ._data.health import Finding, Health, XidCount
from ._data.host import Host, HostMemory
from ._data.node import NodeCheck, NodeProblem, RdmaPort
from ._data.note import Note
from ._data.placement import Grant, LeaseHolder, Refusal, Rejection, WaitingJob
from ._data.report import DriverProblem, Snapshot, Survey
from ._data.sample import Sample
from ._data.topology import FabricClique, Link, Locality, Topology
from ._data.usage import DeviceUsage, Usage
from ._errors import (
    DeviceFailedError,
    DriverTimeoutError,
    Error,
    InternalError,
    InvalidInputError,
    IoError,
    NoDeviceError,
    RefusedError,
    RuntimeStartedError,
    SelectionWarning,
    SuspendedError,
    UnavailableError,
)
from ._fit import fit
from ._lease import Lease, acquire
from ._native import Memory
from ._probe import Monitor, Probe
from ._questions import (
    cpu_package_count,
    detect_gpus,
    detect_gpus_for,
    detect_gpus_physical,
    diagnose,
    mem_info,
    survey,
    survey_visible,
    survey_visible_for,
)
from ._select import release_all, select
from ._track import Tracker, track

__all__ = [
    "PRESETS",
    "Build",
    "Checks",
    "Device",
    "DeviceDiagnosis",
    "DeviceFailedError",
    "DeviceList",
    "DeviceStatus",
    "DeviceUsage",
    "Diagnosis",
    "DriverProblem",
    "DriverTimeoutError",
    "Error",
    "FabricClique",
    "Finding",
    "Fit",
    "FitPart",
    "Grant",
    "Health",
    "Host",
    "HostMemory",
    "InstalledTorch",
    "InternalError",
    "InvalidInputError",
    "IoError",
    "Lease",
    "LeaseHolder",
    "LibraryTargets",
    "Link",
    "Locality",
    "Memory",
    "MigInstance",
    "Monitor",
    "NoDeviceError",
    "NodeCheck",
    "NodeProblem",
    "Note",
    "Package",
    "ParentProcess",
    "Probe",
    "Process",
    "Program",
    "PythonEnvironment",
    "RdmaPort",
    "Refusal",
    "RefusedError",
    "Rejection",
    "RuntimeAnswer",
    "RuntimeDevice",
    "RuntimeStartedError",
    "Sample",
    "SelectionWarning",
    "Snapshot",
    "Survey",
    "SuspendedError",
    "Targets",
    "Topology",
    "TorchAdvice",
    "TorchBuild",
    "Tracker",
    "UnavailableError",
    "Usage",
    "Verdict",
    "WaitingJob",
    "XidCount",
    "acquire",
    "best_build",
    "cpu_package_count",
    "detect_gpus",
    "detect_gpus_for",
    "detect_gpus_physical",
    "diagnose",
    "fit",
    "mem_info",
    "release_all",
    "select",
    "survey",
    "survey_visible",
    "survey_visible_for",
    "torch_advice",
    "track",
]

__version__: str = _native.VERSION

PRESETS: tuple[str, ...] = tuple(_native.PRESETS)
"""The names of the simulated machines, for `simulate=` and ACCELINFO_SIMULATE."""

# A traceback then names `accelinfo.RefusedError`, and no private module.
for _kind in [Error, *Error.__subclasses__(), SelectionWarning]:
    _kind.__module__ = __name__
