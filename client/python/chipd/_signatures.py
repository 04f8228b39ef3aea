"""What a callable takes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from . import _dtypes, _native
from ._text import safe_line

SCALAR, IN, OUT, INOUT, LOCAL, ANY_TAG = range(1, 7)
DIRECTIONS = dict(enumerate(["scalar", "in", "out", "inout", "local", "tensor"], SCALAR))
_KINDS = "plain", "image2d", "image3d", "sampler"


@dataclass(frozen=True)
class Parameter:
    name: str
    direction: str
    """One of "scalar", "in", "out", "inout", "local", or "tensor" if it takes any tag."""
    dtype: _dtypes.DType | None
    """None if any will do."""
    shape: tuple[int | str, ...] | None
    """Sizes, names, "_", and "..." or "NAME..."; None if it is not checked."""
    type_name: str | None
    """As the kernel spells it."""
    lanes: int
    kind: str
    """One of "plain", "image2d", "image3d" or "sampler"."""
    element_bytes: int = 0
    """The size of the kernel's own type, such as 16 for a float4; 0 if it is not known."""


@dataclass(frozen=True, repr=False)
class Signature:
    """Its parameters can be had in order, by position and by name."""

    text: str
    parameters: tuple[Parameter, ...]

    def __str__(self) -> str:
        return safe_line(self.text)

    def __repr__(self) -> str:
        return f"<chipd.Signature ({self})>"

    def __len__(self) -> int:
        return len(self.parameters)

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self.parameters)

    def __getitem__(self, which: int | str) -> Parameter:
        if isinstance(which, str):
            return {each.name: each for each in self}[which]
        return self.parameters[which]


def _axis(name: str | None, size: int, is_variadic: int) -> int | str:
    if is_variadic:
        return f"{name or ''}..."
    return name or (size if size >= 0 else "_")


def describe_signature(given: _native._Signature | None) -> Signature | None:
    if given is None:
        return None
    parameters = tuple(
        Parameter(
            name,
            DIRECTIONS[direction],
            _dtypes.of_code(code, record) if code else None,
            None if axes is None else tuple(_axis(*axis) for axis in axes),
            type_name,
            max(lanes, 1),
            _KINDS[kind],
            element_bytes,
        )
        for name, direction, code, record, type_name, lanes, axes, kind, element_bytes in given[1]
    )
    return Signature(given[0], parameters)
