"""Text for people: other people's words made harmless, and hints for misspelt names."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable

# Terminals obey the control characters, and the others break a line or reverse its direction.
_UNSAFE = r"\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
_UNSAFE_IN_TEXT = re.compile(rf"[{_UNSAFE}]|\r(?!\n)")
_UNSAFE_IN_LINE = re.compile(rf"[{_UNSAFE}\t\n\r]")
_MOST_LISTED = 12


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def safe_text(text: str) -> str:
    """Replaces what a terminal would obey with Python's escapes. Tabs and line ends stay."""
    return _UNSAFE_IN_TEXT.sub(_escape, text)


def safe_line(text: object) -> str:
    """Is like `safe_text`, but also escapes tabs and line ends, as a name or a repr needs."""
    return _UNSAFE_IN_LINE.sub(_escape, str(text))


def hint(typed: str, names: Collection[str]) -> str:
    """Returns the end of a message: the name that was probably meant, or else the first names."""
    by_lower_case = {name.lower(): name for name in names}
    if nearest := difflib.get_close_matches(typed.lower(), by_lower_case, 1):
        return f"; did you mean {by_lower_case[nearest[0]]!r}?"
    listed = ", ".join(map(repr, list(names)[:_MOST_LISTED])) or "none"
    more = len(names) - _MOST_LISTED
    return f"; there are {listed}" + (f" and {more} more" if more > 0 else "")


def check_options(subject: str, given: Iterable[str], known: Collection[str]) -> None:
    """Raises TypeError for an unknown keyword, as Python does."""
    for name in given:
        if name not in known:
            raise TypeError(f"{subject} has no option {name!r}{hint(name, sorted(known))}")
