"""One exception for each status of the C library, under three kinds."""

from __future__ import annotations

import concurrent.futures
from typing import TYPE_CHECKING, ClassVar

from ._text import safe_text

if TYPE_CHECKING:
    from ._reports import Report


class Error(Exception):
    """Any failure of chipd's. Its text is the library's or the worker's message."""

    code: ClassVar[str] = "error"
    """The status's stable name, as in taskctl's JSON."""
    member: int | None = None
    """In a group, the index of the worker that failed."""
    report: Report | None = None
    """Of a future's run: what it printed, and its profile."""

    def __str__(self) -> str:
        # A message may quote a name, a path or a compiler's log.
        return safe_text(super().__str__())


class UsageError(Error):
    """What was given is wrong, and nothing has run."""


class ArgumentError(UsageError, ValueError):
    code = "argument"


class CallableError(UsageError, ValueError):
    code = "callable"


class NotFoundError(UsageError, LookupError):
    code = "not_found"


class LimitError(UsageError):
    code = "limit"


class UnsupportedError(UsageError):
    code = "unsupported"


class FileError(UsageError, OSError):
    code = "file"


class BuildError(UsageError):
    code = "build"


class RunError(Error):
    """The run failed or was stopped. The worker goes on."""

    code = "run"


class ExecutorDiedError(RunError):
    code = "executor_died"


class DataLostError(RunError):
    code = "data_lost"


class DeliveryError(RunError):
    code = "delivery"


class NoMemoryError(RunError, MemoryError):
    code = "no_memory"


class CancelledError(RunError, concurrent.futures.CancelledError):
    code = "cancelled"


class DeadlineError(RunError):
    code = "deadline"


class WorkerError(Error):
    """The worker is absent or refusing."""


class UnreachableError(WorkerError, ConnectionError):
    code = "unreachable"


class OutcomeUnknownError(WorkerError, ConnectionError):
    code = "outcome_unknown"


class BusyError(WorkerError):
    code = "busy"


class ProtocolError(WorkerError):
    code = "protocol"


class NoDeviceError(WorkerError):
    code = "no_device"


class DeniedError(WorkerError, PermissionError):
    code = "denied"


_BY_CODE = {
    each.code: each
    for kind in (UsageError, RunError, WorkerError)
    for each in (kind, *kind.__subclasses__())
    if each.code != Error.code
}


_AFTER_A_FORK = (
    "this process is a fork of one that had connected, so it cannot reach workers. Start it with "
    'the "spawn" method: multiprocessing.get_context("spawn"), or for a PyTorch DataLoader, '
    'multiprocessing_context="spawn". Or let the parent connect only after it has forked'
)


def make_error(code: str, message: str, member: int) -> Error:
    if code == UnsupportedError.code and " fork" in message:
        message = _AFTER_A_FORK
    error = _BY_CODE.get(code, Error)(message)
    if member >= 0:
        error.member = member
    return error


def within(context: str, error: Error) -> Error:
    """The same error, saying where it was."""
    error.args = (f"{context}: {error}",)
    return error
