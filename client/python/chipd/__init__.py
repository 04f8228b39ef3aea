"""Run OpenCL and CUDA kernels on a chipd worker.

with chipd.connect() as worker:
    add = worker.kernel("kernel void add(global const float *a, ...) {...}")
    add(a=a, b=b, c=chipd.out(c))
"""

import numpy as _np

from . import _errors, _native, _reports
from ._arguments import Args, Argument, Sampler, in_, inout, local, out, same, word
from ._callables import Callable, Child, Composite, Kernel, include_dir, load, loads
from ._config import Config
from ._dtypes import DType, Field, dtype
from ._errors import (
    ArgumentError,
    BuildError,
    BusyError,
    CallableError,
    CancelledError,
    DataLostError,
    DeadlineError,
    DeliveryError,
    DeniedError,
    Error,
    ExecutorDiedError,
    FileError,
    LimitError,
    NoDeviceError,
    NoMemoryError,
    NotFoundError,
    OutcomeUnknownError,
    ProtocolError,
    RunError,
    UnreachableError,
    UnsupportedError,
    UsageError,
    WorkerError,
)
from ._functions import Function
from ._futures import Future
from ._group import Group, GroupFunction
from ._reports import Profile, Report, Span
from ._residents import Resident, ResidentInfo
from ._signatures import Parameter, Signature
from ._status import Device, RunInfo, Stats, Tenant, WorkerInfo
from ._tensors import Tensor, copy, fill, tensor
from ._worker import Worker, connect

__version__ = _native.VERSION
__all__ = [
    "Args",
    "Argument",
    "ArgumentError",
    "BuildError",
    "BusyError",
    "Callable",
    "CallableError",
    "CancelledError",
    "Child",
    "Composite",
    "Config",
    "DType",
    "DataLostError",
    "DeadlineError",
    "DeliveryError",
    "DeniedError",
    "Device",
    "Error",
    "ExecutorDiedError",
    "Field",
    "FileError",
    "Function",
    "Future",
    "Group",
    "GroupFunction",
    "Kernel",
    "LimitError",
    "NoDeviceError",
    "NoMemoryError",
    "NotFoundError",
    "OutcomeUnknownError",
    "Parameter",
    "Profile",
    "ProtocolError",
    "Report",
    "Resident",
    "ResidentInfo",
    "RunError",
    "RunInfo",
    "Sampler",
    "Signature",
    "Span",
    "Stats",
    "Tenant",
    "Tensor",
    "UnreachableError",
    "UnsupportedError",
    "UsageError",
    "Worker",
    "WorkerError",
    "WorkerInfo",
    "connect",
    "copy",
    "dtype",
    "fill",
    "in_",
    "include_dir",
    "inout",
    "load",
    "loads",
    "local",
    "out",
    "same",
    "tensor",
    "word",
]

_native.setup(_errors.make_error, _reports.echo, Tensor, Argument, _np.ndarray, _np.generic)

# So tracebacks and pickles show the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
