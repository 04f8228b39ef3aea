"""How a tensor answers Python, NumPy and PyTorch when they ask for its values."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    from ._shapes import Shape
    from ._tensors import Tensor


class ArrayProtocols:
    """The methods of a `Tensor` that give its values.

    Each copies the elements to the host and gives NumPy's answer, or NumPy's error. Without them,
    Python would answer from the object's identity and its length.
    """

    if TYPE_CHECKING:
        shape: Shape

        @property
        def size(self) -> int: ...
        def __getitem__(self, index: object) -> Tensor: ...
        def numpy(self) -> npt.NDArray[Any]: ...
        def _comparable(self, other: object) -> Any: ...

    def __array__(
        self, dtype: npt.DTypeLike | None = None, copy: bool | None = None
    ) -> npt.NDArray[Any]:
        """Returns a copy in a new array. This is what `numpy.asarray` calls."""
        if copy is False:
            raise ValueError("a chipd.Tensor becomes an array only by a copy")
        return np.asarray(self.numpy(), dtype)

    def tolist(self) -> Any:
        """Returns the elements as nested lists of Python's numbers."""
        return self.numpy().tolist()

    def item(self) -> Any:
        """Returns the only element as a Python number."""
        if self.size != 1:
            raise ValueError(f"item() takes a tensor of one element, and this has {self.size}")
        return self.numpy().item()

    def _scalar(self) -> Any:
        """Returns the number that a tensor of rank 0 holds, and refuses any other tensor."""
        if self.shape:
            raise TypeError(f"only a tensor of rank 0 is a number, and this has {self.shape}")
        return self.item()

    def __bool__(self) -> bool:
        """Returns the truth of the only element."""
        if self.size != 1:
            raise ValueError(f"the truth value of a tensor of {self.size} elements is ambiguous")
        return bool(self.numpy())

    def __int__(self) -> int:
        """Returns a tensor of rank 0 as an integer."""
        return int(self._scalar())

    def __float__(self) -> float:
        """Returns a tensor of rank 0 as a float."""
        return float(self._scalar())

    def __complex__(self) -> complex:
        """Returns a tensor of rank 0 as a complex number."""
        return complex(self._scalar())

    def __index__(self) -> int:
        """Returns an integer tensor of rank 0 as an index."""
        if isinstance(number := self._scalar(), bool):
            raise TypeError("a tensor of bool is not an index")
        return operator.index(number)

    def __bytes__(self) -> bytes:
        """Returns the bytes of the elements, in C order."""
        return self.numpy().tobytes()

    def __len__(self) -> int:
        """Returns the size of the first axis."""
        if not self.shape:
            raise TypeError("a tensor of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        """Yields views along the first axis, and so copies nothing."""
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: object) -> bool:
        """Says whether any element equals the value."""
        return self._comparable(value) in self.numpy()

    __hash__ = None  # type: ignore[assignment]

    def __eq__(self, other: object) -> Any:
        """Returns NumPy's answer to `==`, element by element."""
        return self.numpy() == self._comparable(other)

    def __ne__(self, other: object) -> Any:
        """Returns NumPy's answer to `!=`, element by element."""
        return self.numpy() != self._comparable(other)

    def __lt__(self, other: object) -> Any:
        """Returns NumPy's answer to `<`, element by element."""
        return self.numpy() < self._comparable(other)

    def __le__(self, other: object) -> Any:
        """Returns NumPy's answer to `<=`, element by element."""
        return self.numpy() <= self._comparable(other)

    def __gt__(self, other: object) -> Any:
        """Returns NumPy's answer to `>`, element by element."""
        return self.numpy() > self._comparable(other)

    def __ge__(self, other: object) -> Any:
        """Returns NumPy's answer to `>=`, element by element."""
        return self.numpy() >= self._comparable(other)
