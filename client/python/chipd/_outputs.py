"""The array that a call makes for a `chipd.out()` without a tensor."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from ._dtypes import DType
from ._errors import ArgumentError
from ._shapes import Shape, lane_axis
from ._signatures import Parameter

_IMAGE_AXES = {"image2d": 2, "image3d": 3}

Takes: TypeAlias = Callable[[Parameter, DType], bool]
"""Says whether a parameter takes a tensor of a type without a cast."""


class Model(NamedTuple):
    """The call's first input, as the kernel sees it. A new output is modelled on it."""

    dtype: DType
    shape: Shape
    parameter: Parameter | None


def choose_type(parameter: Parameter | None, model: Model | None, takes: Takes) -> DType | None:
    """Returns the type for a new output, or None if nothing says.

    That is the parameter's type, unless the model's type stands for it, as c64 does for float2.
    """
    if parameter is None or parameter.dtype is None:
        return model.dtype if model else None
    own = parameter.dtype
    if model is None or own == model.dtype:
        return own
    # A `char *` takes floats as well, but beside a `float *` it is there for bytes.
    is_alike = model.parameter is not None and model.parameter.dtype == own
    # A kernel may store any byte in a `uchar *`, and a bool would hide that.
    if is_alike and model.dtype != "bool" and parameter.kind == "plain":
        return model.dtype if takes(parameter, model.dtype) else own
    return own


def _element_bytes(parameter: Parameter | None, dtype: DType) -> int:
    """Returns the size of one of the kernel's elements, as the default grid counts them."""
    # A pointer to bytes says nothing about the elements.
    return parameter.element_bytes if parameter and parameter.element_bytes > 1 else dtype.itemsize


def _count_elements(model: Model) -> Shape:
    """Returns the model's shape, counted in the kernel's elements."""
    if model.parameter and model.parameter.kind in _IMAGE_AXES:
        return model.shape[: _IMAGE_AXES[model.parameter.kind]]
    element = _element_bytes(model.parameter, model.dtype)
    if element == model.dtype.itemsize:
        return model.shape
    *outer, last = model.shape or (1,)
    row = last * model.dtype.itemsize
    if row % element:
        return (math.prod(outer) * row // element,)
    return tuple(outer) if outer and row == element else (*outer, row // element)


def _choose_shape(parameter: Parameter | None, dtype: DType, model: Model) -> Shape:
    """Returns a shape with as many of the kernel's elements as the model has."""
    if parameter is None or parameter.kind in _IMAGE_AXES:
        return model.shape
    if parameter.dtype is None and dtype == model.dtype:
        return model.shape  # A `void *` does not say that the kernel indexes it differently.
    counted, element = _count_elements(model), _element_bytes(parameter, dtype)
    size = math.ceil(math.prod(counted) * element / dtype.itemsize)
    if size == math.prod(model.shape):
        return model.shape
    lanes, rest = divmod(element, dtype.itemsize)
    return (size,) if rest else counted + lane_axis(lanes)


def make_output(
    parameter: Parameter | None,
    dtype: DType | None,
    shape: Shape | None,
    model: Model | None,
    takes: Takes,
) -> npt.NDArray[Any]:
    """Returns a new array. The parameter and the model supply a type or a shape that is None."""
    if dtype is None and shape is not None and parameter:
        dtype = parameter.dtype  # A shape counts items of the parameter's own type.
    dtype = dtype or choose_type(parameter, model, takes)
    if shape is None and dtype and model:
        shape = _choose_shape(parameter, dtype, model)
    if dtype is None or shape is None:
        raise ArgumentError("nothing says what it is like; give chipd.out a dtype and a shape")
    if min(shape, default=0) < 0:
        raise ArgumentError(f"{shape} is no shape")
    return np.zeros(shape, dtype.numpy) if dtype.is_record else np.empty(shape, dtype.numpy)
