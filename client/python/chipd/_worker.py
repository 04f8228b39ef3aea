"""A connection to a worker."""

from __future__ import annotations

import contextlib
import math
import os
import threading
import weakref
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, TypeVar, Unpack

import numpy as np
import numpy.typing as npt

from . import _dtypes, _literals, _native, _status
from ._callables import Callable, Kernel, KernelOptions, PathLike, Source, encode_path, load
from ._config import Config, milliseconds
from ._dtypes import DTypeLike
from ._errors import ArgumentError
from ._functions import Function
from ._futures import Collector, Future
from ._residents import Resident, ResidentInfo, describe_resident
from ._signatures import describe_signature
from ._tensors import (
    DURABLE,
    ShapeLike,
    Tensor,
    copy,
    has_two_casts,
    of_literal,
    shape_of,
    source_for,
    tensor,
)
from ._text import check_options, safe_line

if TYPE_CHECKING:
    from ._group import Group

T = TypeVar("T")

_TRANSPORTS = {None: 0, "nng": 1, "channel": 2}
_PRIVATE = {False: 0, None: 1, True: 2}


class ConnectOptions(TypedDict, total=False):
    device: str | None
    """A selector, such as "gpu" or "cuda:1", that the worker's device must match."""
    private: bool | None
    """Whether to start a worker for this connection. Default: if none is named or running."""
    tenant: str | None
    user: str | None
    """For an operator: whose tenant to list, cancel and reset."""
    tls_dir: PathLike | None
    transport: Literal["nng", "channel"] | None


class _SharedMemory:
    def __init__(self, worker: Worker, size: int) -> None:
        self._handle, address = _native.shared_alloc(worker._connection, max(size, 1))
        self.__array_interface__ = {
            "version": 3,
            "shape": (max(size, 1),),
            "typestr": "|u1",
            "data": (address, False),
        }


def as_callable(given: Callable | PathLike) -> Callable:
    return given if isinstance(given, Callable) else load(given)


