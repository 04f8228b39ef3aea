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
    """A stretch of time in a profile. Its times are nanoseconds from the start of the run.

    Attributes:
        kind: What the time was spent on: "kernel", "copy", "view", "transfer" or "phase".
        name: The name of the child that ran, or a word such as "copy" or "upload".
        queue: The device's queue. It is -1 for the orchestration's thread and the client's
            transfers.
        task: The task's number, counted from 0 in the order of submission. It is -1 for no task.
        start_ns: When it started.
        end_ns: When it ended.
        dispatched_ns: When the driver got it. Below level 2, this is its start.
        bytes: How many bytes it moved.
    """

    kind: str
    name: str
    queue: int
    task: int
    start_ns: int
    end_ns: int
    dispatched_ns: int
    bytes: int


@dataclass(frozen=True, repr=False)
class Profile:
    """Where a run's time went. A run has one if its `profile` setting is above 0.

    Attributes:
        level: Level 1 times each task. Level 2 adds dispatch times, transfers and edges. Level 3
            adds the phases of the orchestration's thread.
        is_cut: Whether later spans or edges are missing, because there were too many.
        total_ns: How long the run took.
        spans: The spans, in the order of their starts.
        edges: Pairs of a task and a task that had to follow it.
        critical_path: The tasks on the longest way along the edges.
        critical_ns: How long that way took.
    """

    level: int
    is_cut: bool
    total_ns: int
    spans: tuple[Span, ...]
    edges: tuple[tuple[int, int], ...]
    critical_path: tuple[int, ...]
    critical_ns: int

    def __repr__(self) -> str:
        return (
            f"<chipd.Profile of level {self.level}: {len(self.spans)} spans in"
            f" {self.total_ns / 1e6:.3f} ms, {self.critical_ns / 1e6:.3f} on the critical path>"
        )


@dataclass(frozen=True)
class Report:
    """What a run leaves besides its outputs. `Future.report` has it.

    The times and the numbers of bytes are 0 unless the run was profiled.

    Attributes:
        printed: Exactly what the run printed, with any control characters.
        printed_more: Whether it printed more than 64 KiB, so that the rest was dropped.
        profile: The run's `Profile`, or None if it was not profiled.
        device_ns: The time from the start of the first task to the end of the last.
        upload_ns: The time spent on uploading large tensors from ordinary memory.
        upload_bytes: The bytes of those uploads.
        download_ns: The time spent on downloading large tensors into ordinary memory.
        download_bytes: The bytes of those downloads.
    """

    printed: str = ""
    printed_more: bool = False
    profile: Profile | None = None
    device_ns: int = 0
    upload_ns: int = 0
    upload_bytes: int = 0
    download_ns: int = 0
    download_bytes: int = 0


EMPTY = Report()


def echo(printed: bytes) -> str:
    """Writes what a run has printed to `sys.stdout`, with its controls escaped.

    It returns the exact text.
    """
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
    """Returns a run's report, and the reason why its profile is missing or None.

    It also shows what the run has printed.
    """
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
