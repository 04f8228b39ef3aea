"""Tags that say how an argument goes to a kernel, and lists of arguments."""

from __future__ import annotations

import enum
import operator
from collections.abc import Iterator
from typing import NamedTuple, Self

from . import _dtypes
from ._dtypes import DType, DTypeLike
from ._errors import ArgumentError
from ._shapes import Shape, ShapeLike, shape_of
from ._signatures import IN, INOUT, LOCAL, OUT
from ._tensors import NO_ZERO
from ._text import safe_line

# The kinds of argument that are no direction of a parameter. native/binding.c has them too.
WORD, SAME = 100, 101
_MAKERS = {IN: "in_", OUT: "out", INOUT: "inout", LOCAL: "local", WORD: "word", SAME: "same"}


class TensorRequest(NamedTuple):
    """A tag's tensor that must first be cast, or made. `tensor` is None if it must be made."""

    tensor: object
    dtype: DType | None
    shape: Shape | None


def request_of(value: object) -> TensorRequest:
    """Returns an `Argument`'s value as a request, also if it is a bare tensor."""
    return value if isinstance(value, TensorRequest) else TensorRequest(value, None, None)


class Argument(NamedTuple):
    """A tagged argument. `in_`, `out`, `inout`, `local`, `word` and `same` each return one.

    Attributes:
        kind: A code for the function that made it.
        value: The tensor, number or name that it carries.
        flags: The library's flags for the tensor.
        result: What a call returns for it, if it is written.
    """

    kind: int
    value: object
    flags: int = 0
    result: object = None

    def __repr__(self) -> str:
        request = request_of(self.value)
        words = [] if request.tensor is None else [_briefly(request.tensor)]
        if request.dtype is not None:
            words.append(f"dtype={request.dtype}")
        if request.shape is not None:
            words.append(f"shape={request.shape}")
        return f"chipd.{_MAKERS[self.kind]}({', '.join(words)})"


def _briefly(value: object) -> str:
    """Returns a tensor's type and shape, or the repr of any other value."""
    shape, dtype = getattr(value, "shape", None), getattr(value, "dtype", None)
    return f"{dtype}{list(shape)}" if shape and dtype is not None else repr(value)


# Tags are made in every call, and this is faster than a named tuple's own constructor.
_new = tuple.__new__


def _cast(tensor: object, dtype: DTypeLike | None) -> object:
    """Returns the value for a tag: the tensor itself, or a request to cast it."""
    return tensor if dtype is None else TensorRequest(tensor, _dtypes.dtype(dtype), None)


def in_(tensor: object, /, dtype: DTypeLike | None = None) -> Argument:
    """Tags a tensor as an input. It goes to the device, and does not come back.

    If `dtype` is given, the kernel sees the tensor cast to that type. What the kernel writes to an
    input is dropped.
    """
    return _new(Argument, (IN, _cast(tensor, dtype), 0, None))


def inout(tensor: object, /, dtype: DTypeLike | None = None) -> Argument:
    """Tags a tensor as an input and an output. It goes to the device, and comes back.

    If `dtype` is given, the kernel sees the tensor cast to that type, and the result is cast back.
    """
    return _new(Argument, (INOUT, _cast(tensor, dtype), 0, tensor))


def out(
    tensor: object = None,
    /,
    dtype: DTypeLike | None = None,
    shape: ShapeLike | None = None,
    zero: bool = True,
) -> Argument:
    """Tags a tensor as an output, or has the call make a new array.

    An output starts as zeros on the device, and comes back after the run.

    Args:
        tensor: Where the output goes. Without it, the call makes a NumPy array and returns that.
        dtype: The type that the kernel sees. A new array has this type too.
        shape: The shape of a new array.
        zero: False saves the zeroing. What the kernel does not write is then undefined.

    A new array's type and shape default to those in the signature. If that does not say, the array
    is modelled on the first input: it gets as many of the kernel's elements as that input has.
    """
    flags = 0 if zero else NO_ZERO
    if tensor is not None and dtype is None and shape is None:
        return _new(Argument, (OUT, tensor, flags, tensor))
    if tensor is not None and shape is not None:
        raise ArgumentError("an output has a tensor or a shape, not both")
    own = None if dtype is None else _dtypes.dtype(dtype)
    return Argument(
        OUT, TensorRequest(tensor, own, None if shape is None else shape_of(shape)), flags, tensor
    )


def local(size: int, /) -> Argument:
    """Returns the argument for a `local` pointer: `size` bytes of work-group memory."""
    size = operator.index(size)
    if not 0 <= size < 1 << 64:
        raise ArgumentError(f"{size} is no number of bytes")
    return Argument(LOCAL, size)


def word(bits: int, /) -> Argument:
    """Returns a raw 64-bit argument. The parameter takes its low bytes, unconverted.

    The other bytes must be zeros or, for a signed integer, its sign.
    """
    bits = operator.index(bits)
    if not -(1 << 63) <= bits < 1 << 64:
        raise ArgumentError(f"{bits} does not fit in 64 bits")
    return Argument(WORD, bits % (1 << 64))


def same(name: str, /) -> Argument:
    """Returns an argument that is the very memory of the argument called `name`."""
    return Argument(SAME, name)


class Sampler(enum.IntFlag):
    """The argument for an OpenCL `sampler_t`.

    Choose one of the first five members, and add any of the last two with `|`.

    Attributes:
        UNCHECKED: The kernel promises to read only inside the image.
        CLAMP_TO_EDGE: A read outside the image gives the nearest pixel on its edge.
        CLAMP: A read outside the image gives zeros.
        REPEAT: The image repeats. This needs NORMALIZED.
        MIRRORED_REPEAT: The image repeats, and every other copy is mirrored. This needs NORMALIZED.
        NORMALIZED: Coordinates run from 0 to 1, instead of counting pixels.
        LINEAR: A read interpolates between pixels, instead of taking the nearest.
    """

    UNCHECKED = 0
    CLAMP_TO_EDGE = 2
    CLAMP = 4
    REPEAT = 6
    MIRRORED_REPEAT = 8
    NORMALIZED = 1
    LINEAR = 32


class Args:
    """The arguments of one call, kept as a value. A `Function` takes it as its only argument.

    Attributes:
        positional: The list of the arguments that go by position.
        named: The dict of the arguments that go by name.
    """

    def __init__(self, /, *positional: object, **named: object) -> None:
        """Takes the arguments as a call of the kernel would."""
        self.positional = list(positional)
        self.named = named

    def append(self, value: object) -> Self:
        """Adds a positional argument, and returns this object."""
        self.positional.append(value)
        return self

    def clear(self) -> None:
        """Removes all arguments."""
        self.positional.clear()
        self.named.clear()

    def __len__(self) -> int:
        """Returns the number of arguments."""
        return len(self.positional) + len(self.named)

    def __iter__(self) -> Iterator[object]:
        """Yields the positional arguments, and then the values of the named ones."""
        return iter([*self.positional, *self.named.values()])

    def __getitem__(self, which: int | str) -> object:
        """Returns an argument by its position or its name."""
        return self.named[which] if isinstance(which, str) else self.positional[which]

    def __setitem__(self, which: int | str, value: object) -> None:
        """Replaces the argument at a position, or sets the argument of a name."""
        if isinstance(which, str):
            self.named[which] = value
        else:
            self.positional[which] = value

    def __repr__(self) -> str:
        named = (f"{safe_line(name)}={_briefly(value)}" for name, value in self.named.items())
        return f"chipd.Args({', '.join([*map(_briefly, self.positional), *named])})"
