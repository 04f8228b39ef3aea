"""Callables as Dask's tasks. This module needs `pip install 'chipd[dask]'`.

Register a `Plugin` with the cluster's client, and make tasks with a `Function`. Each task asks for
the resource that `RESOURCE` names, so it runs on a Dask worker that has a chipd.

A task never writes what it is given, so Dask may repeat it. Its outputs are new arrays. Outside a
cluster, all tasks share one connection from `chipd.connect()`.
"""

from __future__ import annotations

import dataclasses
import functools
import pickle
from collections.abc import Hashable, Sequence
from typing import Any, Unpack

import dask.array as da
import distributed
import numpy as np
from dask.base import annotate
from dask.delayed import Delayed, delayed

from . import _functions
from ._arguments import Argument, TensorRequest, request_of
from ._callables import Callable, PathLike
from ._config import Config, Settings
from ._dask_plugin import RESOURCE, Plugin, call, worker
from ._dtypes import DType, dtype
from ._errors import ArgumentError
from ._help import show_keywords
from ._outputs import Model, choose_type
from ._shapes import Shape, shape_of
from ._signatures import IN, INOUT, OUT
from ._tensors import tensor
from ._text import check_options
from ._worker import as_callable

__all__ = ["RESOURCE", "Function", "Plugin", "worker"]

# A larger callable is a task of its own, so that it travels once to each worker.
_MAX_INLINE_BYTES = 64 << 10


def _private_copy(value: object) -> object:
    """Returns a copy that a task may write."""
    return value.copy() if type(value) is np.ndarray else tensor(value).numpy()


@dataclasses.dataclass(frozen=True)
class _Slot:
    """An argument without its value. The values are kept apart, since Dask must see them."""

    name: str
    kind: int | None
    flags: int = 0
    dtype: DType | None = None
    shape: Shape | None = None
    axes: tuple[tuple[int, int], ...] | None = None
    """Of an output block: for each axis, the value and the axis of it that has the same size."""
    model: str | None = None
    """Of an output block with no dtype of its own: the argument whose type it has been given."""

    def _check_model(self, function: _functions.Function) -> None:
        """Refuses an output block whose type is not the one that the kernel writes.

        Dask needs the result's type before any worker has seen the kernel, so that type was
        assumed.
        """
        parameters = {each.name: each for each in function.signature or ()}
        if self.model is None or self.dtype is None:
            return
        model = Model(self.dtype, (), parameters.get(self.model))
        wanted = choose_type(parameters.get(self.name), model, function._takes)
        if wanted != self.dtype:
            raise ArgumentError(
                f"argument {self.name!r}: the kernel writes {wanted}, and {self.model!r} is "
                f"{self.dtype}; give chipd.out the result's dtype"
            )

    def fill(self, value: Any, values: Sequence[Any], function: _functions.Function) -> object:
        """Returns the argument for one call. `values` are those of all the task's slots."""
        kind = self.kind or function._written.get(self.name)
        if kind is None:
            return value
        if kind == INOUT:
            # The call itself makes a new array from a list, in the parameter's type.
            value = value if isinstance(value, list) else _private_copy(value)
        elif kind == OUT and value is not None:
            raise ArgumentError(f"argument '{self.name}': a task makes its own outputs")
        if kind not in (IN, OUT, INOUT):
            return Argument(kind, value)
        if self.axes is not None and self.dtype and kind == OUT:
            self._check_model(function)
            value = np.empty([values[at].shape[axis] for at, axis in self.axes], self.dtype.numpy)
        elif self.dtype or kind == OUT:
            return Argument(kind, TensorRequest(value, self.dtype, self.shape), self.flags, value)
        return Argument(kind, value, self.flags, value)


def _split(arguments: dict[str, object]) -> tuple[list[_Slot], list[Any]]:
    """Returns the slots and the values of a call's arguments."""
    slots, values = [], []
    for name, given in arguments.items():
        if not isinstance(given, Argument):
            slot, value = _Slot(name, None), given
        else:
            request = request_of(given.value)
            slot = _Slot(name, given.kind, given.flags, request.dtype, request.shape)
            value = request.tensor
        if slot.kind == OUT and value is not None:
            raise ArgumentError(f"argument '{name}': a task makes its own outputs; use chipd.out()")
        slots.append(slot)
        values.append(value)
    return slots, values


