"""The exceptions. There is one for each status of the C library, and they are of three kinds."""

from __future__ import annotations

import concurrent.futures
from typing import TYPE_CHECKING, ClassVar

from ._text import safe_text

if TYPE_CHECKING:
    from ._reports import Report


class Error(Exception):
    """The base of all of chipd's exceptions. Its text is the library's or the worker's message.

    Its three kinds are `UsageError`, `RunError` and `WorkerError`.

    Attributes:
        code: The stable name of the status, as in taskctl's JSON.
        member: The index of the worker that failed, if the error comes from a group. Otherwise
            None.
        report: What the run printed, and its profile, if the error comes from a future. Otherwise
            None.
    """

    code: ClassVar[str] = "error"
    member: int | None = None
    report: Report | None = None

    def __str__(self) -> str:
        """Returns the message, with the characters that a terminal would obey escaped."""
        # A message may quote a name, a path or a compiler's log.
        return safe_text(super().__str__())


class UsageError(Error):
    """Something that was given is wrong, and nothing has run."""


class ArgumentError(UsageError, ValueError):
    """An argument, an option or the shape of a launch is wrong."""

    code = "argument"


class CallableError(UsageError, ValueError):
    """A callable is corrupt, truncated or inconsistent."""

    code = "callable"


class NotFoundError(UsageError, LookupError):
    """There is no such callable, resident tensor or field."""

    code = "not_found"


class LimitError(UsageError):
    """Something is over one of chipd's limits."""

    code = "limit"


class UnsupportedError(UsageError):
    """The request is valid, but this device, version or process cannot carry it out."""

    code = "unsupported"


class FileError(UsageError, OSError):
    """A file could not be read or written."""

    code = "file"


class BuildError(UsageError):
    """A kernel or an orchestration did not compile or load. The message has the compiler's log."""

    code = "build"


class RunError(Error):
    """The run failed or was stopped. The worker goes on, and so does the connection."""

    code = "run"


class ExecutorDiedError(RunError):
    """The worker's process that held the device died under the run, as when a kernel crashes."""

    code = "executor_died"


class DataLostError(RunError):
    """A tensor's content is gone or incomplete, because of an earlier failure.

    Overwrite the tensor, or accept it as it is with `Worker.clear_mark`.
    """

    code = "data_lost"


class DeliveryError(RunError):
    """The run succeeded, but its outputs arrived only in part."""

    code = "delivery"


class NoMemoryError(RunError, MemoryError):
    """The host's or the device's memory has run out, or file descriptors have."""

    code = "no_memory"


class CancelledError(RunError, concurrent.futures.CancelledError):
    """The run was cancelled."""

    code = "cancelled"


class DeadlineError(RunError):
    """The run was stopped because it had not ended by its deadline."""

    code = "deadline"


class WorkerError(Error):
    """The worker is absent, or it refuses the request."""


class UnreachableError(WorkerError, ConnectionError):
    """No worker answers, or the connection is closed. The request did not run."""

    code = "unreachable"


class OutcomeUnknownError(WorkerError, ConnectionError):
    """The worker went away after the run was sent, so the run may or may not have happened."""

    code = "outcome_unknown"


class BusyError(WorkerError):
    """The worker has too many requests, connections or executors to take this one now."""

    code = "busy"


class ProtocolError(WorkerError):
    """A message was malformed, or the client and the worker have no version in common."""

    code = "protocol"


class NoDeviceError(WorkerError):
    """No device matches the selector, or the worker cannot open its device."""

    code = "no_device"


class DeniedError(WorkerError, PermissionError):
    """This user may not do that."""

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
    """Returns the exception for a status's name. `member` is -1 unless a group's worker failed."""
    if code == UnsupportedError.code and " fork" in message:
        message = _AFTER_A_FORK
    error = _BY_CODE.get(code, Error)(message)
    if member >= 0:
        error.member = member
    return error


def add_context(context: str, error: Error) -> Error:
    """Puts where the error happened in front of its message, and returns the same error."""
    error.args = (f"{context}: {error}",)
    return error
