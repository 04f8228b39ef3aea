"""Futures, and the thread that ends them."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import logging
import os
import select
import threading
import time
import weakref
from collections.abc import Callable, Collection, Generator
from typing import Any, TypeVar

from . import _native
from ._errors import CancelledError, Error, UnsupportedError
from ._reports import EMPTY, Report, describe_report

T = TypeVar("T")

# The collector's thread stays so long after its last future.
_LINGER_MS = 1000
# A signal that another thread gets does not wake the main one from a lock, so waits are sliced.
_SLICE_SECONDS = 0.1


def _running_loop() -> asyncio.AbstractEventLoop | None:
    """Returns the event loop that is running on this thread, or None."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class _OnLoop:
    """A callback that must run on an event loop, although futures end on another thread."""

    def __init__(self, loop: asyncio.AbstractEventLoop, callback: Callable[[Any], object]) -> None:
        self._loop, self.callback = loop, callback

    def __call__(self, future: object) -> None:
        with contextlib.suppress(RuntimeError):  # The loop is closed.
            self._loop.call_soon_threadsafe(self.callback, future)


class Future(concurrent.futures.Future[T]):
    """A run or a copy that has been submitted.

    It keeps its tensors alive. Leave their memory alone until it is done.

    It works with `concurrent.futures.wait`, `asyncio.wait` and `await`. Ctrl-C while waiting for it
    cancels it, and so does cancelling a task that awaits it.

    Attributes:
        reports: A `Report` for its run, or one for each member of a group. It is empty until the
            future is done.
    """

    _done_callbacks: list[Callable[[Any], object]]
    reports: tuple[Report, ...] = ()

    def __init__(self, collector: Collector, make_result: Callable[[list[Any]], T]) -> None:
        """Is for chipd's own use. Call `Function.submit` or `Worker.submit_copy`."""
        super().__init__()
        self._collector = collector
        self._make_result: Callable[[list[Any]], T] | None = make_result
        self._job: _native._Job | None = None
        self._is_stopped = False

    @property
    def report(self) -> Report:
        """What its run printed, and the run's profile. Reading this waits for the run."""
        self._wait(None)
        return self.reports[0] if self.reports else EMPTY

    def stop(self) -> None:
        """Asks for the run to be cancelled, and does not wait. The run may still succeed."""
        self._is_stopped = True
        self._collector.cancel(self)

    def cancel(self) -> bool:
        """Stops the run, also on the device, and waits until its tensors are free.

        That takes a second if a kernel has to be killed. It returns False if the run has succeeded
        or failed instead.

        On the thread of a running event loop it does not wait, and so returns False if the run has
        yet to stop. Await the future, or give it to `asyncio.wait`, to see how it ends.
        """
        self.stop()
        if _running_loop() is None:
            self._collector.wait([self])
        return self.cancelled()

    def running(self) -> bool:
        """Returns True from the submission until the end, also while the worker has it queued."""
        return self._job is not None and not self.done()

    def add_done_callback(self, fn: Callable[[Any], object]) -> None:
        """Has `fn` called with the future once it is done, on the thread that ends futures."""
        # asyncio.wait takes any future for one of its own, and its callback is not thread-safe.
        is_from_asyncio = getattr(fn, "__module__", None) == asyncio.wait.__module__
        if is_from_asyncio and (loop := _running_loop()):
            fn = _OnLoop(loop, fn)
        super().add_done_callback(fn)

    def remove_done_callback(self, fn: Callable[[Any], object]) -> int:
        """Takes a callback back, as with asyncio's futures. Returns how often it had been added."""
        with self._condition:
            before = self._done_callbacks
            self._done_callbacks = [
                each for each in before if (each.callback if type(each) is _OnLoop else each) != fn
            ]
            return len(before) - len(self._done_callbacks)

    def _wait(self, timeout: float | None) -> None:
        """Waits until it is done or the time is up. Ctrl-C cancels it, and is raised afterwards."""
        try:
            self._collector.wait([self], timeout)
        except KeyboardInterrupt:
            self.stop()
            self._collector.wait([self])
            raise

    def result(self, timeout: float | None = None) -> T:
        """Waits, and returns what the call would have returned or raises its error.

        After `timeout` seconds it raises `TimeoutError`, and the run goes on.
        """
        self._wait(timeout)
        return super().result(0)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Waits, and returns the run's error, or None if the run has succeeded.

        After `timeout` seconds it raises `TimeoutError`, and the run goes on.
        """
        self._wait(timeout)
        return super().exception(0)

    def __await__(self) -> Generator[Any, None, T]:
        """Gives what `result` gives, without blocking the event loop."""
        return self._until_done().__await__()

    async def _until_done(self) -> T:
        if not self.done():
            ended = asyncio.Event()
            self.add_done_callback(_OnLoop(asyncio.get_running_loop(), lambda _: ended.set()))
            try:
                await ended.wait()
            except asyncio.CancelledError:
                self.stop()
                await ended.wait()
                raise
        if self.cancelled():
            raise asyncio.CancelledError
        return super().result(0)

    def _end(self, error: Error | None, parts: list[tuple[object, _native._Report | None]]) -> None:
        """Makes it done. `parts` has the outputs and the report of each run."""
        described = [describe_report(report) for _, report in parts]
        self.reports = tuple(report for report, _ in described)
        error = error or next((missing for _, missing in described if missing), None)
        make_result, self._make_result = self._make_result, None
        assert make_result
        if isinstance(error, CancelledError) and self._is_stopped:
            super().cancel()
            self.set_running_or_notify_cancel()
        elif error:
            error.report = self.reports[error.member or 0] if self.reports else None
            self.set_exception(error)
        else:
            self.set_result(make_result([outputs for outputs, _ in parts]))


class Collector:
    """Ends the futures of one connection or group.

    It does so on a thread of its own, which stays while there are futures, and for a second longer.
    """

    _all: weakref.WeakSet[Collector] = weakref.WeakSet()

    def __init__(self, connection: _native._Connection) -> None:
        self._connection = connection
        self._begin()
        self._all.add(self)

    def _begin(self) -> None:
        """Sets up the state of a collector with no futures and no thread."""
        self.pending: set[Future[Any]] = set()
        self._thread: threading.Thread | None = None
        self._thread_lock = threading.RLock()
        self._job_lock = threading.RLock()  # So that none is destroyed while it is cancelled.
        self._poll = select.poll()

    def start(
        self, submit: Callable[[Future[T]], object], make_result: Callable[[list[Any]], T]
    ) -> Future[T]:
        """Returns a new future, after `submit` has given it to the compiled part.

        `make_result` gets a list of each run's outputs. The future keeps that function until it
        ends, and with it whatever the function refers to.
        """
        future = Future(self, make_result)
        try:
            with self._thread_lock:
                self.pending.add(future)
                if self._thread is None:
                    self._start_thread()
            submit(future)
        except BaseException:
            future._is_stopped = True
            if not self.cancel(future):
                self.pending.discard(future)
                concurrent.futures.Future.cancel(future)  # For whoever has begun to wait for it.
            raise
        return future

    def _start_thread(self) -> None:
        fd = _native.event_fd(self._connection)
        thread = threading.Thread(target=self._collect, args=[fd], name="chipd", daemon=True)
        try:
            thread.start()
        except RuntimeError:
            os.close(fd)
            raise
        self._thread = thread

    def _collect(self, fd: int) -> None:
        """Is the collector's thread. `fd` is readable while a job has ended."""
        with self._thread_lock:
            self._poll = select.poll()
            self._poll.register(fd, select.POLLIN)
        while True:
            if self._end_one(_LINGER_MS):
                continue
            with self._thread_lock:
                if not self.pending:
                    self._thread = None
                    os.close(fd)
                    return

    def _end_one(self, timeout_ms: float) -> bool:
        """Ends one future, or waits for one to be ready. Returns False if the time ran out."""
        with self._job_lock:
            ended = _native.next_ended(self._connection)
        if ended is None:
            return bool(self._poll.poll(timeout_ms))
        future, error, parts = ended
        try:
            future._end(error, parts)
        except BaseException:  # From a callback. The other futures must still end.
            logging.getLogger("chipd").exception("a future's callback has failed")
        self.pending.discard(future)
        return True

    def cancel(self, future: Future[Any]) -> bool:
        """Asks for a future's job to be cancelled, and returns whether that is in flight."""
        with self._job_lock:
            return future._job is not None and _native.job_cancel(future._job)

    def wait(self, futures: Collection[Future[Any]], timeout: float | None = None) -> bool:
        """Waits until all the futures are done. Returns False if the time is up first."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        for future in futures:
            while not future.done():
                seconds = min(deadline - time.monotonic(), _SLICE_SECONDS)
                if seconds <= 0:
                    return False
                if threading.current_thread() is self._thread:  # In another's callback.
                    self._end_one(seconds * 1000)
                    continue
                with contextlib.suppress(TimeoutError, concurrent.futures.CancelledError):
                    concurrent.futures.Future.exception(future, seconds)
        return True

    def in_flight(self) -> list[Future[Any]]:
        """Returns the futures that have a job and have not ended."""
        return [future for future in self.pending.copy() if future._job is not None]

    @classmethod
    def _fail_all_in_child(cls) -> None:
        """Fails every future in the child of a fork, where nothing would ever end them."""
        for collector in list(cls._all):
            pending = collector.pending
            collector._begin()
            for future in pending:
                # Anew, since a thread that is gone may hold its lock. That drops its callbacks.
                concurrent.futures.Future.__init__(future)
                future._job = None
                future.set_exception(UnsupportedError("a future ends in its own process only"))


os.register_at_fork(after_in_child=Collector._fail_all_in_child)
