"""Element types and records, and their like in NumPy."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _native
from ._errors import ArgumentError, UnsupportedError

BIG_ENDIAN, TEXT = 2, 8
RECORD = 18

_IN_NUMPY = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (64, 128)},
}
_IN_ML_DTYPES = {"bf16": "bfloat16", "f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2"}


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    dtype: DType
    shape: tuple[int, ...] = ()
    lanes: int = 1
    """Of a vector such as float3, which takes the room of a float4."""
    is_big_endian: bool = False
    is_text: bool = False


@dataclass(frozen=True, repr=False)
class DType:
    """An element type or a record. `chipd.dtype` makes one."""

    name: str
    """Such as "f32", or a record's text."""
    itemsize: int
    fields: tuple[Field, ...] = field(compare=False)
    _code: int = field(compare=False)
    _record: _native._Record | None = field(compare=False)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"chipd.dtype({self.name!r})"

    def __reduce__(self) -> tuple[object, ...]:
        return dtype, (self.name,)

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        """NumPy's type with the same layout. bf16 and the f8s are those of ml_dtypes."""
        if self._record is not None:
            return np.dtype(
                {
                    "names": [each.name for each in self.fields],
                    "formats": [_field_in_numpy(each) for each in self.fields],
                    "offsets": [each.offset for each in self.fields],
                    "itemsize": self.itemsize,
                }
            )
        if self.name in _IN_NUMPY:
            return np.dtype(_IN_NUMPY[self.name])
        try:
            import ml_dtypes
        except ImportError:
            raise UnsupportedError(f"NumPy has {self} only with ml_dtypes; install it") from None
        found: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _IN_ML_DTYPES[self.name]))
        return found


DTypeLike: TypeAlias = DType | npt.DTypeLike

_BY_CODE = {code: DType(name, size, (), code, None) for code, name, size in _native.plain_types()}
_BY_NAME = {each.name: each for each in _BY_CODE.values()}
_BY_LONG_NAME = {long: _BY_NAME[name] for name, long in (_IN_NUMPY | _IN_ML_DTYPES).items()}


def _field_in_numpy(field: Field) -> np.dtype[Any]:
    element, shape = field.dtype.numpy, field.shape
    if field.is_text:
        element, shape = np.dtype(f"S{shape[-1]}"), shape[:-1]
    elif field.lanes > 1:
        # NumPy has no gaps between the rows of a sub-array.
        shape += (4 if shape and field.lanes == 3 else field.lanes,)
    return np.dtype((element.newbyteorder(">") if field.is_big_endian else element, shape))


def _from_record(record: _native._Record) -> DType:
    text, size, listed = _native.record_inspect(record)
    fields = tuple(
        Field(name, offset, of_code(code, inner), shape, lanes, *_flags_of(flags))
        for name, offset, code, inner, lanes, flags, shape in listed
    )
    return DType(text, size, fields, RECORD, record)


def _flags_of(flags: int) -> tuple[bool, bool]:
    return bool(flags & BIG_ENDIAN), bool(flags & TEXT)


@functools.lru_cache(maxsize=1024)
def _parse(text: str) -> DType:
    if found := _BY_NAME.get(text) or _BY_LONG_NAME.get(text):
        return found
    if "{" in text:
        return _from_record(_native.record_parse(text))
    # Not NumPy's short codes, since "i8" and "f16" mean something else there.
    raise ArgumentError(f"{text!r} is not a record or one of {', '.join(_BY_NAME)}")


def of_code(code: int, record: str | None) -> DType:
    return _parse(record) if record else _BY_CODE[code]


@functools.lru_cache(maxsize=1024)
def of_numpy(given: np.dtype[Any]) -> DType:
    if given.fields is None or given.names is None:
        if given.name not in _BY_LONG_NAME:
            raise ArgumentError(f"chipd has no type like NumPy's {given}")
        return _BY_LONG_NAME[given.name]
    fields = []
    for name in given.names:
        whole, offset = given.fields[name][:2]
        element, shape, flags = whole.base, whole.shape, 0
        if element.names is None and element.type in (np.bytes_, np.void):
            flags = TEXT if element.kind == "S" else 0
            element, shape = np.dtype("int8" if flags else "uint8"), (*shape, element.itemsize)
        flags |= BIG_ENDIAN if element.byteorder == ">" else 0
        inner = of_numpy(element)
        fields.append((name, offset, inner._code, inner._record, flags, shape))
    fields.sort(key=lambda each: each[1])
    return _from_record(_native.record_create(tuple(fields), given.itemsize))


def dtype(like: DTypeLike) -> DType:
    """From chipd's name ("f32", "bf16"), a record's text, or a type of NumPy or PyTorch."""
    if isinstance(like, DType):
        return like
    if isinstance(like, str):
        return _parse(like)
    if type(like).__module__ == "torch":
        return _parse(str(like).removeprefix("torch."))
    try:
        return of_numpy(np.dtype(like))
    except TypeError:
        raise ArgumentError(f"{like!r} is not a type") from None
