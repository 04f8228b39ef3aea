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
from ._help import show_keywords
from ._residents import Resident, ResidentInfo, describe_resident
from ._shapes import ShapeLike, shape_of
from ._signatures import describe_signature
from ._tensors import DURABLE, Tensor, copy, has_two_casts, of_literal, source_for, tensor
from ._text import check_options, safe_line

if TYPE_CHECKING:
    from ._group import Group

T = TypeVar("T")

# The values of chipd_transport and chipd_private.
_TRANSPORTS = {None: 0, "nng": 1, "channel": 2}
_PRIVATE = {False: 0, None: 1, True: 2}


class ConnectOptions(TypedDict, total=False):
    """The keywords of the functions that connect.

    Keyword Args:
        device: A selector that the worker's device must match, such as "gpu" or "cuda:1".
        private: True starts a worker for this connection alone, and False never does. By default,
            one is started if no worker is named and the host's own does not suit.
        tenant: A label that gives the user another executor, with its own resident tensors. The
            default is $CHIPD_TENANT.
        user: For an operator, the user whose tenant is to be listed, cancelled or reset.
        tls_dir: The folder that holds ca.crt, tls.crt and tls.key. The default is $CHIPD_TLS_DIR,
            or else chipd/tls in $XDG_CONFIG_HOME or ~/.config.
        transport: "channel" insists on shared memory, and "nng" on the socket. The default is
            $CHIPD_TRANSPORT, or else shared memory where it can be had.
    """

    device: str | None
    private: bool | None
    tenant: str | None
    user: str | None
    tls_dir: PathLike | None
    transport: Literal["nng", "channel"] | None


class _SharedMemory:
    """A shared buffer, as the base of NumPy's arrays. It is freed when the last of them goes."""

    def __init__(self, worker: Worker, size: int) -> None:
        self._handle, address = _native.shared_alloc(worker._connection, max(size, 1))
        self.__array_interface__ = {
            "version": 3,
            "shape": (max(size, 1),),
            "typestr": "|u1",
            "data": (address, False),
        }


def as_callable(given: Callable | PathLike) -> Callable:
    """Returns a callable as it is, or loads it from a path."""
    return given if isinstance(given, Callable) else load(given)


