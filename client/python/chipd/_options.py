"""Macros, folders and other options, as a compiler's command line has them."""

from __future__ import annotations

import math
import os
import re
import shlex
from collections.abc import Iterable, Mapping

import numpy as np

from ._errors import ArgumentError

_MACRO_NAME = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?")
# An item of a list such as "-D N=4" or "-DA=1 -DB=2", as pyopencl takes them.
_SEVERAL_WORDS = re.compile(r"^\s|^-[DI]\s|\s-[A-Za-z]")


def _integer_text(name: str, value: int) -> str:
    """Returns C's spelling of the integer that the macro `name` stands for."""
    if not -(1 << 63) <= value < 1 << 64:
        raise ArgumentError(f"the macro {name} does not fit in 64 bits")
    # C has no negative constants, and no signed constant as large as 2**63.
    if value == -(1 << 63):
        return f"({value + 1}L-1)"
    return f"{value}UL" if value >= 1 << 63 else str(value)


def _float_text(value: float, suffix: str) -> str:
    """Returns C's spelling of a float. `suffix` is "f" for single precision."""
    if math.isfinite(value):
        return f"{value!r}{suffix}"
    # CUDA has no INFINITY or NAN without a header.
    numerator = 0.0 if math.isnan(value) else math.copysign(1, value)
    return f"({numerator}f/0.0f)"


def _macro_text(name: str, value: object) -> str:
    """Returns C's spelling of a number. A string is C already."""
    if isinstance(value, str | os.PathLike):
        text = "".join(os.fsdecode(value))  # The value of a string enum, and not its name.
        if set(text) & set("\r\n\0") or text.rstrip().endswith("\\"):
            raise ArgumentError(f"the macro {name} must be on one line, and {text!r} is not")
        return text
    is_single = False
    if type(value) is np.ndarray and not value.ndim or isinstance(value, np.generic):
        is_single = value.itemsize <= 4
        value = value if value.dtype.kind in "mM" else value.item()
    if isinstance(value, int):
        return _integer_text(name, int(value))
    if isinstance(value, float):
        return _float_text(float(value), "f" if is_single else "")
    if value is None:
        raise ArgumentError(
            f"the macro {name} is None, which could mean defined or not; give True to define it, "
            '"" to define it as nothing, or leave it out'
        )
    raise ArgumentError(
        f"the macro {name} is a {type(value).__name__}; give a number, a bool, or C as a string"
    )


def preprocessor_flags(
    defines: Mapping[str, object] | None, include: Iterable[str | os.PathLike[str]] | None
) -> list[str]:
    """Returns a -D for each macro and a -I for each folder."""
    flags = []
    for name, value in (defines or {}).items():
        if not isinstance(name, str) or not _MACRO_NAME.fullmatch(name):
            raise ArgumentError(f"{name!r} is not the name of a macro")
        flags.append(f"-D{name}={_macro_text(name, value)}")
    folders = [include] if isinstance(include, str | os.PathLike) else include or ()
    return flags + [f"-I{os.fspath(folder)}" for folder in folders]


def command_line(options: str | Iterable[str | os.PathLike[str]] | None) -> str:
    """Returns the options as one string. An item of a list needs no quotes for its spaces."""
    if options is None or isinstance(options, str):
        return options or ""
    items = list(options) if isinstance(options, Iterable) else [options]
    if isinstance(options, Mapping) or not all(isinstance(x, str | os.PathLike) for x in items):
        raise ArgumentError(f"options are a string or a list of strings, not {options!r}")
    words = filter(None, map(os.fsdecode, items))
    return " ".join(word if _SEVERAL_WORDS.search(word) else shlex.quote(word) for word in words)
