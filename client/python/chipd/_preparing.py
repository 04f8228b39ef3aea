"""The slow path of a call: putting arguments into the forms that the compiled part takes."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from . import _dtypes, _literals, _native
from ._arguments import Args, Argument, Wish, local, out
from ._dtypes import DType
from ._errors import ArgumentError, Error, within
from ._outputs import Model, Takes, make_output
from ._signatures import IN, INOUT, OUT, Parameter, Signature
from ._tensors import READ_ONLY, Shape, Tensor, copy, of_literal, tensor
from ._text import hint

_MOST_LANES = 16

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


def _by_value(value: object, parameter: Parameter) -> Tensor:
    """Returns the tensor for a scalar, a vector or a struct. Its numbers must fit the parameter."""
    wanted = parameter.dtype
    if wanted is None:
        return tensor(value)
    if wanted.is_record:
        if not _literals.is_literal(value):
            return tensor(value)
        return of_literal(tuple(value) if isinstance(value, list) else value, wanted)
    if not _literals.is_literal(value):
        given = tensor(value)
        if given.size > _MOST_LANES:
            raise ArgumentError(f"got {given.size} elements for a parameter that is not a pointer")
        if given.cast_to or given._whole() is not None:
            return given
        array = given.numpy()
        value = _literals.vector_lanes(array) if given.dtype.is_record else array
        if value is None:
            taken = parameter.type_name or wanted
            raise ArgumentError(f"got the record {given.dtype}, and the kernel takes {taken}")
    # The library splits a complex number into two lanes. It also converts to integers exactly, and
    # knows when a binary leaves their sign open.
    with contextlib.suppress(ArgumentError):  # The error below names the parameter's type.
        natural = of_literal(value, None)
        if natural.dtype.is_complex or (wanted.name[0] in "iu" and not natural.dtype.is_record):
            return natural
    return of_literal(value, wanted)


def _for_pointer(value: object, parameter: Parameter | None, cast: DType | None) -> Tensor:
    """Returns the tensor for a pointer. A literal gets the type that the kernel is to see."""
    if _literals.is_literal(value):
        return of_literal(value, cast or (parameter.dtype if parameter else None))
    return tensor(value).astype(cast) if cast else tensor(value)


def _prepare(value: object, parameter: Parameter | None) -> object:
    """An output that has yet to be made stays as it is."""
    direction = parameter.direction if parameter else None
    if not isinstance(value, Argument):
        if direction == "local" and value is not None:
            if not hasattr(value, "__index__"):
                raise ArgumentError("it takes a number of bytes")
            return local(operator.index(value))
        if value is None:
            return None
        if parameter and direction == "scalar":
            return _by_value(value, parameter)
        if isinstance(value, int | float | complex):
            if parameter is None:
                return tensor(value)
            raise ArgumentError("got a number, and the parameter takes a tensor")
        if direction not in ("out", "inout"):
            return _for_pointer(value, parameter, None)
        value = Argument(OUT if direction == "out" else INOUT, value, 0, value)
    if value.kind not in (IN, OUT, INOUT):
        return value
    given, cast, _ = value.value if isinstance(value.value, Wish) else (value.value, None, None)
    if cast and cast._is_ambiguous and parameter and parameter.dtype is None:
        raise _dtypes.ambiguity(cast, "the parameter takes any type")
    if given is None and value.kind == OUT:
        return value
    made = _for_pointer(given, parameter, cast)
    if value.kind == INOUT and isinstance(given, list):
        # A list cannot be written, so the call returns an array.
        result = np.empty(made.shape, made.dtype.numpy)
        copy(result, made)
        made, value = tensor(result), value._replace(result=result)
    return value._replace(value=made)


def _wish_of(value: object) -> Wish | None:
    return value.value if isinstance(value, Argument) and isinstance(value.value, Wish) else None


def _first_input(values: Sequence[tuple[object, Parameter | None]]) -> Model | None:
    for value, parameter in values:
        is_tagged = isinstance(value, Argument) and value.kind != OUT
        inner = value.value if isinstance(value, Argument) and is_tagged else value
        if not isinstance(inner, Tensor):
            continue
        # Without a signature, an untagged number is a scalar.
        is_number = not is_tagged and not inner.shape and inner._flags & READ_ONLY
        if not (parameter.direction == "scalar" if parameter else is_number):
            return Model(inner.cast_to or inner.dtype, inner.shape, parameter)
    return None


def _check_names(call: _native._Call, parameters: Mapping[str, Parameter]) -> None:
    if len(call[0]) > len(parameters):
        raise ArgumentError(
            f"{len(call[0])} arguments are too many: the callable takes {len(parameters)}"
        )
    for name in call[1]:
        if name not in parameters:
            raise ArgumentError(f"there is no parameter {name!r}{hint(str(name), parameters)}")


def prepare(
    call: _native._Call, signature: Signature | None, find: ShapeFinder, takes: Takes
) -> _native._Call:
    if len(call[0]) == 1 and not call[1] and isinstance(call[0][0], Args):
        call = as_call(call[0][0])
    parameters = {each.name: each for each in signature or ()}
    if signature is not None:
        _check_names(call, parameters)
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
            array = make_output(parameter, wish.dtype, shape, like, takes)
        except Error as error:
            raise within(f"argument {key!r}", error) from None
        tagged = values[key]
        assert isinstance(tagged, Argument)
        values[key] = tagged._replace(value=tensor(array), result=array)
    named = {key: value for key, value in values.items() if isinstance(key, str)}
    positional = [value for key, value in values.items() if isinstance(key, int)]
    return tuple(positional), named
