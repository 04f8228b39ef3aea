"""DLPack, by which libraries such as PyTorch lend their tensors' memory."""

from __future__ import annotations

from typing import Any, NamedTuple

from . import _dtypes, _native
from ._dtypes import DType
from ._errors import ArgumentError
from ._shapes import Shape, dense_strides

HOST_DEVICE = _native.DLPACK_CPU, 0
# The processor's own memory, and what CUDA and ROCm have pinned of it.
_HOST_DEVICE_TYPES = {_native.DLPACK_CPU, _native.DLPACK_CUDA_HOST, _native.DLPACK_ROCM_HOST}

# These codes are newer than DLPack 0.6, which is the oldest header that chipd is built with.
_BOOL, _FLOAT8_E4M3FN, _FLOAT8_E5M2 = 6, 10, 12

_NAMES_OF_BYTES = {_BOOL: "bool", _FLOAT8_E4M3FN: "f8e4m3", _FLOAT8_E5M2: "f8e5m2"}
_NAME_PREFIXES = {
    _native.DLPACK_INT: "i",
    _native.DLPACK_UINT: "u",
    _native.DLPACK_FLOAT: "f",
    _native.DLPACK_BFLOAT: "bf",
    _native.DLPACK_COMPLEX: "c",
}
# NumPy cannot export these types, so chipd exports their bits and then sets the code itself.
CODES_BEYOND_NUMPY = {
    "bf16": _native.DLPACK_BFLOAT,
    "f8e4m3": _FLOAT8_E4M3FN,
    "f8e5m2": _FLOAT8_E5M2,
}


class Borrowed(NamedTuple):
    """Memory on the host that another library has lent. It stays as long as the capsule does."""

    capsule: object
    address: int
    dtype: DType
    shape: Shape
    strides: Shape
    is_read_only: bool


def _export(source: Any) -> object:
    """Returns the source's capsule. An older library takes no `max_version`."""
    try:
        return source.__dlpack__(max_version=(1, 1))
    except TypeError:
        return source.__dlpack__()


def _find_dtype(code: int, bits: int) -> DType:
    """Returns chipd's type for one of DLPack's."""
    if bits == 8 and code in _NAMES_OF_BYTES:
        found = _dtypes.of_name(_NAMES_OF_BYTES[code])
    else:
        found = _dtypes.of_name(f"{_NAME_PREFIXES.get(code)}{bits}")
    if found is None:
        raise ArgumentError(f"chipd has no type like DLPack's {code} of {bits} bits")
    return found


def borrow(source: object) -> Borrowed:
    """Returns the source's memory, with strides in bytes. A vector's lanes become a last axis."""
    try:
        capsule = _export(source)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"it does not give its memory by DLPack: {error}") from error
    address, device, element, shape, steps, is_read_only = _native.dlpack_inspect(capsule)
    if device not in _HOST_DEVICE_TYPES:
        raise ArgumentError(f"it is on a device (DLPack's type {device}); move it to the CPU")
    code, bits, lanes = element
    dtype = _find_dtype(code, bits)
    size = dtype.itemsize * lanes
    strides = dense_strides(shape, size) if steps is None else tuple(size * n for n in steps)
    if lanes > 1:
        shape, strides = (*shape, lanes), (*strides, dtype.itemsize)
    return Borrowed(capsule, address, dtype, shape, strides, is_read_only)
