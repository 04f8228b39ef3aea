"""Literals: numbers, and lists, tuples and dicts of them, as a person types them.

A literal is never cast. A float becomes the nearest value of a float type; every other change,
and overflow to infinity, is refused. An array inside a literal counts as a list of its numbers.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _dtypes, _native
from ._dtypes import DType, Field
from ._errors import ArgumentError, add_context
from ._shapes import Shape, lane_axis

_NUMBERS = bool, int, float, complex
_VECTOR_FIELDS = [f"s{lane}" for lane in range(16)], list("xyzw")

Reader: TypeAlias = Callable[[object], npt.NDArray[Any]]
"""Gives the values of any tensor in a NumPy array, or refuses it."""


def _is_sequence(value: object) -> bool:
    """Says whether a value is a sequence whose elements have no type of their own."""
    if isinstance(value, list | tuple):
        return True
    if not isinstance(value, Sequence) or isinstance(value, str):
        return False
    try:
        memoryview(value).release()  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return True
    return False  # Such as bytes or an array.array, which have a type of their own.


def is_literal(value: object) -> bool:
    """Tells a literal from a tensor. NumPy's scalars count as numbers, and its records do not."""
    if isinstance(value, np.generic):
        return not isinstance(value, np.flexible)
    return isinstance(value, (*_NUMBERS, Mapping)) or _is_sequence(value)


def vector_lanes(record: npt.NDArray[Any]) -> list[Any] | None:
    """Returns the lanes of a record that stands for a vector, as pyopencl's `make_float3` gives."""
    names = [name for name in record.dtype.names or () if name != "padding0"]
    if record.ndim or not names or all(names != own[: len(names)] for own in _VECTOR_FIELDS):
        return None
    return [record[name].tolist() for name in names]


def _unwrap(value: object, is_record: bool, read: Reader) -> Any:
    """Returns a list if the value is an axis, and otherwise the element that it is."""
    if value is None or isinstance(value, (*_NUMBERS, Mapping, str)):
        return value
    if is_record and isinstance(value, tuple | np.void):
        return value
    if _is_sequence(value):
        return value if isinstance(value, list) else list(value)  # type: ignore[call-overload]
    array = read(value)
    if array.dtype.names is None:
        return array.tolist()
    if array.ndim:
        return list(array)
    lanes = None if is_record else vector_lanes(array)
    return lanes or array[()]


def _flatten(value: object, is_record: bool, read: Reader) -> tuple[Shape, list[Any]]:
    """Returns the literal's shape, and its elements in C order."""
    shape: Shape = ()
    items: list[Any] = [value]
    axis_types = {list} if is_record else {list, tuple}
    while not (types := set(map(type, items))).issubset(_NUMBERS):
        if types <= axis_types:  # The usual case, in which no Python runs for each row.
            sizes = set(map(len, items))
        else:
            items = [_unwrap(each, is_record, read) for each in items]
            sizes = {len(each) if isinstance(each, list) else -1 for each in items}
        if sizes == {-1}:
            break
        if len(sizes) > 1:
            raise ArgumentError(f"its rows differ in length along axis {len(shape)}")
        if len(shape) == _native.MAX_RANK:
            raise ArgumentError(f"its lists nest more than {_native.MAX_RANK} deep")
        shape += (sizes.pop(),)
        items = list(itertools.chain.from_iterable(items))
    return shape, items


def _members(value: Any, dtype: DType, read: Reader) -> Mapping[str, object]:
    """Returns the members of one record, by the names of its fields."""
    value = _unwrap(value, True, read)
    names = dtype._tuple_order or tuple(field.name for field in dtype.fields)
    own = value.dtype.names if isinstance(value, np.void) else getattr(value, "_fields", None)
    if own and any(name in names and names.index(name) != at for at, name in enumerate(own)):
        value = dict(zip(own, value, strict=True))  # Its names contradict its order.
    if isinstance(value, Mapping):
        if value.keys() != set(names):
            raise ArgumentError(f"it has the fields {list(value)}, and {dtype} has {list(names)}")
        return value
    if not isinstance(value, list | tuple | np.void):
        raise ArgumentError(f"a record is a dict or a tuple, and {value!r:.48} is not one")
    members: list[object] = list(value)  # type: ignore[arg-type]
    if len(members) != len(names):
        raise ArgumentError(f"it has {len(members)} members, and {dtype} has {len(names)}")
    return dict(zip(names, members, strict=True))


def _sub_array(value: object, shape: Shape, is_record: bool, read: Reader) -> list[Any]:
    """Returns the elements of a member that must have this shape."""
    if not shape:
        return [value]
    row = list(value) if isinstance(value, tuple) else _unwrap(value, is_record, read)
    if not isinstance(row, list) or len(row) != shape[0]:
        raise ArgumentError(f"it takes {shape[0]} elements, not {value!r:.48}")
    return [element for each in row for element in _sub_array(each, shape[1:], is_record, read)]