def _locate_axes(
    slots: Sequence[_Slot], values: Sequence[Any], axes: Sequence[Sequence[Hashable] | None]
) -> dict[Hashable, tuple[int, int]]:
    """Returns, for each axis's name, the index of a value and the axis of it that has its size."""
    places: dict[Hashable, tuple[int, int]] = {}
    sizes: dict[Hashable, object] = {}
    for at, (slot, value, own) in enumerate(zip(slots, values, axes, strict=True)):
        if isinstance(value, da.Array) and (own is None or len(own) != value.ndim):
            raise ArgumentError(f"argument '{slot.name}': it needs {value.ndim} axes' names")
        for axis, name in enumerate(own or ()):
            # An axis of 1 may be broadcast, so a later array's size counts instead.
            if sizes.get(name, 1) == 1:
                places[name], sizes[name] = (at, axis), value.shape[axis]
    return places


def _align_blocks(
    wanted: Sequence[Hashable], values: list[Any], axes: Sequence[Sequence[Hashable] | None]
) -> list[tuple[object, object]]:
    """Returns each value with its axes, after cutting the arrays into blocks that match."""
    parts: list[object] = []
    for value, own in zip(values, axes, strict=True):
        if own is not None:
            joined = {axis: -1 for axis, name in enumerate(own) if name not in wanted}
            parts += [value.rechunk(joined), tuple(own)]
    matching = iter(da.unify_chunks(*parts, warn=False)[1])
    pairs = zip(values, axes, strict=True)
    return [(value, None) if own is None else (next(matching), tuple(own)) for value, own in pairs]


class _Task:
    """The function that Dask calls.

    Its arguments are the slots' values. If it does not hold the callable, that comes before them.
    """

    def __init__(
        self, name: str, callable: Callable | None, config: Config, slots: Sequence[_Slot]
    ) -> None:
        self.__name__ = name
        self.callable, self.config, self.slots = callable, config, slots

    @functools.cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps((self.__name__, self.callable, self.config, self.slots))

    def __reduce__(self) -> tuple[object, ...]:
        # Dask pickles it for every block, and most of that work can be saved.
        return _restore, (self._pickled,)

    def __dask_tokenize__(self) -> str:
        return repr((self.callable and self.callable.hash, self.config, self.slots))

    def __call__(self, *given: Any) -> Any:
        if self.callable is None:
            callable, *values = given
        else:
            callable, values = self.callable, list(given)

        def work(function: _functions.Function) -> Any:
            pairs = zip(self.slots, values, strict=True)
            return function(**{slot.name: slot.fill(v, values, function) for slot, v in pairs})

        return call(callable, self.config, work)


@functools.lru_cache(maxsize=256)
def _restore(pickled: bytes) -> _Task:
    """Unpickles a task, once for all the blocks that use it."""
    task = _Task(*pickle.loads(pickled))
    task._pickled = pickled
    return task


