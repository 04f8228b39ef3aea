"""Tensors that stay on the device."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from . import _dtypes, _native
from ._shapes import Shape, dense_strides
from ._tensors import Tensor

if TYPE_CHECKING:
    from ._worker import Worker

_CONDITIONS = "sound", "marked", "lost"


@dataclass(frozen=True)
class ResidentInfo:
    """What `Worker.residents` says of a resident tensor that has a name.

    Attributes:
        name: The name that `Worker.open` takes.
        dtype: The type of its elements.
        shape: The size of each axis.
        is_durable: Whether it outlives a crash.
        condition: "sound", or "marked" if a run failed while writing it, or "lost" if it went with
            a crash.
    """

    name: str
    dtype: _dtypes.DType
    shape: Shape
    is_durable: bool
    condition: str


def describe_resident(listed: _native._Listed) -> ResidentInfo:
    """Returns a resident tensor's description, from the compiled part's tuple."""
    name, code, record, shape, is_durable, condition = listed
    dtype = _dtypes.of_code(code, record)
    return ResidentInfo(name, dtype, shape, bool(is_durable), _CONDITIONS[condition])


class Resident(Tensor):
    """A tensor that stays in a device's memory between runs.

    `Worker.zeros`, `Worker.upload` and `Worker.open` return one. Without a name, it goes when it is
    closed or collected, or when its connection ends.

    Attributes:
        worker: The worker that holds it.
        name: The name by which it was opened or published, or None.
        is_durable: Whether it outlives a crash.
        condition: What `ResidentInfo.condition` was when it was opened.
    """

    def __init__(self, worker: Worker, which: str | Tensor) -> None:
        """Is for chipd's own use. Call `Worker.zeros`, `Worker.upload` or `Worker.open`."""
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

    def _base_resident(self) -> Resident:
        return self

    def publish(self, name: str) -> None:
        """Gives it a name, so that it outlives the connection and `Worker.open` finds it.

        If another tensor has that name, the other loses it.
        """
        _native.resident_name(self._handle, name)
        self.name = name

    def address(self) -> int:
        """Returns the address at which kernels find it, until it is lost.

        It raises `UnsupportedError` for a durable tensor, and on a device whose memory may move.
        """
        return _native.resident_address(self._handle)

    def close(self) -> None:
        """Lets go of it. Runs that are using it go on, but its views can no longer be used."""
        _native.resident_close(self._handle)

    def __enter__(self) -> Self:
        """Returns the tensor."""
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        """Closes the tensor."""
        self.close()
