"""Tensors: where elements lie, in whose memory, and views of them."""

from __future__ import annotations

import dataclasses
import functools
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _dtypes, _native
from ._dtypes import BIG_ENDIAN, DType, DTypeLike
from ._errors import ArgumentError, NotFoundError

if TYPE_CHECKING:
    from ._residents import Resident

NO_ZERO, READ_ONLY, DURABLE = 1, 4, 16

Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

# The processor's own memory, and what CUDA and ROCm have pinned of it.
_DLPACK_HOSTS = {1, 3, 11}
_DLPACK_KINDS = {0: "i", 1: "u", 2: "f", 4: "bf", 5: "c"}
_DLPACK_BYTES = {6: "bool", 10: "f8e4m3", 12: "f8e5m2"}


def shape_of(like: ShapeLike) -> Shape:
    sizes = like if isinstance(like, Iterable) else [like]
    return tuple(map(operator.index, sizes))


def dense_strides(shape: Shape, itemsize: int) -> Shape:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True, eq=False, repr=False)
class Tensor:
    """Elements in the caller's memory or on a device. Its views move no data.

    `chipd.tensor` makes one of an array, and a `Resident` is one.
    """

    dtype: DType
    shape: Shape
    strides: Shape
    """In bytes."""
    _place: int
    """An address, or an offset in the resident tensor."""
    _flags: int = 0
    _owner: object = None
    _resident: Resident | None = None
    cast_to: DType | None = None
    """The type that a kernel sees, if that is another."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def T(self) -> Tensor:
        return self.transpose()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor of rank 0 has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        cast = f" as {self.cast_to}" if self.cast_to else ""
        where = "on the host" if self._whole() is None else f"in {self._whole()!r}"
        return f"<chipd.Tensor {self.dtype}{list(self.shape)}{cast} {where}>"

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("a chipd.Tensor cannot leave its process; send its .numpy()")

    def _whole(self) -> Resident | None:
        return self._resident

    @functools.cached_property
    def _spec(self) -> tuple[object, ...]:
        """What the compiled part reads."""
        whole, own, cast = self._whole(), self.dtype, self.cast_to
        return (
            *(None if whole is None else whole._handle, self._place),
            *(self.shape, self.strides, self._flags, own._code, own._record),
            *((cast._code, cast._record) if cast else (0, None)),
        )

    def _view(self, **changes: Any) -> Tensor:
        kept = {each.name: getattr(self, each.name) for each in dataclasses.fields(Tensor)}
        kept["_resident"] = self._whole()
        return Tensor(**kept | changes)

    def astype(self, dtype: DTypeLike) -> Tensor:
        """A view that a kernel sees in another type. As an output, it is cast back."""
        return self._view(cast_to=_dtypes.dtype(dtype))

    def transpose(self, *axes: int) -> Tensor:
        order = [axis + self.ndim * (axis < 0) for axis in axes] or range(self.ndim)[::-1]
        if sorted(order) != list(range(self.ndim)):
            raise ArgumentError(f"{axes} are not the {self.ndim} axes, once each")
        return self._view(
            shape=tuple(self.shape[axis] for axis in order),
            strides=tuple(self.strides[axis] for axis in order),
        )

    def reshape(self, *shape: ShapeLike) -> Tensor:
        """Of a tensor that is dense and in C order. One size may be -1."""
        sizes = tuple(size for each in shape for size in shape_of(each))
        if sizes.count(-1) == 1 and (rest := -math.prod(sizes)):
            sizes = tuple(self.size // rest if size == -1 else size for size in sizes)
        if math.prod(sizes) != self.size or min(sizes, default=0) < 0:
            raise ArgumentError(f"the shape {self.shape} cannot become {sizes}")
        dense = dense_strides(self.shape, self.dtype.itemsize)
        axes = zip(self.shape, self.strides, dense, strict=True)
        if self.size and any(size > 1 and own != wanted for size, own, wanted in axes):
            raise ArgumentError("only a tensor that is dense and in C order has another shape")
        return self._view(shape=sizes, strides=dense_strides(sizes, self.dtype.itemsize))

    def _field(self, name: str) -> Tensor:
        field = next((each for each in self.dtype.fields if each.name == name), None)
        if field is None:
            raise NotFoundError(f"there is no field {name!r} in {self.dtype}")
        size, lanes = field.dtype.itemsize, (field.lanes,) * (field.lanes > 1)
        inner = dense_strides(field.shape, size * (field.lanes + (field.lanes == 3)))
        return self._view(
            dtype=field.dtype,
            shape=self.shape + field.shape + lanes,
            strides=self.strides + inner + (size,) * len(lanes),
            _place=self._place + field.offset * (self.size > 0),
            _flags=self._flags | BIG_ENDIAN * field.is_big_endian,
            cast_to=None,
        )

    def __getitem__(self, index: object) -> Tensor:
        """By NumPy's basic indexing, or a field's name."""
        if isinstance(index, str):
            return self._field(index)
        parts = list(index) if isinstance(index, tuple) else [index]
        left = self.ndim - sum(part is not None and part is not ... for part in parts)
        gaps = [at for at, part in enumerate(parts) if part is ...] or [len(parts)]
        if left < 0 or len(gaps) > 1:
            raise IndexError(f"{index!r} does not fit a tensor of rank {self.ndim}")
        parts[gaps[0] : gaps[0] + 1] = [slice(None)] * left
        axes = iter(zip(self.shape, self.strides, strict=True))
        kept, moved = [], 0
        for part in parts:
            size, stride = (1, 0) if part is None else next(axes)
            if part is None or isinstance(part, slice):
                taken = range(size)[part or slice(None)]
                kept.append((len(taken), stride * (taken.step if len(taken) > 1 else 1)))
                moved += taken.start * stride
            elif isinstance(part, int | np.integer) and not isinstance(part, bool):
                if not -size <= part < size:
                    raise IndexError(f"the index {part} is outside an axis of {size}")
                moved += int(part) % size * stride
            else:
                raise IndexError("a tensor takes integers, slices, None and ... as indices")
        shape = tuple(size for size, _ in kept)
        strides = tuple(stride for _, stride in kept)
        return self._view(shape=shape, strides=strides, _place=self._place + moved * all(shape))

    def __setitem__(self, index: object, value: object) -> None:
        view = self[index]
        source = tensor(value)
        _native.copy(view, source, not source.shape and source._whole() is None)

    def numpy(self) -> npt.NDArray[Any]:
        """A copy in a new array, in the type that a kernel would see."""
        array = np.empty(self.shape, (self.cast_to or self.dtype).numpy)
        copy(array, self)
        return array

    def __array__(
        self, dtype: npt.DTypeLike | None = None, copy: bool | None = None
    ) -> npt.NDArray[Any]:
        if copy is False:
            raise ValueError("a chipd.Tensor becomes an array only by a copy")
        return np.asarray(self.numpy(), dtype)


def _of_array(array: npt.NDArray[Any]) -> Tensor:
    address, is_read_only = array.__array_interface__["data"]
    flags = READ_ONLY * is_read_only | BIG_ENDIAN * (array.dtype.byteorder == ">")
    return Tensor(_dtypes.of_numpy(array.dtype), array.shape, array.strides, address, flags, array)


def _export(source: Any) -> tuple[object, bool]:
    """Its capsule, and whether that is of a stand-in, which must not be written."""
    given = source
    if getattr(source, "requires_grad", False):
        source = source.detach()
    # PyTorch may keep a conjugation or a negation as a flag.
    if hasattr(source, "resolve_neg"):
        source = source.resolve_conj().resolve_neg()
    try:
        return source.__dlpack__(max_version=(1, 1)), source is not given
    except TypeError:
        return source.__dlpack__(), source is not given


def _of_dlpack(source: object) -> Tensor:
    try:
        capsule, is_stand_in = _export(source)
    except (BufferError, RuntimeError, ValueError) as error:
        raise ArgumentError(f"it does not give its memory by DLPack: {error}") from error
    address, device, (code, bits, lanes), shape, steps, is_fixed = _native.dlpack_inspect(capsule)
    if device not in _DLPACK_HOSTS:
        raise ArgumentError(f"it is on a device (DLPack's type {device}); move it to the CPU")
    name = f"{_DLPACK_KINDS.get(code)}{bits}"
    try:
        own = _dtypes.dtype(_DLPACK_BYTES.get(code, name) if bits == 8 else name)
    except ArgumentError:
        raise ArgumentError(f"chipd has no type like DLPack's {code} of {bits} bits") from None
    size = own.itemsize * lanes
    strides = dense_strides(shape, size) if steps is None else tuple(size * n for n in steps)
    if lanes > 1:
        shape, strides = (*shape, lanes), (*strides, own.itemsize)
    return Tensor(own, shape, strides, address, READ_ONLY * (is_fixed or is_stand_in), capsule)


def tensor(source: object) -> Tensor:
    """A view of whatever offers the buffer protocol or DLPack on the CPU.

    Numbers, lists and whatever else NumPy takes are copied, and so are read-only.
    """
    if isinstance(source, Tensor):
        return source
    if isinstance(source, np.ndarray):
        return _of_array(source)
    try:
        # NumPy would take bytes for a string, and cannot read all its own scalars' buffers.
        is_own = isinstance(source, np.generic)
        view = source if is_own else memoryview(source)  # type: ignore[arg-type]
    except (TypeError, ValueError, BufferError):
        if hasattr(source, "__dlpack__"):
            return _of_dlpack(source)
        view = source
    try:
        array = np.asarray(view)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ArgumentError(f"this {type(source).__name__} is no tensor: {error}") from error
    if array.dtype.kind in "OU":
        raise ArgumentError(f"this {type(source).__name__} is no tensor")
    made = _of_array(array)
    return made if isinstance(view, memoryview) else made._view(_flags=made._flags | READ_ONLY)


def copy(destination: object, source: object) -> None:
    """Between tensors of one shape, with any layouts and types, on the host or on any workers."""
    _native.copy(tensor(destination), tensor(source), False)


def fill(destination: object, value: object) -> None:
    """Copies one element to every element."""
    _native.copy(tensor(destination), tensor(value), True)
