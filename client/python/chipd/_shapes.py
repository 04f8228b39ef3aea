"""Shapes and strides, and what indexing does to them. Nothing here touches memory."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from ._errors import ArgumentError

Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = SupportsIndex | Sequence[SupportsIndex]


def shape_of(like: ShapeLike) -> Shape:
    """Returns a tuple of integers, from one size or from a sequence of sizes."""
    if isinstance(like, set | frozenset):
        raise ArgumentError(f"the sizes {like} have no order; give a tuple")
    is_one_size = not isinstance(like, Iterable) or getattr(like, "ndim", None) == 0
    sizes: Any = [like] if is_one_size else like
    return tuple(map(operator.index, sizes))


def dense_strides(shape: Shape, itemsize: int) -> Shape:
    """Returns the strides, in bytes, of a tensor that is dense and in C order."""
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def lane_axis(lanes: int) -> Shape:
    """Returns the axis that a vector's lanes add to a shape. A scalar adds none."""
    return (lanes,) if lanes > 1 else ()


def _expand_index(index: object, rank: int) -> list[object]:
    """Returns the parts of an index, with a whole slice for each axis that it leaves out."""
    parts = list(index) if isinstance(index, tuple) else [index]
    left_out = rank - sum(part is not None and part is not ... for part in parts)
    ellipses = [at for at, part in enumerate(parts) if part is ...]
    if left_out < 0 or len(ellipses) > 1:
        raise IndexError(f"{index!r} does not fit a tensor of rank {rank}")
    gap = ellipses[0] if ellipses else len(parts)
    parts[gap : gap + 1] = [slice(None)] * left_out
    return parts


def apply_index(index: object, shape: Shape, strides: Shape) -> tuple[Shape, Shape, int]:
    """Returns the shape, the strides and the offset of a view by NumPy's basic indexing."""
    axes = zip(shape, strides, strict=True)
    new_shape: Shape = ()
    new_strides: Shape = ()
    offset = 0
    for part in _expand_index(index, len(shape)):
        if part is None:
            new_shape += (1,)
            new_strides += (0,)
            continue
        size, stride = next(axes)
        if isinstance(part, slice):
            taken = range(size)[part]
            new_shape += (len(taken),)
            new_strides += (stride * taken.step if len(taken) > 1 else stride,)
            offset += taken.start * stride
        elif isinstance(part, int | np.integer) and not isinstance(part, bool):
            if not -size <= part < size:
                raise IndexError(f"the index {part} is outside an axis of {size}")
            offset += int(part) % size * stride
        else:
            raise IndexError("a tensor takes integers, slices, None and ... as indices")
    # The start of an empty slice may lie outside the tensor.
    return new_shape, new_strides, offset if all(new_shape) else 0
