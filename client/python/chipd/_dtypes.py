"""Element types and records, and how they correspond to NumPy's types."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _native
from ._errors import ArgumentError, UnsupportedError
from ._text import safe_line

# The flags of a chipd_field, and the chipd_dtype of a record.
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
# Each is one byte in chipd and eight in NumPy.
_AMBIGUOUS = {"i8": ("int8", "int64"), "u8": ("uint8", "uint64")}
_AMBIGUOUS_FIELD = re.compile(r":\s*>?[iu]8(?!\d)")
# Each has 32 bits in a kernel and 64 in NumPy.
_WIDER_IN_NUMPY = {"float": ("f32", "f64"), "int": ("i32", "i64"), "uint": ("u32", "u64")}


@dataclass(frozen=True)
class Field:
    """One field of a record.

    Attributes:
        name: The field's name.
        offset: Where it starts in the record, in bytes.
        dtype: The type of its elements, which may be a record too.
        shape: Its shape if it is an array, and otherwise ().
        lanes: The lanes of a vector, and otherwise 1. A float3 has 3, but takes the room of a
            float4.
        is_big_endian: Whether its numbers have their most significant byte first.
        is_text: Whether its last axis is a string of bytes.
    """

    name: str
    offset: int
    dtype: DType
    shape: tuple[int, ...] = ()
    lanes: int = 1
    is_big_endian: bool = False
    is_text: bool = False


@dataclass(frozen=True, repr=False, eq=False)
class DType:
    """An element type, or a record such as a C struct. `chipd.dtype` returns one.

    Attributes:
        name: chipd's name for it, such as "f32". For a record, it is the text in braces.
        itemsize: The size of one element, in bytes.
        fields: A record's fields, in the order of their offsets. A plain type has none.
    """

    name: str
    itemsize: int
    fields: tuple[Field, ...]
    _code: int
    _record: _native._Record | None
    _is_ambiguous: bool = False
    """Whether it was written as "i8" or "u8", by someone who may have meant NumPy's eight bytes."""
    _has_ambiguous_fields: bool = False
    """The same for the text of a record."""
    _tuple_order: tuple[str, ...] = ()
    """The names of the fields as NumPy lists them, which need not be by rising offset."""

    def __str__(self) -> str:
        return safe_line(self.name)

    def __repr__(self) -> str:
        return f"chipd.dtype({self.name!r})"

    def __reduce__(self) -> tuple[object, ...]:
        if self._is_ambiguous or self._has_ambiguous_fields:
            return dtype, (self.name,)
        return of_code, (self._code, self.name if self.is_record else None)

    def __eq__(self, other: Any) -> bool:
        """Says whether `other` is any spelling of the same type, as NumPy's types do."""
        try:
            return other is not None and self.name == dtype(other).name
        except ArgumentError:
            return False

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def is_record(self) -> bool:
        """Whether it is a record."""
        return self._record is not None

    @property
    def is_complex(self) -> bool:
        """Whether it is "c64" or "c128"."""
        return self.name in ("c64", "c128")

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        """NumPy's type with the same layout. For bf16 and the f8s, it is that of ml_dtypes."""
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
    """Returns the type that NumPy gives a field, with the field's shape in it."""
    element, shape = field.dtype.numpy, field.shape
    if field.is_text:
        element, shape = np.dtype(f"S{shape[-1]}"), shape[:-1]
    elif field.lanes > 1:
        # NumPy has no gaps between the rows of a sub-array.
        shape += (4 if shape and field.lanes == 3 else field.lanes,)
    return np.dtype((element.newbyteorder(">") if field.is_big_endian else element, shape))


def _from_record(record: _native._Record) -> DType:
    """Returns the type for one of the library's records."""
    text, size, listed = _native.record_inspect(record)
    fields = tuple(
        Field(name, offset, of_code(code, inner), shape, lanes, *_flags_of(flags))
        for name, offset, code, inner, lanes, flags, shape in listed
    )
    return DType(text, size, fields, RECORD, record)


def _flags_of(flags: int) -> tuple[bool, bool]:
    """Returns a field's `is_big_endian` and `is_text`."""
    return bool(flags & BIG_ENDIAN), bool(flags & TEXT)


def ambiguity(given: DType, risk: str) -> ArgumentError:
    """Returns the error for an "i8" or a "u8" in a place where its two meanings differ."""
    narrow, wide = _AMBIGUOUS[given.name]
    return ArgumentError(
        f'"{given}" is ambiguous: it is one byte in chipd and eight in NumPy, and {risk}. '
        f'Write "{narrow}" for one byte, or "{wide}" ("{given.name[0]}64") for eight'
    )


