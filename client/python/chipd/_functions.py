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
from ._help import UNCHANGED, show_keywords
from ._preparing import prepare
from ._shapes import Shape
from ._signatures import INOUT, OUT, Parameter, Signature
from ._text import check_options, safe_line

if TYPE_CHECKING:
    from ._worker import Worker


class Function(_native.Caller):
    """A callable that is ready to be called on a worker.

    `Worker.kernel` and `Worker.register` return one. Any number of threads may call it.

    Call it with the kernel's arguments, by name or in the parameters' order, or with one `Args`. A
    tensor without a tag goes as its parameter is declared, and otherwise as an input. An output
    that the signature declares may be left out, and the call then makes it.

    A call waits for the run. It returns the tensor that is written, a tuple if there are several,
    or None. What the kernel prints goes to `sys.stdout`. Ctrl-C cancels the run.

    Attributes:
        worker: The worker that it runs on.
        callable: The kernel or the composite.
        signature: The parameters that arguments are checked against, or None if they are not
            checked.
        config: The settings of its runs.
    """

    def __init__(
        self, worker: Worker, callable: Callable, signature: Signature | None, config: Config
    ) -> None:
        """Is for chipd's own use. Call `Worker.kernel` or `Worker.register`."""
        self.worker = worker
        self.callable = callable
        self.signature = signature
        self.config = config
        self._connection = worker._connection
        self._plan = make_plan(callable, signature, config)
        super().__init__(self._connection, self._plan)

    def __repr__(self) -> str:
        label = self.callable.entry or self.callable.name or "kernel"
        taken = "..." if self.signature is None else self.signature
        return safe_line(f"<chipd.Function {label}({taken}) on {self.worker.info.url}>")

    @show_keywords(Settings, defaults=UNCHANGED)
    def configure(self, config: Config | None = None, /, **settings: Unpack[Settings]) -> Function:
        """Returns a function like this one whose runs have other settings.

        The settings start from `config`, or else from this function's. Each keyword that is given
        replaces one of them.
        """
        check_options("a run", settings, Settings.__optional_keys__)
        changed = dataclasses.replace(config or self.config, **settings)
        return Function(self.worker, self.callable, self.signature, changed)

    def submit(self, /, *positional: object, **named: object) -> Future[Any]:
        """Starts a run, and returns its `Future` without waiting. It takes what a call takes.

        Runs that touch the same memory take effect in the order in which they were submitted.
        """
        call = positional, named

        def submit(future: Future[Any]) -> None:
            if _native.submit(self._connection, self._plan, (call,), future) is NotImplemented:
                _native.submit(self._connection, self._plan, (self._prepare(call),), future)

        return self.worker._collector.start(submit, _only)

    @functools.cached_property
    def _written(self) -> dict[str, int]:
        """The tag for each parameter that is declared `out` or `inout`, by its name."""
        tags = {"out": OUT, "inout": INOUT}
        return {
            each.name: tags[each.direction]
            for each in self.signature or ()
            if each.direction in tags
        }

    def _prepare(self, call: _native._Call) -> _native._Call:
        """Puts unusual arguments into usual forms. The compiled part calls this too."""
        return prepare(call, self.signature, self._find_shape, self._takes)

    def _takes(self, parameter: Parameter, dtype: DType) -> bool:
        """Says whether the parameter takes a tensor of this type without a cast."""
        with self.worker._reading_signatures():
            return _native.parameter_takes(
                self._connection, self._plan, parameter.name, dtype._code, dtype._record
            )

    def _find_shape(self, known: dict[str, object], name: str) -> Shape | None:
        """Returns the shape that a parameter must have beside the known arguments, or None."""
        with self.worker._reading_signatures():
            return _native.shape_of(self._connection, self._plan, known, name)


def _only(outputs: list[Any]) -> Any:
    """Returns the outputs of a future's only run."""
    return outputs[0]