class Worker:
    """From `chipd.connect`. Any number of threads may use it."""

    def __init__(self, url: PathLike | None = None, **options: Unpack[ConnectOptions]) -> None:
        check_options("connecting", options, ConnectOptions.__optional_keys__)
        transport, private = options.get("transport"), options.get("private")
        if transport not in _TRANSPORTS or private not in _PRIVATE:
            raise ArgumentError("transport is 'nng' or 'channel', and private True or False")
        if private and url is not None:
            raise ArgumentError("give a worker's address or private=True, not both")
        tls_dir = options.get("tls_dir")
        self._connection = _native.connect_to(
            None if url is None else encode_path(url),
            options.get("device"),
            _TRANSPORTS[transport],
            _PRIVATE[private],
            options.get("tenant"),
            options.get("user"),
            None if tls_dir is None else encode_path(tls_dir),
        )
        self.info = _status.describe_worker(self._connection)
        self.is_closed = False
        self._collector = Collector(self._connection)
        self._groups: weakref.WeakSet[Group] = weakref.WeakSet()
        self._signature_lock = threading.RLock()
        self._pid = os.getpid()

    def __repr__(self) -> str:
        info, state = self.info, ", closed" * self.is_closed
        where = "private" if info.is_private else info.url
        return safe_line(
            f"<chipd.Worker {where}: {info.device.name} ({info.device.selector}){state}>"
        )

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("a chipd.Worker cannot leave its process; connect there")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: object, *details: object) -> None:
        self.close(cancel=raised is not None)

    def close(self, *, cancel: bool = False) -> None:
        """Waits for its futures, or cancels them, and closes its groups.

        Shared arrays stay, as ordinary memory. What other threads are doing with it fails.
        """
        try:
            for group in list(self._groups):
                group._end(cancel)
            if not cancel:
                self.drain()
        finally:
            self.is_closed = True
            _native.disconnect(self._connection)
            self._collector.wait(self._collector.in_flight())

    def drain(self, timeout: float | None = None) -> None:
        """Waits for the futures that there are now. They keep their own failures."""
        if not self._collector.wait(self._collector.in_flight(), timeout):
            raise TimeoutError("the worker has runs in flight")

    # ---- Callables ----

    def _reading_signatures(self) -> contextlib.AbstractContextManager[object]:
        """Unregistering frees one. In the child of a fork, the library refuses anyway."""
        return self._signature_lock if os.getpid() == self._pid else contextlib.nullcontext()

    def kernel(self, source: Source, /, **options: Unpack[KernelOptions]) -> Function:
        """Makes a `Kernel` and registers it."""
        return self.register(Kernel(source, **options))

    def register(self, callable: Callable | PathLike, *, timeout: float | None = None) -> Function:
        """Sends and compiles a callable, or a file's, unless the worker has it."""
        own = as_callable(callable)
        _native.register_callable(self._connection, own._handle, milliseconds("a timeout", timeout))
        with self._reading_signatures():
            signature = describe_signature(_native.signature_of(self._connection, own._handle))
        return Function(self, own, signature, Config())

    def unregister(self, callable: Callable | Function) -> None:
        """Lets the worker forget it. A later call registers it again."""
        own = callable.callable if isinstance(callable, Function) else callable
        with self._reading_signatures():
            _native.unregister_callable(self._connection, own._handle)

    def compile_for_device(self, callable: Callable) -> Callable:
        """One like it whose kernels are binaries for this device and driver."""
        return Callable._wrap(_native.compile_for_device(self._connection, callable._handle))

    # ---- Memory ----

    def shared(self, shape: ShapeLike, dtype: DTypeLike = "f32") -> npt.NDArray[Any]:
        """An array of zeros that the worker reaches without a copy. It goes with its last view."""
        sizes, own = shape_of(shape), _dtypes.dtype(dtype)
        if own._is_ambiguous:
            raise _dtypes.ambiguity(own, "NumPy would wrap what is assigned to this array")
        if min(sizes, default=0) < 0 or math.prod(sizes) * own.itemsize >> 63:
            raise ArgumentError(f"{sizes} is no shape")
        memory = np.asarray(_SharedMemory(self, math.prod(sizes) * own.itemsize))
        return np.ndarray(sizes, own.numpy, memory)

    def zeros(
        self, shape: ShapeLike, dtype: DTypeLike = "f32", *, durable: bool = False
    ) -> Resident:
        """A resident tensor. A durable one outlives a crash, as the worker keeps a copy."""
        sizes = shape_of(shape)
        like = Tensor(_dtypes.dtype(dtype), sizes, (0,) * len(sizes), 0, DURABLE * bool(durable))
        return Resident(self, like)

    def upload(
        self,
        source: object,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
        durable: bool = False,
    ) -> Resident:
        """A resident copy of any tensor, which gets the name once it is whole.

        An array is cast to `dtype`. Numbers and lists of them must fit it.
        """
        wanted = None if dtype is None else _dtypes.dtype(dtype)
        given = of_literal(source, wanted) if _literals.is_literal(source) else tensor(source)
        own = wanted or given.cast_to or given.dtype
        _dtypes.check_cast(given.cast_to or given.dtype, own)
        resident = self.zeros(given.shape, own, durable=durable)
        try:
            copy(resident, given)
            if name is not None:
                resident.publish(name)
        except BaseException:
            resident.close()
            raise
        return resident

    def open(self, name: str) -> Resident:
        """The tenant's resident tensor of that name."""
        return Resident(self, name)

    def remove(self, name: str) -> None:
        """The tensor goes once nobody has it open."""
        _native.resident_remove(self._connection, name)

    def residents(self) -> list[ResidentInfo]:
        """Those that have names."""
        return [describe_resident(each) for each in _native.resident_list(self._connection)]

    def submit_copy(self, destination: T, source: object) -> Future[T]:
        """As `chipd.copy`, in its turn among the runs. One of the two or both are resident here."""
        target = tensor(destination)
        if isinstance(source, Tensor) and has_two_casts(target, source):
            raise ArgumentError(
                f"submit_copy casts once, so it cannot pass through {source.cast_to}"
            )
        pair = target, source_for(target, source)
        if {whole.worker for each in pair if (whole := each._whole()) is not None} != {self}:
            raise ArgumentError("one tensor must be resident on this worker, and none on another")
        on_write = target._on_write or (lambda: None)

        def submit(future: Future[T]) -> None:
            _native.copy_submit(self._connection, *pair, future)
            on_write()

        def conclude(_: object) -> T:
            on_write()
            return (destination, pair)[0]  # So the future keeps both tensors alive.

        return self._collector.start(submit, conclude)

    def clear_mark(self, marked: object) -> None:
        """Lets a resident tensor or a shared array be read again after a run failed on it."""
        _native.clear_mark(self._connection, tensor(marked))

    # ---- Watching and operating ----

    def status(self) -> _status.Stats:
        return _status.describe_stats(_native.worker_status(self._connection))

    def tenants(self) -> list[_status.Tenant]:
        """The caller's own, or for an operator, all."""
        return _status.describe_tenants(self._connection)

    def cancel(self, *, all_tenants: bool = False) -> None:
        """Cancels all that the tenant's connections have sent. All tenants' takes an operator."""
        _native.worker_cancel(self._connection, all_tenants)

    def reset(self) -> None:
        """Cancels the tenant's runs, replaces its executor and drops its resident tensors."""
        _native.worker_reset(self._connection)

    def release(self, drain: float | None = None) -> None:
        """For operators: gives runs `drain` seconds to end, and lets go of the device."""
        _native.worker_release(self._connection, milliseconds("a drain time", drain))

    def bind(self, device: str | None = None) -> None:
        """For operators: opens the device of this selector, or the one that it had."""
        _native.worker_bind(self._connection, device)
        self.info = _status.describe_worker(self._connection)


def connect(url: PathLike | None = None, **options: Unpack[ConnectOptions]) -> Worker:
    """Connects to a socket's path or tls+tcp://HOST:PORT; else to $CHIPD_WORKER, else to the host's
    worker. If that is not running, it starts a private one, which lasts as long as the connection.
    """
    return Worker(url, **options)
