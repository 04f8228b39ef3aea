"""Run OpenCL and CUDA kernels on a chipd worker.

A worker is a daemon that owns one device, and outlives the crashes of the kernels that it runs.

    import chipd, numpy as np

    source = '''kernel void twice(global const float *x, global float *y) {
        y[get_global_id(0)] = 2 * x[get_global_id(0)]; }'''
    with chipd.connect() as worker:
        twice = worker.kernel(source)
        print(twice(np.arange(4, dtype=np.float32), chipd.out()))

Where to look:
    To reach a worker: `connect` returns a `Worker`. A `Group` is several of them.
    To build a program: `Kernel` and `Composite` are the two kinds of `Callable`. `load` reads one
        from a file.
    To run it: `Worker.kernel` and `Worker.register` return a `Function`. Call that, or `submit` it
        and get a `Future`. `Function.configure` sets the grid.
    To say what is written: tag an argument with `in_`, `out` or `inout`.
    To keep data on the device: `Worker.upload` and `Worker.zeros` return a `Resident`.
    To move data: `copy` and `fill` work on any `Tensor`, array or PyTorch tensor.
    To handle failures: every exception of chipd's is an `Error`.
    To use a cluster: the module `chipd.dask` makes Dask's tasks of callables.

Times are in seconds, unless a name gives another unit.
"""

import numpy as _np

from . import _errors, _help, _native, _reports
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
for _kind in Argument, Child, Span:
    _help.document_tuple_fields(_kind)