class Function:
    """A callable with the settings of its runs, from which Dask's tasks are made.

    The methods take the kernel's arguments by name. An argument may be one of Dask's futures,
    delayed values or arrays, also inside a tag.

    Attributes:
        callable: The kernel or the composite.
        config: The settings of its runs.
    """

    @show_keywords(Settings, defaults=Config())
    def __init__(self, callable: Callable | PathLike, **settings: Unpack[Settings]) -> None:
        """Takes a callable, or the path of a callable's file."""
        self.callable = as_callable(callable)
        check_options("a run", settings, Settings.__optional_keys__)
        config = Config(**settings)
        sizes: dict[str, Any] = {
            name: shape_of(given)
            for name in ("grid", "block", "offset")
            if (given := getattr(config, name)) is not None
        }
        self.config = dataclasses.replace(config, **sizes)
        stem = self.callable.entry if self.callable.format != "shared_object" else ""
        stem = stem or self.callable.name.partition(".")[0]
        self._name = f"chipd_{stem}" if stem.isidentifier() else "chipd"

    def __repr__(self) -> str:
        return f"<chipd.dask.Function of {self.callable!r}>"

    @functools.cached_property
    def _callable_tasks(self) -> list[Delayed]:
        """The task that gives the callable, in a list. It is empty for a small callable."""
        if len(bytes(self.callable)) <= _MAX_INLINE_BYTES:
            return []
        return [delayed(self.callable, name=f"callable-{self.callable.hash}", traverse=False)]

    def _task(self, slots: Sequence[_Slot]) -> _Task:
        return _Task(
            self._name, None if self._callable_tasks else self.callable, self.config, tuple(slots)
        )

    def submit(self, client: distributed.Client, /, **arguments: object) -> distributed.Future[Any]:
        """Submits one task to the client. Its result is what calling a `chipd.Function` returns."""
        slots, values = _split(arguments)
        made: distributed.Future[Any] = client.submit(
            self._task(slots),
            *map(client.compute, self._callable_tasks),
            *values,
            resources={RESOURCE: 1},
        )
        return made

    def delayed(self, /, **arguments: object) -> Delayed:
        """Returns the task that `submit` would make as a delayed value, to compute later."""
        slots, values = _split(arguments)
        task, callable_tasks = self._task(slots), self._callable_tasks
        with annotate(resources={RESOURCE: 1}):
            made: Delayed = delayed(task, pure=True)(*callable_tasks, *values)
        return made

    def map_blocks(self, /, **arguments: object) -> da.Array:
        """Returns a Dask array that is computed by one run for each block of the given Dask arrays.

        The arrays' last axes are lined up. Exactly one argument must be `chipd.out()` or
        `chipd.inout`. An output without a dtype gets that of the first array.
        """
        slots, values = _split(arguments)
        rank = max((value.ndim for value in values if isinstance(value, da.Array)), default=0)
        axes = [range(rank - v.ndim, rank) if isinstance(v, da.Array) else None for v in values]
        return self._blockwise(range(rank), slots, values, axes)

    def blockwise(self, axes: Sequence[Hashable], /, **arguments: object) -> da.Array:
        """Is like `map_blocks`, but each Dask array comes in a pair with the names of its axes.

        `axes` names the axes of the result. Along an axis that the result lacks, a run gets all
        blocks joined. So a matrix product is:

            product.blockwise("ij", a=(a, "ik"), b=(b, "kj"), c=chipd.out())
        """
        slots, given = _split(arguments)
        values, own_axes = [], []
        for each in given:
            has_axes = isinstance(each, tuple) and each and isinstance(each[0], da.Array)
            values.append(each[0] if has_axes else each)
            own_axes.append(each[1] if has_axes else None)
        return self._blockwise(axes, slots, values, own_axes)

    def _blockwise(
        self,
        wanted: Sequence[Hashable],
        slots: list[_Slot],
        values: list[Any],
        axes: Sequence[Sequence[Hashable] | None],
    ) -> da.Array:
        """Returns the result of `blockwise`. `axes` has the names of each value's axes, or None."""
        places = _locate_axes(slots, values, axes)
        first = next((at for at, value in enumerate(values) if isinstance(value, da.Array)), None)
        if first is None or any(name not in places for name in wanted):
            raise ArgumentError("each axis of the result must be one of a Dask array's")
        written = [at for at, slot in enumerate(slots) if slot.kind in (OUT, INOUT)]
        if len(written) != 1:
            raise ArgumentError(
                f"one argument must be chipd.out or chipd.inout, not {len(written)}"
            )
        slot, value = slots[written[0]], values[written[0]]
        if slot.shape or (slot.kind == INOUT and tuple(axes[written[0]] or ()) != tuple(wanted)):
            raise ArgumentError(f"argument '{slot.name}': it must have the axes of the result")
        if slot.kind == OUT:
            sources = tuple(places[name] for name in wanted)
            if slot.dtype is None:
                seen = slots[first].dtype or dtype(values[first].dtype)
                slot = dataclasses.replace(slot, dtype=seen, model=slots[first].name)
            slot = slots[written[0]] = dataclasses.replace(slot, axes=sources)
        result = slot.dtype.numpy if slot.dtype and slot.kind == OUT else value.dtype
        pairs: list[tuple[object, object]] = [(each, None) for each in self._callable_tasks]
        pairs += _align_blocks(wanted, values, axes)
        with annotate(resources={RESOURCE: 1}):
            made: da.Array = da.blockwise(
                self._task(slots),
                tuple(wanted),
                *(part for pair in pairs for part in pair),
                align_arrays=False,
                concatenate=bool(places.keys() - set(wanted)) or None,
                meta=np.empty((0,) * len(wanted), result),
            )
        return made
