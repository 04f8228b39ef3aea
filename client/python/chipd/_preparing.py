"""The slow path of a call: putting arguments into the forms that the compiled part takes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._arguments import Args, Argument, Wish, local, out
from ._dtypes import DType
from ._errors import ArgumentError, Error, within
from ._signatures import IN, INOUT, OUT, Parameter, Signature
from ._tensors import READ_ONLY, Shape, Tensor, copy, tensor

ShapeFinder = Callable[[dict[str, object], str], Shape | None]


def as_call(arguments: Args | Mapping[str, object] | Sequence[object]) -> _native._Call:
    if isinstance(arguments, Args):
        return tuple(arguments.positional), dict(arguments.named)
    if isinstance(arguments, Mapping):
        return (), dict(arguments)
    if isinstance(arguments, list | tuple) and not isinstance(arguments, Argument):
        return tuple(arguments), {}
    raise ArgumentError(
        f"arguments are a dict, a list or chipd.Args, not {type(arguments).__name__}"
    )


def _as_tuple(value: object, dtype: DType) -> object:
    """A struct from a dict, as NumPy takes one."""
    if not isinstance(value, Mapping):
        return tuple(value) if isinstance(value, list) and dtype.fields else value
    if value.keys() != {field.name for field in dtype.fields}:
        raise ArgumentError(f"it has {', '.join(map(str, value))}, and the kernel takes {dtype}")
    return tuple(_as_tuple(value[field.name], field.dtype) for field in dtype.fields)


def _of_literal(value: Any, parameter: Parameter | None) -> Tensor:
    """Numbers get the parameter's type, and are refused if they do not fit it."""
    dtype = parameter.dtype if parameter else None
    if not parameter or not dtype or (parameter.direction == "scalar" and not dtype.fields):
        return tensor(value)
    given = _as_tuple(value, dtype) if parameter.direction == "scalar" else value
    try:
        with np.errstate(over="raise", invalid="raise"):
            array = np.array(given, dtype.numpy)
        # NumPy truncates floats, and wraps its own integers.
        fits = array.dtype.kind not in "iub" or array.tolist() == np.array(given, object).tolist()
        if dtype.fields:
            fits = _fields_fit(array.tolist(), given)
    except (TypeError, ValueError, ArithmeticError) as error:
        raise ArgumentError(f"it is not made of {dtype}: {error}") from error
    if not fits:
        raise ArgumentError(f"not all its numbers fit {dtype}")
    return tensor(array)._view(_flags=READ_ONLY)


def _fields_fit(kept: Any, given: Any) -> bool:
    if isinstance(kept, np.ndarray):
        kept = kept.tolist()
    if isinstance(kept, list | tuple):
        givens = given if isinstance(given, list | tuple | np.ndarray) else [given] * len(kept)
        return all(map(_fields_fit, kept, givens))
    return not isinstance(kept, int) or bool(kept == given)


def _as_tensor(value: object, parameter: Parameter | None) -> Tensor:
    is_literal = isinstance(value, list | tuple | Mapping)
    return _of_literal(value, parameter) if is_literal else tensor(value)


def _prepare(value: object, parameter: Parameter | None) -> object:
    """An output that has yet to be made stays as it is."""
    direction = parameter.direction if parameter else None
    if not isinstance(value, Argument):
        if direction == "local" and value is not None:
            if not hasattr(value, "__index__"):
                raise ArgumentError("it takes a number of bytes")
            return local(operator.index(value))
        if value is None or isinstance(value, int | float | complex):
            return value
        if direction not in ("out", "inout"):
            return _as_tensor(value, parameter)
        value = Argument(OUT if direction == "out" else INOUT, value, 0, value)
    if value.kind not in (IN, OUT, INOUT):
        return value
    given, cast, _ = value.value if isinstance(value.value, Wish) else (value.value, None, None)
    if given is None and value.kind == OUT:
        return value
    made = _as_tensor(given, parameter)
    if value.kind == INOUT and isinstance(given, list):
        # A list cannot be written, so the call returns an array.
        result = np.empty(made.shape, made.dtype.numpy)
        copy(result, made)
        made, value = tensor(result), value._replace(result=result)
    return value._replace(value=made.astype(cast) if cast else made)


def _wish_of(value: object) -> Wish | None:
    return value.value if isinstance(value, Argument) and isinstance(value.value, Wish) else None


def _first_input(values: Sequence[tuple[object, Parameter | None]]) -> Tensor | None:
    for value, parameter in values:
        is_tagged = isinstance(value, Argument) and value.kind != OUT
        inner = value.value if isinstance(value, Argument) and is_tagged else value
        if isinstance(inner, Tensor) and not (parameter and parameter.direction == "scalar"):
            return inner
    return None


def _make(wish: Wish, parameter: Parameter | None, shape: Shape | None, like: Tensor | None) -> Any:
    dtype = wish.dtype or (parameter.dtype if parameter else None)
    if like is not None:
        dtype = dtype or like.cast_to or like.dtype
        shape = like.shape if shape is None else shape
    if dtype is None or shape is None:
        raise ArgumentError("nothing says what it is like; give chipd.out a dtype and a shape")
    if min(shape, default=0) < 0:
        raise ArgumentError(f"{shape} is no shape")
    return np.zeros(shape, dtype.numpy) if dtype.fields else np.empty(shape, dtype.numpy)


def prepare(call: _native._Call, signature: Signature | None, find: ShapeFinder) -> _native._Call:
    if len(call[0]) == 1 and not call[1] and isinstance(call[0][0], Args):
        call = as_call(call[0][0])
    parameters = {each.name: each for each in signature or ()}
    # A name for all that have one, and in the parameters' order. The others keep their positions.
    given: dict[str | int, object] = dict(zip(parameters, call[0], strict=False))
    if twice := given.keys() & call[1].keys():
        raise ArgumentError(f"argument {twice.pop()!r} is given by position and by name")
    given |= dict(list(enumerate(call[0]))[len(parameters) :])
    given.update(call[1].items())
    values: dict[str | int, object] = {
        name: given.get(name, out())
        for name, each in parameters.items()
        if name in given or each.direction == "out"
    }
    values |= given
    key: str | int = 0
    try:
        for key, value in values.items():
            values[key] = _prepare(value, parameters.get(str(key)))
        like = _first_input([(value, parameters.get(str(key))) for key, value in values.items()])
    except Error as error:
        raise within(f"argument {key!r}", error) from error.__cause__
    # Those with a shape of their own first, since that may settle the others'.
    wishes = {key: wish for key, value in values.items() if (wish := _wish_of(value))}
    for key, wish in sorted(wishes.items(), key=lambda pair: pair[1].shape is None):
        shape, parameter = wish.shape, parameters.get(str(key))
        if shape is None and parameter and parameter.shape is not None:
            known = {k: v for k, v in values.items() if isinstance(k, str) and not _wish_of(v)}
            shape = find(known, parameter.name)
        try:
            array = _make(wish, parameter, shape, like)
        except Error as error:
            raise within(f"argument {key!r}", error) from None
        tagged = values[key]
        assert isinstance(tagged, Argument)
        values[key] = tagged._replace(value=tensor(array), result=array)
    named = {key: value for key, value in values.items() if isinstance(key, str)}
    positional = [value for key, value in values.items() if isinstance(key, int)]
    if positional and signature is not None:
        raise ArgumentError(f"{len(call[0])} arguments are too many for ({signature})")
    return tuple(positional), named
