"""Signatures, which say what a callable takes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from . import _dtypes, _native
from ._text import safe_line

# The values of chipd_direction and chipd_kind.
SCALAR, IN, OUT, INOUT, LOCAL, ANY_TAG = range(1, 7)
DIRECTIONS = dict(enumerate(["scalar", "in", "out", "inout", "local", "tensor"], SCALAR))
_KINDS = "plain", "image2d", "image3d", "sampler"


@dataclass(frozen=True)
class Parameter:
    """One parameter of a callable.

    Attributes:
        name: The parameter's name.
        direction: One of "scalar", "in", "out", "inout" and "local". It is "tensor" for a pointer
            that takes any tag.
        dtype: The type of its elements, or None if any type will do.
        shape: Its axes, or None if its shape is not checked. An axis is a size, the name of a size,
            or "_" for any size. "..." and "NAME..." stand for any number of axes.
        type_name: Its type as the kernel spells it, or None if that is not known.
        lanes: The number of elements in the kernel's type, such as 4 for a float4.
        kind: One of "plain", "image2d", "image3d" and "sampler".
        element_bytes: The size of the kernel's type, such as 16 for a float4. It is 0 if that is
            not known.
    """

    name: str
    direction: str
    dtype: _dtypes.DType | None
    shape: tuple[int | str, ...] | None
    type_name: str | None
    lanes: int
    kind: str
    element_bytes: int = 0


@dataclass(frozen=True, repr=False)
class Signature:
    """The parameters of a callable.

    Attributes:
        text: The signature as it is written, such as "in a: f32[N], out b: f32[N], scale: f32".
        parameters: The parameters, in order.
    """

    text: str
    parameters: tuple[Parameter, ...]

    def __str__(self) -> str:
        return safe_line(self.text)

    def __repr__(self) -> str:
        return f"<chipd.Signature ({self})>"

    def __len__(self) -> int:
        """Returns the number of parameters."""
        return len(self.parameters)

    def __iter__(self) -> Iterator[Parameter]:
        """Yields the parameters in order."""
        return iter(self.parameters)

    def __getitem__(self, which: int | str) -> Parameter:
        """Returns a parameter by its position or its name."""
        if isinstance(which, str):
            return {each.name: each for each in self}[which]
        return self.parameters[which]


def _axis(name: str | None, size: int, is_variadic: int) -> int | str:
    """Returns one axis as `Parameter.shape` has it."""
    if is_variadic:
        return f"{name or ''}..."
    return name or (size if size >= 0 else "_")


def describe_signature(given: _native._Signature | None) -> Signature | None:
    """Returns a signature from the compiled part's tuple, or None for None."""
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
