"""Tensors that stay on the device."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from . import _dtypes, _native
from ._tensors import Shape, Tensor, dense_strides

if TYPE_CHECKING:
    from ._worker import Worker

_CONDITIONS = "sound", "marked", "lost"


@dataclass(frozen=True)
class ResidentInfo:
    name: str
    dtype: _dtypes.DType
    shape: Shape
    is_durable: bool
    condition: str
    """One of "sound", "marked" or "lost", when it was opened or listed."""


def describe_resident(listed: _native._Listed) -> ResidentInfo:
    name, code, record, shape, is_durable, condition = listed
    dtype = _dtypes.of_code(code, record)
    return ResidentInfo(name, dtype, shape, bool(is_durable), _CONDITIONS[condition])


class Resident(Tensor):
    """A tensor in a device's memory, from `Worker.zeros`, `upload` or `open`.

    Without a name, it goes when it is closed or collected, or with its connection.
    """

    def __init__(self, worker: Worker, which: str | Tensor) -> None:
        self._handle, listed = _native.resident_open(worker._connection, which)
        info = describe_resident(listed)
        # The caller's type remembers how it was written, and the worker's does not.
        dtype = which.dtype if isinstance(which, Tensor) else info.dtype
        super().__init__(dtype, info.shape, dense_strides(info.shape, dtype.itemsize), 0)
        self.worker = worker
        self.name = info.name or None
        self.is_durable = info.is_durable
        self.condition = info.condition

    def __repr__(self) -> str:
        name = f"@{self.name} " if self.name else ""
        return f"<chipd.Resident {name}{self.dtype}{list(self.shape)}>"

    def _whole(self) -> Resident:
        return self

    def publish(self, name: str) -> None:
        """Has it outlive the connection, under a name that it takes from any other."""
        _native.resident_name(self._handle, name)
        self.name = name

    def address(self) -> int:
        """Where kernels find it, until it is lost."""
        return _native.resident_address(self._handle)

    def close(self) -> None:
        """Safe while runs use it. Its views are of no more use."""
        _native.resident_close(self._handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
