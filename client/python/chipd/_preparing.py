"""The slow path of a call: putting arguments into the forms that the compiled part takes."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from . import _dtypes, _literals, _native
from ._arguments import Args, Argument, TensorRequest, local, out, request_of
from ._dtypes import DType
from ._errors import ArgumentError, Error, add_context
from ._outputs import Model, Takes, make_output
from ._shapes import Shape
from ._signatures import IN, INOUT, OUT, Parameter, Signature
from ._tensors import READ_ONLY, Tensor, copy, of_literal, tensor
from ._text import hint

_MOST_LANES = 16

ShapeFinder: TypeAlias = Callable[[dict[str, object], str], Shape | None]
"""Gives the shape that a parameter must have beside these arguments, or None if it is open."""
_Values: TypeAlias = dict[str | int, object]
"""A call's arguments, by their names. One that has no name goes by its position."""


def as_call(arguments: Args | Mapping[str, object] | Sequence[object]) -> _native._Call:
    """Returns a set of arguments as a tuple of positional ones and a dict of named ones."""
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
        if given.cast_to or given._base_resident() is not None:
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


def _holds_only_arrays(value: object) -> bool:
    """Says whether a literal is a list of NumPy's arrays or scalars, which have their own type."""
    return isinstance(value, list | tuple) and all(
        isinstance(each, np.ndarray | np.generic) for each in value
    )


def _for_pointer(value: object, parameter: Parameter | None, cast: DType | None) -> Tensor:
    """Returns the tensor for a pointer. A literal gets the type that the kernel is to see."""
    if not _literals.is_literal(value):
        return tensor(value).astype(cast) if cast else tensor(value)
    dtype = cast or (parameter.dtype if parameter else None)
    made = of_literal(value, dtype)
    pointer = parameter.type_name if parameter and parameter.kind == "plain" else None
    if dtype is None and pointer and not _holds_only_arrays(value):
        raise ArgumentError(
            f"its type, {pointer}, does not say what type a list is to get; "
            "give an array, or chipd.in_(values, dtype)"
        )
    return made


def _prepare_argument(value: object, parameter: Parameter | None) -> object:
    """Returns one argument in a form that the compiled part takes."""
    if isinstance(value, Argument):
        return _prepare_tagged(value, parameter)
    if value is None:
        return None
    direction = parameter.direction if parameter else None
    if direction == "local":
        if not hasattr(value, "__index__"):
            raise ArgumentError("it takes a number of bytes")
        return local(operator.index(value))
    if parameter and direction == "scalar":
        return _by_value(value, parameter)
    if isinstance(value, int | float | complex):
        if parameter is None:
            return tensor(value)
        raise ArgumentError("got a number, and the parameter takes a tensor")
    if direction in ("out", "inout"):
        kind = OUT if direction == "out" else INOUT
        return _prepare_tagged(Argument(kind, value, result=value), parameter)
    return _for_pointer(value, parameter, None)


def _prepare_tagged(value: Argument, parameter: Parameter | None) -> Argument:
    """Returns a tag whose value is a `Tensor`. An output that has yet to be made stays as it is."""
    if value.kind not in (IN, OUT, INOUT):
        return value
    given, cast, _ = request_of(value.value)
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


def _pending_request(value: object) -> TensorRequest | None:
    """Returns the request of an output that has yet to be made, or None for any other argument."""
    return (
        value.value
        if isinstance(value, Argument) and isinstance(value.value, TensorRequest)
        else None
    )


def _first_input(values: Sequence[tuple[object, Parameter | None]]) -> Model | None:
    """Returns the first tensor that the kernel reads through a pointer, or None."""
    for value, parameter in values:
        is_tagged = isinstance(value, Argument) and value.kind != OUT
        inner = value.value if isinstance(value, Argument) and is_tagged else value
        if not isinstance(inner, Tensor):
            continue
        # Without a signature, an untagged number is a scalar.
        is_number = not is_tagged and not inner.shape and inner._flags & READ_ONLY
        is_scalar = parameter.direction == "scalar" if parameter else is_number
        if not is_scalar:
            return Model(inner.cast_to or inner.dtype, inner.shape, parameter)
    return None


def _check_names(call: _native._Call, parameters: Mapping[str, Parameter]) -> None:
    """Refuses a call that has too many arguments, or a name that no parameter has."""
    positional, named = call
    if len(positional) > len(parameters):
        raise ArgumentError(
            f"{len(positional)} arguments are too many: the callable takes {len(parameters)}"
        )
    for name in named:
        if name not in parameters:
            raise ArgumentError(f"there is no parameter {name!r}{hint(str(name), parameters)}")


def _match_parameters(call: _native._Call, parameters: Mapping[str, Parameter]) -> _Values:
    """Returns the arguments in the parameters' order, and adds the missing declared outputs."""
    positional, named = call
    given: _Values = dict(zip(parameters, positional, strict=False))
    if twice := given.keys() & named.keys():
        raise ArgumentError(f"argument {twice.pop()!r} is given by position and by name")
    for position in range(len(parameters), len(positional)):
        given[position] = positional[position]
    given.update(named.items())
    ordered: _Values = {
        name: given.get(name, out())
        for name, each in parameters.items()
        if name in given or each.direction == "out"
    }
    return ordered | given


def _make_outputs(
    values: _Values, parameters: Mapping[str, Parameter], find: ShapeFinder, takes: Takes
) -> None:
    """Puts a new array into each `chipd.out` that has no tensor."""
    model = _first_input([(value, parameters.get(str(key))) for key, value in values.items()])
    requests = {
        key: request for key, value in values.items() if (request := _pending_request(value))
    }
    # Those with a shape of their own come first, since that may settle the others' shapes.
    for key, request in sorted(requests.items(), key=lambda pair: pair[1].shape is None):
        shape, parameter = request.shape, parameters.get(str(key))
        if shape is None and parameter and parameter.shape is not None:
            known = {
                k: v for k, v in values.items() if isinstance(k, str) and not _pending_request(v)
            }
            shape = find(known, parameter.name)
        try:
            array = make_output(parameter, request.dtype, shape, model, takes)
        except Error as error:
            raise add_context(f"argument {key!r}", error) from None
        tagged = values[key]
        assert isinstance(tagged, Argument)
        values[key] = tagged._replace(value=tensor(array), result=array)


def prepare(
    call: _native._Call, signature: Signature | None, find: ShapeFinder, takes: Takes
) -> _native._Call:
    """Returns the call with every argument in a form that the compiled part takes."""
    positional, named = call
    if len(positional) == 1 and not named and isinstance(positional[0], Args):
        call = as_call(positional[0])
    parameters = {each.name: each for each in signature or ()}
    if signature is not None:
        _check_names(call, parameters)
    values = _match_parameters(call, parameters)
    for key, value in values.items():
        try:
            values[key] = _prepare_argument(value, parameters.get(str(key)))
        except Error as error:
            raise add_context(f"argument {key!r}", error) from error.__cause__
    _make_outputs(values, parameters, find, takes)
    return (
        tuple(value for key, value in values.items() if isinstance(key, int)),
        {key: value for key, value in values.items() if isinstance(key, str)},
    )