class Worker:
    """A connection to a worker. `chipd.connect` returns one.

    Use it in a `with` statement, or call `close`. Any number of threads may use it, but it cannot
    go to another process.

    Attributes:
        info: What the worker has said of itself and of this connection.
        is_closed: Whether `close` has been called.
    """

    @show_keywords(ConnectOptions)
    def __init__(self, url: PathLike | None = None, **options: Unpack[ConnectOptions]) -> None:
        """Connects, as `chipd.connect` does."""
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
        info = self.info
        state = ", closed" if self.is_closed else ""
        where = "private" if info.is_private else info.url
        return safe_line(
            f"<chipd.Worker {where}: {info.device.name} ({info.device.selector}){state}>"
        )

    def __reduce__(self) -> tuple[object, ...]:
        """Refuses to be pickled, since the connection belongs to this process."""
        raise TypeError("a chipd.Worker cannot leave its process; connect there")

    def __enter__(self) -> Self:
        """Returns the worker."""
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        """Closes the connection. After an exception, that cancels its futures."""
        self.close(cancel=kind is not None)

    def close(self, *, cancel: bool = False) -> None:
        """Waits for the connection's futures, or cancels them, and then closes it and its groups.

        Shared arrays stay, as ordinary memory. What other threads are doing with the connection
        fails.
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
        """Waits for the futures that are in flight now. It does not raise their failures.

        After `timeout` seconds it raises `TimeoutError`, and the runs go on.
        """
        if not self._collector.wait(self._collector.in_flight(), timeout):
            raise TimeoutError("the worker has runs in flight")

    # ---- Callables ----

    def _reading_signatures(self) -> contextlib.AbstractContextManager[object]:
        """Returns the lock that keeps `unregister` from freeing a signature that is being read.

        The child of a fork gets no lock, since a thread that is gone may hold it. The library
        refuses every call there anyway.
        """
        return self._signature_lock if os.getpid() == self._pid else contextlib.nullcontext()

    @show_keywords(KernelOptions)
    def kernel(self, source: Source, /, **options: Unpack[KernelOptions]) -> Function:
        """Makes a `Kernel` from a source, a binary or a path, and registers it."""
        return self.register(Kernel(source, **options))

    def register(self, callable: Callable | PathLike, *, timeout: float | None = None) -> Function:
        """Has the worker compile a callable, unless it has done so, and returns its `Function`.

        `callable` may also be the path of a callable's file. `timeout` is the compiler's deadline
        in seconds.
        """
        own = as_callable(callable)
        _native.register_callable(self._connection, own._handle, milliseconds("a timeout", timeout))
        with self._reading_signatures():
            signature = describe_signature(_native.signature_of(self._connection, own._handle))
        return Function(self, own, signature, Config())

    def unregister(self, callable: Callable | Function) -> None:
        """Lets the worker forget a callable. A later call of it registers it again."""
        own = callable.callable if isinstance(callable, Function) else callable
        with self._reading_signatures():
            _native.unregister_callable(self._connection, own._handle)

    def compile_for_device(self, callable: Callable) -> Callable:
        """Returns a like callable whose kernels are binaries for this device and its driver."""
        return Callable._wrap(_native.compile_for_device(self._connection, callable._handle))

    # ---- Memory ----

    def shared(self, shape: ShapeLike, dtype: DTypeLike = "f32") -> npt.NDArray[Any]:
        """Returns a NumPy array of zeros that the worker reaches without a copy.

        Its memory is freed when its last view goes.
        """
        sizes, own = shape_of(shape), _dtypes.dtype(dtype)
        if own._is_ambiguous:
            raise _dtypes.ambiguity(own, "NumPy would wrap what is assigned to this array")
        size = math.prod(sizes) * own.itemsize
        if min(sizes, default=0) < 0 or size >= 1 << 63:
            raise ArgumentError(f"{sizes} is no shape")
        memory = np.asarray(_SharedMemory(self, size))
        return np.ndarray(sizes, own.numpy, memory)

    def zeros(
        self, shape: ShapeLike, dtype: DTypeLike = "f32", *, durable: bool = False
    ) -> Resident:
        """Returns a new resident tensor of zeros.

        A `durable` one outlives a crash, because the worker keeps a copy in the host's memory.
        """
        sizes = shape_of(shape)
        flags = DURABLE if durable else 0
        like = Tensor(_dtypes.dtype(dtype), sizes, (0,) * len(sizes), _place=0, _flags=flags)
        return Resident(self, like)

    def upload(
        self,
        source: object,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
        durable: bool = False,
    ) -> Resident:
        """Copies any tensor into a new resident tensor, and returns that.

        Args:
            source: A tensor, an array, or numbers in lists.
            dtype: The resident tensor's type. An array is cast to it, and numbers must fit it.
            name: A name to publish it under, once the copy is complete.
            durable: Whether it outlives a crash, as for `zeros`.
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
        """Returns the tenant's resident tensor of that name."""
        return Resident(self, name)

    def remove(self, name: str) -> None:
        """Takes its name from a resident tensor. The tensor goes once nobody has it open."""
        _native.resident_remove(self._connection, name)

    def residents(self) -> list[ResidentInfo]:
        """Lists the tenant's resident tensors that have names."""
        return [describe_resident(each) for each in _native.resident_list(self._connection)]

    def submit_copy(self, destination: T, source: object) -> Future[T]:
        """Starts what `chipd.copy` does, and returns a `Future` of the destination.

        The copy takes its turn among the runs. At least one of the tensors must be resident on this
        worker, and neither on another.
        """
        target = tensor(destination)
        if isinstance(source, Tensor) and has_two_casts(target, source):
            raise ArgumentError(
                f"submit_copy casts once, so it cannot pass through {source.cast_to}"
            )
        pair = target, source_for(target, source)
        residents = [each._base_resident() for each in pair]
        if {each.worker for each in residents if each is not None} != {self}:
            raise ArgumentError("one tensor must be resident on this worker, and none on another")
        on_write = target._on_write or (lambda: None)

        def submit(future: Future[T]) -> None:
            _native.copy_submit(self._connection, *pair, future)
            on_write()

        # The future keeps this function, and through `kept` both tensors, until the copy has ended.
        def make_result(_: object, kept: object = pair) -> T:
            on_write()
            return destination

        return self._collector.start(submit, make_result)

    def clear_mark(self, marked: object) -> None:
        """Lets a resident tensor or a shared array be read again after a run has failed on it.

        It then holds whatever that run left there, or zeros if it was lost.
        """
        _native.clear_mark(self._connection, tensor(marked))

    # ---- Watching and operating ----

    def status(self) -> _status.Stats:
        """Asks the worker for its state and for the tenant's counters."""
        return _status.describe_stats(_native.worker_status(self._connection))

    def tenants(self) -> list[_status.Tenant]:
        """Lists the caller's own tenants. For an operator, it lists all."""
        return _status.describe_tenants(self._connection)

    def cancel(self, *, all_tenants: bool = False) -> None:
        """Cancels every run and copy that the tenant's connections have sent.

        With `all_tenants`, it cancels those of every tenant. Only an operator may do that.
        """
        _native.worker_cancel(self._connection, all_tenants)

    def reset(self) -> None:
        """Cancels the tenant's runs, replaces its executor and drops its resident tensors."""
        _native.worker_reset(self._connection)

    def release(self, drain: float | None = None) -> None:
        """Has the worker let go of its device. Only an operator may do this.

        Runs get `drain` seconds to end, or by default the worker's drain time. Resident tensors
        that are not durable are lost.
        """
        _native.worker_release(self._connection, milliseconds("a drain time", drain))

    def bind(self, device: str | None = None) -> None:
        """Has the worker open a device. Only an operator may do this.

        `device` is a selector. By default, the worker opens the device that it had.
        """
        _native.worker_bind(self._connection, device)
        self.info = _status.describe_worker(self._connection)


@show_keywords(ConnectOptions)
def connect(url: PathLike | None = None, **options: Unpack[ConnectOptions]) -> Worker:
    """Connects to a worker, and returns the `Worker`.

    `url` is the path of a socket, or tls+tcp://HOST:PORT. The default is $CHIPD_WORKER, or else the
    host's own worker. If that is not running, `connect` starts a private worker, which lasts as
    long as the connection.
    """
    return Worker(url, **options)
