"""What a run leaves besides its outputs."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import NamedTuple

from . import _native
from ._errors import Error
from ._text import safe_text

_KINDS = dict(enumerate(["kernel", "copy", "view", "transfer", "phase"], 1))


class Span(NamedTuple):
    """Its times are nanoseconds from the start of the run."""

    kind: str
    """One of "kernel", "copy", "view", "transfer" or "phase"."""
    name: str
    queue: int
    """-1 for the orchestration's thread, and for the client's transfers."""
    task: int
    """-1 for none."""
    start_ns: int
    end_ns: int
    dispatched_ns: int
    bytes: int


@dataclass(frozen=True, repr=False)
class Profile:
    level: int
    is_cut: bool
    total_ns: int
    spans: tuple[Span, ...]
    """By rising start."""
    edges: tuple[tuple[int, int], ...]
    """From a task to one that follows it, from level 2."""
    critical_path: tuple[int, ...]
    critical_ns: int

    def __repr__(self) -> str:
        return (
            f"<chipd.Profile of level {self.level}: {len(self.spans)} spans in"
            f" {self.total_ns / 1e6:.3f} ms, {self.critical_ns / 1e6:.3f} on the critical path>"
        )


@dataclass(frozen=True)
class Report:
    printed: str = ""
    """Exactly what was printed, with any control characters."""
    printed_more: bool = False
    """Than 64 KiB, and the rest was dropped."""
    profile: Profile | None = None
    """If the run was profiled, as for all below."""
    device_ns: int = 0
    upload_ns: int = 0
    """These four: of large tensors in ordinary memory."""
    upload_bytes: int = 0
    download_ns: int = 0
    download_bytes: int = 0


EMPTY = Report()


def echo(printed: bytes) -> str:
    """What a kernel prints goes where Python's own printing does, with its controls escaped."""
    text = printed.decode(errors="replace")
    if text and sys.stdout is not None:
        shown = safe_text(text)
        try:
            sys.stdout.write(shown)
        except UnicodeError:
            sys.stdout.write(shown.encode("ascii", "replace").decode())
        except (OSError, ValueError):
            pass
    return text


def describe_report(given: _native._Report | None) -> tuple[Report, Error | None]:
    """The error is why its profile is missing."""
    if given is None:
        return EMPTY, None
    printed, printed_more, times, listed = given
    profile = None
    if isinstance(listed, tuple):
        level, is_cut, total_ns, rows, edges, path, critical_ns = listed
        spans = tuple(Span(_KINDS.get(row[0], "unknown"), *row[1:]) for row in rows)
        profile = Profile(level, bool(is_cut), total_ns, spans, tuple(edges), path, critical_ns)
    report = Report(echo(printed), bool(printed_more), profile, *times)
    return report, listed if isinstance(listed, Error) else None