def _check_fields(own: DType, wanted: DType) -> None:
    """Does what `check_cast` does, for each field of a record."""
    given = {each.name: each.dtype for each in own.fields}
    for field in wanted.fields:
        if source := given.get(field.name):
            if field.dtype.name in _AMBIGUOUS and source.name in ("i64", "u64"):
                raise ambiguity(field.dtype, f"the field {field.name!r} is {source}")
            _check_fields(source, field.dtype)


def check_cast(own: DType, wanted: DType) -> None:
    """Refuses "i8" or "u8" as the new type of integers that have eight bytes."""
    if wanted._is_ambiguous and own.name in ("i64", "u64"):
        raise ambiguity(wanted, f"the tensor is {own}")
    if wanted._has_ambiguous_fields:
        _check_fields(own, wanted)


@functools.lru_cache(maxsize=1024)
def _parse(text: str) -> DType:
    """Returns the type that a string names."""
    if text in _AMBIGUOUS:
        return dataclasses.replace(_BY_NAME[text], _is_ambiguous=True)
    if found := _BY_NAME.get(text) or _BY_LONG_NAME.get(text):
        return found
    if "{" in text:
        return _from_record(_native.record_parse(text))
    if text in _WIDER_IN_NUMPY:
        narrow, wide = _WIDER_IN_NUMPY[text]
        raise ArgumentError(
            f'"{text}" is ambiguous: write "{narrow}" for a kernel\'s, or "{wide}" for NumPy\'s'
        )
    # A record such as "i8,u8" would have two meanings as well.
    with contextlib.suppress(TypeError, ValueError, SyntaxError):
        if "," not in text:
            return of_numpy(np.dtype(text))
    raise ArgumentError(
        f"{text!r} is not a record in braces, NumPy's name for a type that chipd has, "
        f"or one of {', '.join(_BY_NAME)}"
    )


def of_name(name: str) -> DType | None:
    """Returns the plain type that has this name in chipd."""
    return _BY_NAME.get(name)


def of_code(code: int, record: str | None) -> DType:
    """Returns a type as the compiled part gives it: a chipd_dtype, and a record's text or None."""
    return _parse(record) if record else _BY_CODE[code]


@functools.lru_cache(maxsize=1024)
def of_numpy(given: np.dtype[Any]) -> DType:
    """Returns the type that has the layout of one of NumPy's."""
    if given.fields is None or given.names is None:
        if given.name not in _BY_LONG_NAME:
            raise ArgumentError(f"chipd has no type like NumPy's {given}")
        return _BY_LONG_NAME[given.name]
    fields, inners = [], {}
    for name in given.names:
        whole, offset = given.fields[name][:2]
        element, shape, flags = whole.base, whole.shape, 0
        while element.subdtype is not None:  # A sub-array of sub-arrays.
            element, shape = element.base, shape + element.shape
        if element.names is None and element.type in (np.bytes_, np.void):
            flags = TEXT if element.kind == "S" else 0
            element, shape = np.dtype("int8" if flags else "uint8"), (*shape, element.itemsize)
        flags |= BIG_ENDIAN if element.byteorder == ">" else 0
        inner = inners[name] = of_numpy(element)
        fields.append((name, offset, inner._code, inner._record, flags, shape))
    fields.sort(key=lambda each: each[1])
    made = _from_record(_native.record_create(tuple(fields), given.itemsize))
    described = tuple(dataclasses.replace(each, dtype=inners[each.name]) for each in made.fields)
    return dataclasses.replace(made, fields=described, _tuple_order=given.names)


def dtype(like: DTypeLike) -> DType:
    """Returns the `DType` for any spelling of a type.

    It takes chipd's names, such as "f32" and "bf16", and a record's text, such as "{id: i16, at:
    f32x3}". It also takes the types of NumPy and PyTorch, and NumPy's strings, such as "f4" and
    "<i8".

    A bare "i8" or "u8" is one byte, although NumPy means eight by it. So chipd refuses those two
    wherever NumPy's meaning would silently give another result. It always refuses "float", "int"
    and "uint", which have 32 bits in a kernel and 64 in NumPy.
    """
    if isinstance(like, DType):
        return like
    if isinstance(like, str):
        parsed = _parse(like)
        if parsed.is_record and _AMBIGUOUS_FIELD.search(like):
            return dataclasses.replace(parsed, _has_ambiguous_fields=True)
        return parsed
    if type(like).__module__ == "torch":
        return _parse(str(like).removeprefix("torch."))
    try:
        in_numpy = np.dtype(like)
    except (TypeError, ValueError):
        raise ArgumentError(f"{like!r} is not a type") from None
    return of_numpy(in_numpy)
