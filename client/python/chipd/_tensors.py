"""Tensors: where their elements lie, in whose memory, and views and copies of them."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from . import _dlpack, _dtypes, _literals, _native, _torch
from ._array_protocols import ArrayProtocols
from ._dtypes import BIG_ENDIAN, DType, DTypeLike
from ._errors import ArgumentError, NotFoundError
from ._shapes import Shape, ShapeLike, apply_index, dense_strides, lane_axis, shape_of

if TYPE_CHECKING:
    from ._residents import Resident

# The flags of a chipd_tensor.
NO_ZERO, READ_ONLY, DURABLE = 1, 4, 16


@dataclass(frozen=True, eq=False, repr=False)
class Tensor(ArrayProtocols):
    """Elements in the caller's memory or on a device, in any layout.

    `chipd.tensor` makes one of an array, and a `Resident` is one. Indexing, `transpose`, `reshape`
    and `astype` return views, which move no data. Assigning to an index copies into the tensor.

    Whatever asks for the values gets a copy on the host: `numpy`, `tolist`, `item`, comparisons,
    `numpy.asarray` and `torch.as_tensor`.

    Attributes:
        dtype: The type of the elements in memory.
        shape: The size of each axis.
        strides: The distance between neighbours on each axis, in bytes.
        cast_to: The type that a kernel sees, if `astype` has given one. Otherwise None.
    """

    dtype: DType
    shape: Shape
    strides: Shape
    _place: int
    """The address of the first element, or its offset in the resident tensor."""
    _flags: int = 0
    _owner: object = None
    """Keeps memory on the host alive."""
    _resident: Resident | None = None
    cast_to: DType | None = None
    _on_write: Callable[[], object] | None = None
    """Tells the memory's owner that chipd has written to it."""
    _check_memory: Callable[[], None] | None = None
    """Raises if the memory's owner has freed it. The compiled part calls this before each use."""

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The number of bytes that the elements take."""
        return self.size * self.dtype.itemsize

    @property
    def T(self) -> Tensor:
        """A view with the axes reversed."""
        return self.transpose()

    def __repr__(self) -> str:
        cast = f" as {self.cast_to}" if self.cast_to else ""
        where = "on the host" if self._base_resident() is None else f"in {self._base_resident()!r}"
        return f"<chipd.Tensor {self.dtype}{list(self.shape)}{cast} {where}>"

    def __reduce__(self) -> tuple[object, ...]:
        """Refuses to be pickled, since the memory belongs to this process."""
        raise TypeError("a chipd.Tensor cannot leave its process; send its .numpy()")

    def _base_resident(self) -> Resident | None:
        """Returns the resident tensor that holds the elements, or None if they are on the host."""
        return self._resident

    @functools.cached_property
    def _spec(self) -> tuple[object, ...]:
        """The tuple that read_spec() in native/tensor.c reads."""
        resident, cast = self._base_resident(), self.cast_to
        return (
            None if resident is None else resident._handle,
            self._place,
            self.shape,
            self.strides,
            self._flags,
            self.dtype._code,
            self.dtype._record,
            cast._code if cast else 0,
            cast._record if cast else None,
            self._on_write,
            self._check_memory,
        )

    def _view(self, **changes: Any) -> Tensor:
        """Returns a tensor over the same memory, with some of the fields changed."""
        kept = {each.name: getattr(self, each.name) for each in dataclasses.fields(Tensor)}
        kept["_resident"] = self._base_resident()
        return Tensor(**kept | changes)

    def astype(self, dtype: DTypeLike) -> Tensor:
        """Returns a view that a kernel sees in another type. As an output, it is cast back."""
        wanted = _dtypes.dtype(dtype)
        _dtypes.check_cast(self.dtype, wanted)
        if self.cast_to not in (None, self.dtype, wanted):
            raise ArgumentError(
                f"it is already seen as {self.cast_to}, and a view has only one cast; "
                f"copy it before casting it to {wanted}"
            )
        return self._view(cast_to=wanted)

    def transpose(self, *axes: ShapeLike) -> Tensor:
        """Returns a view with the axes in the given order. With no order, it reverses them."""
        given = tuple(axis for each in axes for axis in shape_of(each))
        order = [axis + self.ndim if axis < 0 else axis for axis in given]
        if not order:
            order = list(reversed(range(self.ndim)))
        if sorted(order) != list(range(self.ndim)):
            raise ArgumentError(f"{given} are not the {self.ndim} axes, once each")
        return self._view(
            shape=tuple(self.shape[axis] for axis in order),
            strides=tuple(self.strides[axis] for axis in order),
        )

    def reshape(self, *shape: ShapeLike) -> Tensor:
        """Returns a view with another shape. The tensor must be dense and in C order.

        One size may be -1, and is then worked out from the others.
        """
        sizes = tuple(size for each in shape for size in shape_of(each))
        rest = math.prod(size for size in sizes if size != -1)
        if sizes.count(-1) == 1 and rest:
            sizes = tuple(self.size // rest if size == -1 else size for size in sizes)
        if math.prod(sizes) != self.size or min(sizes, default=0) < 0:
            raise ArgumentError(f"the shape {self.shape} cannot become {sizes}")
        dense = dense_strides(self.shape, self.dtype.itemsize)
        axes = zip(self.shape, self.strides, dense, strict=True)
        if self.size and any(size > 1 and own != wanted for size, own, wanted in axes):
            raise ArgumentError("only a tensor that is dense and in C order has another shape")
        return self._view(shape=sizes, strides=dense_strides(sizes, self.dtype.itemsize))

    def _field(self, name: str) -> Tensor:
        """Returns a view of one field of each record. The field's own axes come last."""
        field = next((each for each in self.dtype.fields if each.name == name), None)
        if field is None:
            raise NotFoundError(f"there is no field {name!r} in {self.dtype}")
        seen = next(
            (each for each in (self.cast_to or self.dtype).fields if each.name == name), None
        )
        if seen is None:
            raise NotFoundError(f"there is no field {name!r} in {self.cast_to}")
        itemsize = field.dtype.itemsize
        # A vector of 3 takes the room of a vector of 4.
        stored_lanes = 4 if field.lanes == 3 else field.lanes
        lanes = lane_axis(field.lanes)
        inner = dense_strides(field.shape, itemsize * stored_lanes) + dense_strides(lanes, itemsize)
        return self._view(
            dtype=field.dtype,
            shape=self.shape + field.shape + lanes,
            strides=self.strides + inner,
            _place=self._place + field.offset if self.size else self._place,
            _flags=self._flags | BIG_ENDIAN if field.is_big_endian else self._flags,
            cast_to=seen.dtype if self.cast_to else None,
        )

    def __getitem__(self, index: object) -> Tensor:
        """Returns a view, by NumPy's basic indexing or by the name of a record's field."""
        if isinstance(index, str):
            return self._field(index)
        shape, strides, offset = apply_index(index, self.shape, self.strides)
        return self._view(shape=shape, strides=strides, _place=self._place + offset)

    def __setitem__(self, index: object, value: object) -> None:
        """Copies a tensor of the same shape into the view, or fills the view with one number."""
        view = self[index]
        source = source_for(view, value)
        is_fill = not source.shape and source._base_resident() is None
        _native.copy(view, source, is_fill)

    def numpy(self) -> npt.NDArray[Any]:
        """Returns a copy in a new NumPy array, in the type that a kernel would see."""
        array = np.empty(self.shape, (self.cast_to or self.dtype).numpy)
        copy(array, self)
        return array

    def _comparable(self, other: object) -> Any:
        """Returns the other side of a comparison in a form that NumPy compares by value."""
        # NumPy leaves a comparison with a PyTorch tensor to PyTorch, which answers False.
        is_foreign = hasattr(other, "__dlpack__") and not isinstance(other, np.ndarray)
        return tensor(other).numpy() if is_foreign else other

    def _dense(self, dtype: DType) -> Tensor:
        """Returns a dense copy on the host. Unlike `numpy`, it never needs ml_dtypes."""
        made = _of_bytes(dtype, self.shape, np.zeros(self.size * dtype.itemsize, np.uint8))
        copy(made, self)
        return made

    def __dlpack_device__(self) -> tuple[int, int]:
        """Returns DLPack's name for the CPU, where an exported copy is."""
        return _dlpack.HOST_DEVICE

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Exports a copy on the host, which is how `torch.as_tensor` reads a tensor."""
        seen = self.cast_to or self.dtype
        if copy is False:
            raise BufferError("a chipd.Tensor is exported only as a copy")
        given = {"stream": stream, "max_version": max_version, "dl_device": dl_device}
        # NumPy 1 knows only the first of these.
        options: dict[str, Any] = {
            name: value for name, value in given.items() if value is not None
        }
        if seen.name not in _dlpack.CODES_BEYOND_NUMPY:
            return self.numpy().__dlpack__(**options)
        bits: npt.NDArray[Any] = np.empty(self.shape, f"u{seen.itemsize}")
        _native.copy(_of_array(bits)._view(dtype=seen), self, False)
        capsule = bits.__dlpack__(**options)
        _native.dlpack_set_code(capsule, _dlpack.CODES_BEYOND_NUMPY[seen.name])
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
    """Returns a view of a NumPy array."""
    if type(array) is not np.ndarray:
        _check_subclass(type(array))
    address, is_read_only = array.__array_interface__["data"]
    flags = READ_ONLY if is_read_only else 0
    if array.dtype.byteorder == ">":
        flags |= BIG_ENDIAN
    return Tensor(_dtypes.of_numpy(array.dtype), array.shape, array.strides, address, flags, array)


def _of_bytes(dtype: DType, shape: Shape, memory: npt.NDArray[np.uint8]) -> Tensor:
    """Returns a dense view of bytes, in a type that NumPy need not have."""
    return _of_array(memory)._view(
        dtype=dtype, shape=shape, strides=dense_strides(shape, dtype.itemsize)
    )


def _of_dlpack(source: object) -> Tensor:
    """Returns a view of an object that offers DLPack."""
    lent = _dlpack.borrow(source)
    flags = READ_ONLY if lent.is_read_only else 0
    return Tensor(lent.dtype, lent.shape, lent.strides, lent.address, flags, lent.capsule)


def _of_torch(source: object) -> Tensor:
    """Returns a view of a PyTorch tensor, which keeps PyTorch told and notices a move."""
    resolved, on_write = _torch.resolve(source)
    made = _of_dlpack(resolved)
    return Tensor(
        made.dtype,
        made.shape,
        made.strides,
        made._place,
        _flags=READ_ONLY if on_write is None else made._flags,
        _owner=made._owner,
        _on_write=on_write,
        _check_memory=_torch.watch_memory(resolved),
    )


def of_literal(value: object, dtype: DType | None) -> Tensor:
    """Returns a read-only tensor of these very numbers, in this type or one that suits them."""
    dtype, shape, packed = _literals.pack(value, dtype, lambda each: tensor(each).numpy())
    return _of_bytes(dtype, shape, np.frombuffer(packed, np.uint8))


def tensor(source: object) -> Tensor:
    """Returns a `Tensor` that is a view of an object's memory.

    The object may be anything that offers the buffer protocol, or DLPack on the CPU. NumPy's arrays
    and PyTorch's tensors do. Numbers, lists and whatever else NumPy takes are copied instead, and
    the result is read-only.

    If PyTorch later moves a tensor's memory, as `resize_` may, using the view raises
    `ArgumentError`.
    """
    if isinstance(source, Tensor):
        return source
    if isinstance(source, np.ndarray):
        return _of_array(source)
    # A Dask array drops its mask when it becomes NumPy's. This empty block shows that it has one.
    if isinstance(block := getattr(source, "_meta", None), np.ndarray):
        _check_subclass(type(block))
    # NumPy cannot read all its own scalars' buffers, and would take bytes for a string.
    is_numpy_scalar = isinstance(source, np.generic) and not isinstance(source, bytes)
    if not is_numpy_scalar and _literals.is_literal(source):
        return of_literal(source, None)
    try:
        view = source if is_numpy_scalar else memoryview(source)  # type: ignore[arg-type]
    except (TypeError, ValueError, BufferError):
        if _torch.is_tensor(source):
            return _of_torch(source)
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
    """Copies between two tensors of one shape, and waits.

    Each may have any layout and type, and may be on the host or on any worker. An array is cast to
    the destination's type. Numbers and lists of them are not cast, and must fit that type.
    """
    target = tensor(destination)
    _native.copy(target, source_for(target, source), False)


def fill(destination: object, value: object) -> None:
    """Copies one value to every element of a tensor. A number must fit the tensor's type."""
    target = tensor(destination)
    _native.copy(target, source_for(target, value), True)
