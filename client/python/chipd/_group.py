"""One callable on several workers at once."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias, Unpack

from . import _native
from ._arguments import Args
from ._callables import Callable, Kernel, KernelOptions, PathLike, Source
from ._config import Config, Settings, milliseconds
from ._errors import ArgumentError, Error, within
from ._functions import Function
from ._futures import Collector, Future
from ._preparing import as_call
from ._text import safe_line
from ._worker import ConnectOptions, Worker, as_callable

Arguments: TypeAlias = Args | Mapping[str, object] | Sequence[object]


def _blame(member: int, where: object, error: Error) -> Error:
    error.member = member
    return within(f"member {member} ({safe_line(where)})", error)


class Group(Sequence[Worker]):
    """Of workers, or of their addresses, which it connects to and closes again."""

    def __init__(
        self, members: Iterable[Worker | PathLike], **options: Unpack[ConnectOptions]
    ) -> None:
        if isinstance(members, str):
            raise ArgumentError("a group takes a list of workers")
        self.workers: tuple[Worker, ...] = ()
        with contextlib.ExitStack() as own:
            for at, each in enumerate(members):
                try:
                    worker = each if isinstance(each, Worker) else Worker(each, **options)
                except Error as error:
                    raise _blame(at, each, error) from None
                self.workers += (worker if worker is each else own.enter_context(worker),)
            self._connection = _native.group_create(tuple(each._connection for each in self))
            self._own = own.pop_all()
        self._collector = Collector(self._connection)
        for worker in self:
            worker._groups.add(self)

    __hash__ = object.__hash__

    def __len__(self) -> int:
        return len(self.workers)

    def __getitem__(self, index: Any) -> Any:
        return self.workers[index]

    def __repr__(self) -> str:
        return safe_line(f"<chipd.Group of {', '.join(each.info.url for each in self.workers)}>")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: object, *details: object) -> None:
        self.close(cancel=raised is not None)

    def _end(self, cancel: bool) -> None:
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
        """Waits for its futures, or cancels them."""
        with self._own:
            self._end(cancel)

    def drain(self, timeout: float | None = None) -> None:
        """Waits for its futures, and raises the first failure since it was last drained."""
        if not self._collector.wait(self._collector.in_flight(), timeout):
            raise TimeoutError("the group has runs in flight")
        _native.group_drain(self._connection)

    def kernel(self, source: Source, /, **options: Unpack[KernelOptions]) -> GroupFunction:
        return self.register(Kernel(source, **options))

    def register(
        self, callable: Callable | PathLike, *, timeout: float | None = None
    ) -> GroupFunction:
        """On all members side by side."""
        own = as_callable(callable)
        _native.register_callable(self._connection, own._handle, milliseconds("a timeout", timeout))
        return GroupFunction(self, [worker.register(own) for worker in self.workers])


class GroupFunction:
    """It takes one set of arguments for each member: a dict, a list or `Args`.

    All are checked before any run is sent. Once a member fails, the others are cancelled, and the
    error's `member` says which it was.
    """

    def __init__(self, group: Group, functions: Sequence[Function]) -> None:
        self.group = group
        self.functions = tuple(functions)
        """The same on each member alone."""

    def __repr__(self) -> str:
        return f"<chipd.GroupFunction {self.functions[0].callable!r} on {len(self.group)} workers>"

    def configure(
        self, config: Config | None = None, /, **settings: Unpack[Settings]
    ) -> GroupFunction:
        changed = [each.configure(config, **settings) for each in self.functions]
        return GroupFunction(self.group, changed)

    def __call__(self, each: Iterable[Arguments], /) -> list[Any]:
        """Returns each member's outputs."""
        return self.submit(each).result()

    def submit(self, each: Iterable[Arguments], /) -> Future[list[Any]]:
        if isinstance(each, Mapping | Args) or len(each := list(each)) != len(self.group):
            raise ArgumentError(f"it takes a list of {len(self.group)} sets of arguments")
        calls, plan = [], self.functions[0]._plan
        for at, (function, arguments) in enumerate(zip(self.functions, each, strict=True)):
            try:
                call = as_call(arguments)
                if _native.check_arguments(plan, *call) is NotImplemented:
                    _native.check_arguments(plan, *(call := function._prepare(call)))
            except Error as error:
                raise _blame(at, function.worker.info.url, error) from error.__cause__
            calls.append(call)
        return self.group._collector.start(
            lambda future: _native.submit(self.group._connection, plan, tuple(calls), future), list
        )
