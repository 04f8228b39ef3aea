"""Tensors: where elements lie, in whose memory, and views of them."""

from __future__ import annotations

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _dtypes, _literals, _native, _torch
from ._array_protocols import ArrayProtocols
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
_DLPACK_CODES_BEYOND_NUMPY = {"bf16": 4, "f8e4m3": 10, "f8e5m2": 12}


def shape_of(like: ShapeLike) -> Shape:
    if isinstance(like, set | frozenset):
        raise ArgumentError(f"the sizes {like} have no order; give a tuple")
    is_one_size = not isinstance(like, Iterable) or getattr(like, "ndim", None) == 0
    sizes: Any = [like] if is_one_size else like
    return tuple(map(operator.index, sizes))


def dense_strides(shape: Shape, itemsize: int) -> Shape:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True, eq=False, repr=False)
class Tensor(ArrayProtocols):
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
    _on_write: Callable[[], object] | None = None
    """Tells the memory's owner that chipd has written to it."""
    _check_memory: Callable[[], None] | None = None
    """Raises if the memory's owner has freed it. The compiled part calls this before each use."""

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
            self._on_write,
            self._check_memory,
        )

    def _view(self, **changes: Any) -> Tensor:
        kept = {each.name: getattr(self, each.name) for each in dataclasses.fields(Tensor)}
        kept["_resident"] = self._whole()
        return Tensor(**kept | changes)

    def astype(self, dtype: DTypeLike) -> Tensor:
        """A view that a kernel sees in another type. As an output, it is cast back."""
        wanted = _dtypes.dtype(dtype)
        _dtypes.check_cast(self.dtype, wanted)
        if self.cast_to not in (None, self.dtype, wanted):
            raise ArgumentError(
                f"it is already seen as {self.cast_to}, and a view has only one cast; "
                f"copy it before casting it to {wanted}"
            )
        return self._view(cast_to=wanted)

    def transpose(self, *given: ShapeLike) -> Tensor:
        axes = tuple(axis for each in given for axis in shape_of(each))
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
        seen = next(
            (each for each in (self.cast_to or self.dtype).fields if each.name == name), None
        )
        if seen is None:
            raise NotFoundError(f"there is no field {name!r} in {self.cast_to}")
        size, lanes = field.dtype.itemsize, (field.lanes,) * (field.lanes > 1)
        inner = dense_strides(field.shape, size * (field.lanes + (field.lanes == 3)))
        return self._view(
            dtype=field.dtype,
            shape=self.shape + field.shape + lanes,
            strides=self.strides + inner + (size,) * len(lanes),
            _place=self._place + field.offset * (self.size > 0),
            _flags=self._flags | BIG_ENDIAN * field.is_big_endian,
            cast_to=seen.dtype if self.cast_to else None,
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
        source = source_for(view, value)
        _native.copy(view, source, not source.shape and source._whole() is None)

    def numpy(self) -> npt.NDArray[Any]:
        """A copy in a new array, in the type that a kernel would see."""
        array = np.empty(self.shape, (self.cast_to or self.dtype).numpy)
        copy(array, self)
        return array

    def _comparable(self, other: object) -> Any:
        # NumPy leaves a comparison with a PyTorch tensor to PyTorch, which answers False.
        is_foreign = hasattr(other, "__dlpack__") and not isinstance(other, np.ndarray)
        return tensor(other).numpy() if is_foreign else other

    def _dense(self, dtype: DType) -> Tensor:
        """Returns a dense copy on the host. Unlike `numpy`, it never needs ml_dtypes."""
        made = _of_bytes(dtype, self.shape, np.zeros(self.size * dtype.itemsize, np.uint8))
        copy(made, self)
        return made

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # The CPU, where the copy is.

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> object:
        """Exports a copy on the host, which is how `torch.as_tensor` reads a tensor."""
        seen = self.cast_to or self.dtype
        if copy is False:
            raise BufferError("a chipd.Tensor is exported only as a copy")
        if seen.name not in _DLPACK_CODES_BEYOND_NUMPY:
            return self.numpy().__dlpack__(**options)
        bits: npt.NDArray[Any] = np.empty(self.shape, f"u{seen.itemsize}")
        _native.copy(_of_array(bits)._view(dtype=seen), self, False)
        capsule = bits.__dlpack__(**options)
        _native.dlpack_set_code(capsule, _DLPACK_CODES_BEYOND_NUMPY[seen.name])
        return capsule


def _check_subclass(kind: type) -> None:
    """Refuses a subclass of NumPy's array that gives its elements another meaning."""
    if issubclass(kind, np.ma.MaskedArray):
        raise ArgumentError(
            "it is a masked array, and a kernel cannot see the mask; give its filled() or its data"
        )
    # A class with arithmetic of its own keeps units, a mask or the like beside the elements.
    for method in "__array_ufunc__", "__array_function__":
        if getattr(kind, method) is not getattr(np.ndarray, method):
            raise ArgumentError(
                f"a {kind.__name__} may mean more than its elements do; "
                "give numpy.asarray() of it to pass them as they are"
            )


def _of_array(array: npt.NDArray[Any]) -> Tensor:
    if type(array) is not np.ndarray:
        _check_subclass(type(array))
    address, is_read_only = array.__array_interface__["data"]
    flags = READ_ONLY * is_read_only | BIG_ENDIAN * (array.dtype.byteorder == ">")
    return Tensor(_dtypes.of_numpy(array.dtype), array.shape, array.strides, address, flags, array)


def _of_bytes(dtype: DType, shape: Shape, memory: npt.NDArray[np.uint8]) -> Tensor:
    return _of_array(memory)._view(
        dtype=dtype, shape=shape, strides=dense_strides(shape, dtype.itemsize)
    )


def _export(source: Any) -> object:
    try:
        return source.__dlpack__(max_version=(1, 1))
    except TypeError:
        return source.__dlpack__()


def _of_dlpack(source: object) -> Tensor:
    is_torch = _torch.is_tensor(source)
    source, on_write = _torch.resolve(source) if is_torch else (source, None)
    try:
        capsule = _export(source)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"it does not give its memory by DLPack: {error}") from error
    address, device, (code, bits, lanes), shape, steps, is_fixed = _native.dlpack_inspect(capsule)
    if device not in _DLPACK_HOSTS:
        raise ArgumentError(f"it is on a device (DLPack's type {device}); move it to the CPU")
    name = f"{_DLPACK_KINDS.get(code)}{bits}"
    own = _dtypes.of_name(_DLPACK_BYTES.get(code, name) if bits == 8 else name)
    if own is None:
        raise ArgumentError(f"chipd has no type like DLPack's {code} of {bits} bits")
    size = own.itemsize * lanes
    strides = dense_strides(shape, size) if steps is None else tuple(size * n for n in steps)
    if lanes > 1:
        shape, strides = (*shape, lanes), (*strides, own.itemsize)
    flags = READ_ONLY * (is_fixed or (is_torch and on_write is None))
    check = _torch.watch_memory(source) if is_torch else None
    return Tensor(
        own, shape, strides, address, flags, capsule, _on_write=on_write, _check_memory=check
    )


