"""Running one callable on several workers at once."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias, Unpack

from . import _native
from ._arguments import Args
from ._callables import Callable, Kernel, KernelOptions, PathLike, Source
from ._config import Config, Settings, milliseconds
from ._errors import ArgumentError, Error, add_context
from ._functions import Function
from ._futures import Collector, Future
from ._help import UNCHANGED, show_keywords
from ._preparing import as_call
from ._text import safe_line
from ._worker import ConnectOptions, Worker, as_callable

Arguments: TypeAlias = Args | Mapping[str, object] | Sequence[object]


def _name_member(member: int, where: object, error: Error) -> Error:
    """Makes the error say which member it came from, and returns it."""
    error.member = member
    return add_context(f"member {member} ({safe_line(where)})", error)


class Group(Sequence[Worker]):
    """Several workers that run one callable side by side. It is a sequence of its workers.

    Use it in a `with` statement, or call `close`.

    Attributes:
        workers: The members, in order.
    """

    @show_keywords(ConnectOptions)
    def __init__(
        self, members: Iterable[Worker | PathLike], **options: Unpack[ConnectOptions]
    ) -> None:
        """Makes a group of workers, or of workers' addresses.

        The group connects to each address with the keywords below, and closes those connections
        when it is closed. A `Worker` that it is given stays open.
        """
        if isinstance(members, str):
            raise ArgumentError("a group takes a list of workers")
        self.workers: tuple[Worker, ...] = ()
        with contextlib.ExitStack() as own:
            for at, each in enumerate(members):
                try:
                    worker = each if isinstance(each, Worker) else Worker(each, **options)
                except Error as error:
                    raise _name_member(at, each, error) from None
                if worker is not each:
                    own.enter_context(worker)
                self.workers += (worker,)
            self._connection = _native.group_create(tuple(each._connection for each in self))
            self._own = own.pop_all()
        self._collector = Collector(self._connection)
        for worker in self:
            worker._groups.add(self)

    __hash__ = object.__hash__

    def __len__(self) -> int:
        """Returns the number of members."""
        return len(self.workers)

    def __getitem__(self, index: Any) -> Any:
        """Returns the member at an index, or a tuple of members for a slice."""
        return self.workers[index]

    def __repr__(self) -> str:
        return safe_line(f"<chipd.Group of {', '.join(each.info.url for each in self.workers)}>")

    def __enter__(self) -> Self:
        """Returns the group."""
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        """Closes the group. After an exception, that cancels its futures."""
        self.close(cancel=kind is not None)

    def _end(self, cancel: bool) -> None:
        """Ends the group's futures and its handle, and leaves its workers open."""
        try:
            if not cancel:
                self._collector.wait(self._collector.in_flight())
        finally:
            _native.disconnect(self._connection)
            futures = self._collector.in_flight()
            for future in futures:
                future.stop()
            self._collector.wait(futures)

    def close(self, *, cancel: bool = False) -> None:
        """Waits for its futures, or cancels them, and closes the connections that it made."""
        with self._own:
            self._end(cancel)

    def drain(self, timeout: float | None = None) -> None:
        """Waits for the group's futures, and raises the first failure since the last `drain`.

        After `timeout` seconds it raises `TimeoutError`, and the runs go on.
        """
        if not self._collector.wait(self._collector.in_flight(), timeout):
            raise TimeoutError("the group has runs in flight")
        _native.group_drain(self._connection)

    @show_keywords(KernelOptions)
    def kernel(self, source: Source, /, **options: Unpack[KernelOptions]) -> GroupFunction:
        """Makes a `Kernel` from a source, a binary or a path, and registers it on all members."""
        return self.register(Kernel(source, **options))

    def register(
        self, callable: Callable | PathLike, *, timeout: float | None = None
    ) -> GroupFunction:
        """Does `Worker.register` on all members side by side."""
        own = as_callable(callable)
        _native.register_callable(self._connection, own._handle, milliseconds("a timeout", timeout))
        return GroupFunction(self, [worker.register(own) for worker in self.workers])


class GroupFunction:
    """A callable that is ready to be called on all members of a group.

    `Group.kernel` and `Group.register` return one. A call takes a list with one set of arguments
    for each member. A set is a dict, a list or `Args`.

    All sets are checked before any run is sent. Once a member fails, the others are cancelled, and
    the error's `member` says which one failed.

    Attributes:
        group: The group that it runs on.
        functions: A `Function` for each member alone.
    """

    def __init__(self, group: Group, functions: Sequence[Function]) -> None:
        """Is for chipd's own use. Call `Group.kernel` or `Group.register`."""
        self.group = group
        self.functions = tuple(functions)

    def __repr__(self) -> str:
        return f"<chipd.GroupFunction {self.functions[0].callable!r} on {len(self.group)} workers>"

    @show_keywords(Settings, defaults=UNCHANGED)
    def configure(
        self, config: Config | None = None, /, **settings: Unpack[Settings]
    ) -> GroupFunction:
        """Returns a function like this one with other settings, as `Function.configure` does."""
        changed = [each.configure(config, **settings) for each in self.functions]
        return GroupFunction(self.group, changed)

    def __call__(self, each: Iterable[Arguments], /) -> list[Any]:
        """Runs it on every member and waits. Returns a list of each member's outputs."""
        return self.submit(each).result()

    def submit(self, each: Iterable[Arguments], /) -> Future[list[Any]]:
        """Starts a run on every member, and returns one `Future` for them all without waiting."""
        sets = [] if isinstance(each, Mapping | Args) else list(each)
        if len(sets) != len(self.group):
            raise ArgumentError(f"it takes a list of {len(self.group)} sets of arguments")
        calls, plan = [], self.functions[0]._plan
        for at, (function, arguments) in enumerate(zip(self.functions, sets, strict=True)):
            try:
                call = as_call(arguments)
                if _native.check_arguments(plan, *call) is NotImplemented:
                    call = function._prepare(call)
                    _native.check_arguments(plan, *call)
            except Error as error:
                raise _name_member(at, function.worker.info.url, error) from error.__cause__
            calls.append(call)
        return self.group._collector.start(
            lambda future: _native.submit(self.group._connection, plan, tuple(calls), future), list
        )