def _numbers_of(value: object, field: Field, read: Reader) -> list[Any]:
    """Returns one member's numbers, with the idle lane of each vector of 3."""
    shape, numbers = _flatten(value, False, read)
    wanted = field.shape + lane_axis(field.lanes)
    if not shape:
        numbers *= math.prod(wanted)
    elif field.lanes == 3 and field.shape and shape == (*field.shape, 4):
        return numbers  # This is how `DType.numpy` lays such a field out.
    elif shape != wanted:
        raise ArgumentError(f"it has the shape {shape}, and the field has {wanted}")
    if field.lanes == 3:
        return [lane for at in range(0, len(numbers), 3) for lane in (*numbers[at : at + 3], 0)]
    return numbers


def _pack_bytes(value: object, size: int) -> bytes:
    """Returns a text, padded with zeros to the size of its field."""
    encoded = value.encode() if isinstance(value, str) else value
    if not isinstance(encoded, bytes) or len(encoded) > size:
        raise ArgumentError(f"it takes a text of up to {size} bytes, not {value!r:.48}")
    return encoded.ljust(size, b"\0")


def _pack_field(members: list[object], field: Field, read: Reader) -> bytes:
    """Returns the bytes of one field for each record."""
    if field.is_text:
        texts = (_sub_array(each, field.shape[:-1], False, read) for each in members)
        return b"".join(_pack_bytes(text, field.shape[-1]) for each in texts for text in each)
    if field.dtype.is_record:
        records = [item for each in members for item in _sub_array(each, field.shape, True, read)]
        return _pack(records, field.dtype, read)
    numbers = [number for each in members for number in _numbers_of(each, field, read)]
    packed = _pack(numbers, field.dtype, read)
    if field.is_big_endian:
        part = field.dtype.itemsize // (2 if field.dtype.is_complex else 1)
        return np.frombuffer(packed, f"u{part}").byteswap().tobytes()
    return packed


def _pack(items: list[Any], dtype: DType, read: Reader) -> bytes:
    """Returns the dense bytes of a flat list of numbers or records."""
    if not dtype.is_record:
        return _native.pack_numbers(items, dtype._code)
    if not items:
        return b""
    if not dtype.fields:
        # Only the size of a union is known, so numbers cannot be placed in it.
        if all(isinstance(each, np.void) and each.itemsize == dtype.itemsize for each in items):
            return b"".join(each.tobytes() for each in items)
        raise ArgumentError(f"the members of {dtype} are not known; give it a NumPy record")
    records = [_members(each, dtype, read) for each in items]
    packed = np.zeros((len(items), dtype.itemsize), np.uint8)
    for field in dtype.fields:
        try:
            column = _pack_field([each[field.name] for each in records], field, read)
        except ArgumentError as error:
            raise add_context(f"field {field.name!r}", error) from None
        rows = np.frombuffer(column, np.uint8).reshape(len(items), -1)
        packed[:, field.offset : field.offset + rows.shape[1]] = rows
    return packed.tobytes()


def _natural_type(value: object, numbers: list[Any]) -> DType:
    """Returns the type that NumPy would choose, unless that is a float for want of an integer."""
    try:
        chosen = np.asarray(value).dtype
    except (TypeError, ValueError, RuntimeError):
        chosen = np.dtype(object)
    if chosen.kind in "fO" and numbers and all(isinstance(each, int) for each in numbers):
        for name in "i64", "u64":
            limits = np.iinfo(_dtypes.dtype(name).numpy)
            if limits.min <= min(numbers) and max(numbers) <= limits.max:
                return _dtypes.dtype(name)
    if chosen.kind in "OSU" or chosen.names is not None:
        is_complex = any(isinstance(each, complex) for each in numbers)
        return _dtypes.dtype("c128" if is_complex else "f64")
    return _dtypes.of_numpy(chosen)


def _stack(value: object, dtype: DType | None) -> tuple[DType, Shape, bytes] | None:
    """Joins a list of like arrays or records that need no conversion, without opening them."""
    if not isinstance(value, list | tuple) or not value:
        return None
    if not all(type(each) in (np.ndarray, np.void) for each in value):
        return None
    first = value[0]
    if any((each.dtype, each.shape) != (first.dtype, first.shape) for each in value):
        return None
    own = _dtypes.of_numpy(first.dtype)
    if first.dtype.byteorder == ">" or (dtype is not None and dtype != own):
        return None
    return own, (len(value), *first.shape), b"".join(each.tobytes() for each in value)


def pack(value: object, dtype: DType | None, read: Reader) -> tuple[DType, Shape, bytes]:
    """Returns a literal's type, its shape and its dense bytes.

    Among records, a list is an axis, and a tuple or a dict is one record.
    """
    if stacked := _stack(value, dtype):
        return stacked
    shape, items = _flatten(value, dtype is not None and dtype.is_record, read)
    dtype = dtype or _natural_type(value, items)
    return dtype, shape, _pack(items, dtype, read)
