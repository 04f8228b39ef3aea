"""Making `help()` show the keywords and the fields that Python would leave unexplained."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., object])


class _Unchanged:
    def __repr__(self) -> str:
        return "<unchanged>"


UNCHANGED = _Unchanged()
"""Is shown as the default of a keyword that, if it is left out, keeps an earlier value."""


def show_keywords(options: type, defaults: object = None) -> Callable[[F], F]:
    """Returns a decorator for a function that takes `**name: Unpack[options]`.

    Several functions share one TypedDict of keywords, so that each keyword is described once. The
    decorator puts the keywords into the function's signature, and appends their descriptions to its
    docstring. Those follow the first paragraph of the TypedDict's docstring.

    A keyword's default is shown as the attribute of `defaults` that has its name. If there is no
    such attribute, it is shown as `defaults` itself.
    """
    keywords = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=getattr(defaults, name, defaults),
            annotation=getattr(annotation, "__forward_arg__", annotation),
        )
        for name, annotation in options.__annotations__.items()
    ]

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        *others, last = signature.parameters.values()
        assert last.kind == last.VAR_KEYWORD
        function.__dict__["__signature__"] = signature.replace(parameters=[*others, *keywords])
        if function.__doc__ and options.__doc__:  # Python's -OO drops docstrings.
            _, _, descriptions = inspect.cleandoc(options.__doc__).partition("\n\n")
            function.__doc__ = f"{inspect.cleandoc(function.__doc__)}\n\n{descriptions}"
        return function

    return decorate


def document_tuple_fields(kind: Any) -> None:
    """Gives each field of a named tuple the text that the class's docstring has for it."""
    text = inspect.cleandoc(kind.__doc__ or "")
    for name, description in re.findall(r"^    (\w+): (.+(?:\n        .+)*)", text, re.MULTILINE):
        getattr(kind, name).__doc__ = " ".join(description.split())
