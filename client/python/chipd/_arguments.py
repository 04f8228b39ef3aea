"""Tags for arguments, and lists of them."""

from __future__ import annotations

import enum
import operator
from collections.abc import Iterator
from typing import NamedTuple, Self

from . import _dtypes
from ._dtypes import DType, DTypeLike
from ._errors import ArgumentError
from ._signatures import IN, INOUT, LOCAL, OUT
from ._tensors import NO_ZERO, Shape, ShapeLike, shape_of
from ._text import safe_line

WORD, SAME = 100, 101
_MAKERS = {IN: "in_", OUT: "out", INOUT: "inout", LOCAL: "local", WORD: "word", SAME: "same"}


class Wish(NamedTuple):
    """A tensor that takes more than its memory: a cast, or being made."""

    tensor: object
    dtype: DType | None
    shape: Shape | None


class Argument(NamedTuple):
    """A tagged argument, from `in_`, `out`, `inout`, `local`, `word` or `same`."""

    kind: int
    value: object
    flags: int = 0
    result: object = None
    """What a call returns for it."""

    def __repr__(self) -> str:
        tensor, *wishes = self.value if isinstance(self.value, Wish) else (self.value, None, None)
        words = [] if tensor is None else [_briefly(tensor)]
        pairs = zip(("dtype", "shape"), wishes, strict=True)
        words += [f"{name}={wish}" for name, wish in pairs if wish is not None]
        return f"chipd.{_MAKERS[self.kind]}({', '.join(words)})"


def _briefly(value: object) -> str:
    shape, dtype = getattr(value, "shape", None), getattr(value, "dtype", None)
    return f"{dtype}{list(shape)}" if shape and dtype is not None else repr(value)


_new = tuple.__new__


def _cast(tensor: object, dtype: DTypeLike | None) -> object:
    return tensor if dtype is None else Wish(tensor, _dtypes.dtype(dtype), None)


def in_(tensor: object, /, dtype: DTypeLike | None = None) -> Argument:
    """Goes to the device and does not come back. The kernel sees it as `dtype`."""
    return _new(Argument, (IN, _cast(tensor, dtype), 0, None))


def inout(tensor: object, /, dtype: DTypeLike | None = None) -> Argument:
    """Goes both ways. The kernel sees it as `dtype`."""
    return _new(Argument, (INOUT, _cast(tensor, dtype), 0, tensor))


def out(
    tensor: object = None,
    /,
    dtype: DTypeLike | None = None,
    shape: ShapeLike | None = None,
    zero: bool = True,
) -> Argument:
    """Starts as zeros, or undefined if not `zero`, and comes back. The kernel sees it as `dtype`.

    With no tensor, a new array is made. Its type and shape are those given, else the signature's,
    else the first input's: it gets as many of the kernel's elements as that input has.
    """
    flags = 0 if zero else NO_ZERO
    if tensor is not None and dtype is None and shape is None:
        return _new(Argument, (OUT, tensor, flags, tensor))
    if tensor is not None and shape is not None:
        raise ArgumentError("an output has a tensor or a shape, not both")
    own = None if dtype is None else _dtypes.dtype(dtype)
    return Argument(
        OUT, Wish(tensor, own, None if shape is None else shape_of(shape)), flags, tensor
    )


def local(size: int, /) -> Argument:
    """So many bytes of work-group memory."""
    if not 0 <= (size := operator.index(size)) < 1 << 64:
        raise ArgumentError(f"{size} is no number of bytes")
    return Argument(LOCAL, size)


def word(bits: int, /) -> Argument:
    """64 bits, of which the parameter takes the low ones unconverted."""
    if not -(1 << 63) <= (bits := operator.index(bits)) < 1 << 64:
        raise ArgumentError(f"{bits} does not fit in 64 bits")
    return Argument(WORD, bits % (1 << 64))


def same(name: str, /) -> Argument:
    """The very memory of the argument of that name."""
    return Argument(SAME, name)


class Sampler(enum.IntFlag):
    """One way to address, and any of the last two."""

    UNCHECKED = 0
    CLAMP_TO_EDGE = 2
    CLAMP = 4
    REPEAT = 6
    MIRRORED_REPEAT = 8
    NORMALIZED = 1
    LINEAR = 32


class Args:
    """The arguments of one call, as a value. Giving a name again replaces its argument."""

    def __init__(self, /, *positional: object, **named: object) -> None:
        self.positional = list(positional)
        self.named = named

    def append(self, value: object) -> Self:
        self.positional.append(value)
        return self

    def clear(self) -> None:
        self.positional.clear()
        self.named.clear()

    def __len__(self) -> int:
        return len(self.positional) + len(self.named)

    def __iter__(self) -> Iterator[object]:
        return iter([*self.positional, *self.named.values()])

    def __getitem__(self, which: int | str) -> object:
        return self.named[which] if isinstance(which, str) else self.positional[which]

    def __setitem__(self, which: int | str, value: object) -> None:
        if isinstance(which, str):
            self.named[which] = value
        else:
            self.positional[which] = value

    def __repr__(self) -> str:
        named = (f"{safe_line(name)}={_briefly(value)}" for name, value in self.named.items())
        return f"chipd.Args({', '.join([*map(_briefly, self.positional), *named])})"
