"""The settings of a run."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from typing import TypedDict

from . import _native
from ._callables import Callable
from ._errors import ArgumentError
from ._shapes import ShapeLike, shape_of
from ._signatures import DIRECTIONS, Signature

_CODES = {name: code for code, name in DIRECTIONS.items()}


class Settings(TypedDict, total=False):
    """The fields of `Config`, as keywords.

    Keyword Args:
        grid: The number of work-items on each of up to three axes. With None, there is one for each
            element of the first tensor that is written.
        block: The number of work-items in a work-group, on each axis. It must divide the grid.
        offset: What is added to every global id, on each axis.
        block_dim: A number of work-groups, to give instead of a grid.
        queues: How many of the device's queues a composite's tasks may spread over. 0 means up to
            8.
        profile: The level of the profile in the run's report, from 0 to 3. See `Profile`.
        timeout: The seconds after which the run is stopped, counted from the call. With None, the
            worker's own deadline holds.
        priority: Among a tenant's runs that wait for the device, a higher number goes first.
    """

    grid: ShapeLike | None
    block: ShapeLike | None
    offset: ShapeLike | None
    block_dim: int
    queues: int
    profile: int
    timeout: float | None
    priority: int


@dataclass(frozen=True)
class Config:
    """The settings of a run. `Function.configure` takes one, or its fields as keywords.

    Attributes:
        grid: The number of work-items on each of up to three axes. With None, there is one for each
            element of the first tensor that is written.
        block: The number of work-items in a work-group, on each axis. It must divide the grid.
        offset: What is added to every global id, on each axis.
        block_dim: A number of work-groups, to give instead of a grid.
        queues: How many of the device's queues a composite's tasks may spread over. 0 means up to
            8.
        profile: The level of the profile in the run's report, from 0 to 3. See `Profile`.
        timeout: The seconds after which the run is stopped, counted from the call. With None, the
            worker's own deadline holds.
        priority: Among a tenant's runs that wait for the device, a higher number goes first.
    """

    grid: ShapeLike | None = None
    block: ShapeLike | None = None
    offset: ShapeLike | None = None
    block_dim: int = 0
    queues: int = 0
    profile: int = 0
    timeout: float | None = None
    priority: int = 0


def milliseconds(name: str, seconds: float | None) -> int:
    """Converts a time for the library. None becomes 0, which stands for the worker's default."""
    if seconds is not None and not seconds > 0:
        raise ArgumentError(f"{name} must be above 0 seconds, not {seconds}")
    return 0 if seconds is None else math.ceil(min(seconds * 1000, 2.0**62))


def _count(name: str, value: int, bits: int = 32) -> int:
    """Returns the value if an unsigned integer of so many bits holds it."""
    if not 0 <= operator.index(value) < 1 << bits:
        raise ArgumentError(f"{name} cannot be {value}")
    return operator.index(value)


def _sizes(name: str, given: ShapeLike | None) -> tuple[int, int, int]:
    """Returns the three sizes of a grid, a block or an offset. An axis that is left out is 0."""
    sizes = () if given is None else shape_of(given)
    if given is not None and not 1 <= len(sizes) <= 3:
        raise ArgumentError(f"a {name} has one to three axes, not {len(sizes)}")
    x, y, z = (_count(f"a {name}'s size", size, 64) for size in (*sizes, 0, 0, 0)[:3])
    return x, y, z


def make_plan(callable: Callable, signature: Signature | None, config: Config) -> _native._Plan:
    """Returns what the compiled part needs to call a callable without running any Python."""
    names = tuple(each.name for each in signature or ())
    return _native.plan_create(
        callable._handle,
        names,
        {name: index for index, name in enumerate(names)},
        bytes(_CODES[each.direction] for each in signature or ()),
        bytes(each.dtype._code if each.dtype else 0 for each in signature or ()),
        0 if config.grid is None else len(shape_of(config.grid)),
        _sizes("grid", config.grid),
        _sizes("block", config.block),
        _sizes("offset", config.offset),
        _count("block_dim", config.block_dim),
        _count("profile", config.profile),
        _count("queues", config.queues),
        milliseconds("a timeout", config.timeout),
        config.priority,
    )