def of_literal(value: object, dtype: DType | None) -> Tensor:
    """Returns a read-only tensor of these very numbers, in this type or one that suits them."""
    dtype, shape, packed = _literals.pack(value, dtype, lambda each: tensor(each).numpy())
    return _of_bytes(dtype, shape, np.frombuffer(packed, np.uint8))


def tensor(source: object) -> Tensor:
    """A view of whatever offers the buffer protocol or DLPack on the CPU.

    Numbers, lists and whatever else NumPy takes are copied, and so are read-only.
    """
    if isinstance(source, Tensor):
        return source
    if isinstance(source, np.ndarray):
        return _of_array(source)
    # A Dask array drops its mask when it becomes NumPy's. This empty block shows that it has one.
    if isinstance(block := getattr(source, "_meta", None), np.ndarray):
        _check_subclass(type(block))
    # NumPy cannot read all its own scalars' buffers, and would take bytes for a string.
    is_own = isinstance(source, np.generic) and not isinstance(source, bytes)
    if not is_own and _literals.is_literal(source):
        return of_literal(source, None)
    try:
        view = source if is_own else memoryview(source)  # type: ignore[arg-type]
    except (TypeError, ValueError, BufferError):
        if hasattr(source, "__dlpack__"):
            return _of_dlpack(source)
        view = source
    try:
        array = np.asanyarray(view)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ArgumentError(f"this {type(source).__name__} is no tensor: {error}") from error
    if array.dtype.kind in "OU":
        raise ArgumentError(f"this {type(source).__name__} is no tensor")
    made = _of_array(array)
    return made if isinstance(view, memoryview) else made._view(_flags=made._flags | READ_ONLY)


def _check_bytes_hold(source: Tensor, wanted: DType) -> None:
    """Refuses a copy into "i8" or "u8" unless one byte gives the same numbers as eight would."""
    if source.dtype in (wanted, "bool") or source.dtype.is_record or source.dtype.is_complex:
        return
    values = np.empty(source.shape, np.float32)
    _native.copy(_of_array(values), source, False)
    limits = np.iinfo(wanted.numpy)
    if ((values <= limits.min - 1) | (values >= limits.max + 1)).any():
        raise _dtypes.ambiguity(wanted, "some of the values do not fit in one")


def has_two_casts(destination: Tensor, source: Tensor) -> bool:
    """Says whether a copy must pass through the type that `astype` has given its source."""
    return source.cast_to not in (None, source.dtype, destination.dtype)


def source_for(destination: Tensor, value: object) -> Tensor:
    """Returns what to copy into the destination. A literal gets the destination's type."""
    if _literals.is_literal(value):
        return of_literal(value, destination.dtype)
    source = tensor(value)
    if source.cast_to and has_two_casts(destination, source):
        source = source._dense(source.cast_to)
    if destination.dtype.is_record:
        _dtypes.check_cast(source.cast_to or source.dtype, destination.dtype)
    for wanted in destination.dtype, source.cast_to:
        if wanted and wanted._is_ambiguous:
            _check_bytes_hold(source, wanted)
    return source


def copy(destination: object, source: object) -> None:
    """Between tensors of one shape, with any layouts and types, on the host or on any workers.

    An array is cast. Numbers and lists of them must fit the destination's type.
    """
    target = tensor(destination)
    _native.copy(target, source_for(target, source), False)


def fill(destination: object, value: object) -> None:
    """Copies one element to every element. A number must fit the destination's type."""
    target = tensor(destination)
    _native.copy(target, source_for(target, value), True)
