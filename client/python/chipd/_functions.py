"""A callable that is ready to be called on a worker."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any, Unpack

from . import _native
from ._callables import Callable
from ._config import Config, Settings, make_plan
from ._dtypes import DType
from ._futures import Future
from ._preparing import prepare
from ._signatures import INOUT, OUT, Parameter, Signature
from ._tensors import Shape
from ._text import check_options, safe_line

if TYPE_CHECKING:
    from ._worker import Worker


class Function(_native.Caller):
    """From `Worker.kernel` or `Worker.register`. Any number of threads may call it.

    Arguments go by name or in the parameters' order, or are one `Args`. A tensor without a tag goes
    as its parameter is declared, and otherwise as an input. A declared output may be left out.
    A call waits, and returns the tensor that is written, a tuple of several, or None.
    """

    def __init__(
        self, worker: Worker, callable: Callable, signature: Signature | None, config: Config
    ) -> None:
        self.worker = worker
        self.callable = callable
        self.signature = signature
        """All that runs are checked against, or None if nothing is."""
        self.config = config
        self._connection = worker._connection
        self._plan = make_plan(callable, signature, config)
        super().__init__(self._connection, self._plan)

    def __repr__(self) -> str:
        label = self.callable.entry or self.callable.name or "kernel"
        taken = "..." if self.signature is None else self.signature
        return safe_line(f"<chipd.Function {label}({taken}) on {self.worker.info.url}>")

    def configure(self, config: Config | None = None, /, **settings: Unpack[Settings]) -> Function:
        """The same with another config, or with some of its settings changed."""
        check_options("a run", settings, Settings.__optional_keys__)
        changed = dataclasses.replace(config or self.config, **settings)
        return Function(self.worker, self.callable, self.signature, changed)

    def submit(self, /, *positional: object, **named: object) -> Future[Any]:
        """A call that does not wait. Runs that touch the same memory take effect in order."""
        call = positional, named

        def submit(future: Future[Any]) -> None:
            if _native.submit(self._connection, self._plan, (call,), future) is NotImplemented:
                _native.submit(self._connection, self._plan, (self._prepare(call),), future)

        return self.worker._collector.start(submit, _only)

    @functools.cached_property
    def _written(self) -> dict[str, int]:
        """The tags of the parameters that are declared so."""
        tags = {"out": OUT, "inout": INOUT}
        return {
            each.name: tags[each.direction]
            for each in self.signature or ()
            if each.direction in tags
        }

    def _prepare(self, call: _native._Call) -> _native._Call:
        return prepare(call, self.signature, self._find_shape, self._takes)

    def _takes(self, parameter: Parameter, dtype: DType) -> bool:
        with self.worker._reading_signatures():
            return _native.parameter_takes(
                self._connection, self._plan, parameter.name, dtype._code, dtype._record
            )

    def _find_shape(self, known: dict[str, object], name: str) -> Shape | None:
        with self.worker._reading_signatures():
            return _native.shape_of(self._connection, self._plan, known, name)


def _only(outputs: list[Any]) -> Any:
    return outputs[0]
