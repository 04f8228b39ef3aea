"""The part of `chipd.dask` that runs on Dask's workers.

Each Dask worker has one connection to a chipd. While it has none, its tasks move to other Dask
workers.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import threading
import weakref
from collections.abc import Callable as PythonCallable
from typing import Any, TypeVar, Unpack

import distributed
from distributed.core import Status

from ._callables import Callable
from ._config import Config
from ._errors import DeliveryError, Error, NoDeviceError, OutcomeUnknownError, UnreachableError
from ._functions import Function
from ._help import show_keywords
from ._text import safe_line
from ._worker import ConnectOptions, Worker

T = TypeVar("T")

RESOURCE = "chipd"
_RETRY_SECONDS = 2
_KEPT_FUNCTIONS = 256
_LOSSES = UnreachableError, OutcomeUnknownError, DeliveryError, NoDeviceError

log = logging.getLogger("chipd.dask")


class LazyConnection:
    """A connection that is made when it is needed, and made again once it is lost.

    Any thread may use it.
    """

    def __init__(self, url: str | None, options: ConnectOptions) -> None:
        self._url, self._options = url, options
        self._lock = threading.Lock()
        self._worker: Worker | None = None
        self._functions: dict[tuple[str, Config], Function] = {}
        self.is_offered = False
        """Whether the scheduler knows of the resource."""

    def worker(self) -> Worker:
        """Returns the connection, after making it if need be."""
        with self._lock:
            if self._worker is None:
                made = Worker(self._url, **self._options)
                if (state := made.status().state) not in ("ready", "starting"):
                    made.close()
                    raise NoDeviceError(f"the state of {made.info.url} is '{state}'")
                self._worker = made
            return self._worker

    def drop(self, worker: Worker | None = None) -> None:
        """Closes the connection. If `worker` is given, it does so only if that is still the one."""
        with self._lock:
            dropped = self._worker if worker in (None, self._worker) else None
            if dropped:
                self._worker = None
                self._functions.clear()
        if dropped:
            dropped.close(cancel=True)

    def _function(self, callable: Callable, config: Config) -> Function:
        """Returns the callable's function. The latest few hundred stay registered."""
        key = callable.hash, config
        worker = self.worker()
        if (kept := self._functions.get(key)) and kept.worker is worker:
            return kept
        made = self._guard(worker, lambda: worker.register(callable).configure(config))
        with self._lock:
            self._functions[key] = made
            is_full = len(self._functions) > _KEPT_FUNCTIONS
            oldest = self._functions.pop(next(iter(self._functions))) if is_full else None
        if oldest:
            with contextlib.suppress(Error):
                oldest.worker.unregister(oldest)
        return made

    def _guard(self, worker: Worker, work: PythonCallable[[], T]) -> T:
        """Does the work. Any error that comes of losing the worker becomes `UnreachableError`."""
        try:
            return work()
        except Error as error:
            if not _is_lost(worker, error):
                raise
            self.drop(worker)
            raise UnreachableError(str(error)) from error

    def call(self, callable: Callable, config: Config, work: PythonCallable[[Function], T]) -> T:
        """Gives the callable's function to `work`, and tries once more if the worker is lost.

        So the work must be safe to repeat.
        """

        def attempt() -> T:
            function = self._function(callable, config)
            return self._guard(function.worker, lambda: work(function))

        try:
            return attempt()
        except UnreachableError:
            return attempt()


def _is_lost(worker: Worker, error: Error) -> bool:
    """Says whether an error means that the worker is gone, or has no device any more."""
    if isinstance(error, _LOSSES) or worker.is_closed:
        return True
    try:
        return error.code in ("busy", "cancelled") and worker.status().state != "ready"
    except Error:
        return True


_links: weakref.WeakKeyDictionary[distributed.Worker, LazyConnection] = weakref.WeakKeyDictionary()
_local_link = LazyConnection(None, {})


class Plugin(distributed.WorkerPlugin):
    """Connects each Dask worker to its host's chipd, and gives it the resource "chipd".

    Give it to `distributed.Client.register_plugin`. A Dask worker that cannot reach its chipd is
    without the resource until it can.

    Attributes:
        name: The name by which Dask knows the plugin.
        url: The address of each chipd, or None for the default of each host.
        slots: How many of chipd's tasks a Dask worker runs at once, or None for one in each thread.
        options: The other keywords for `chipd.connect`.
    """

    name = "chipd"

    @show_keywords(ConnectOptions)
    def __init__(
        self, url: object = None, *, slots: int | None = None, **options: Unpack[ConnectOptions]
    ) -> None:
        """Makes the plugin. In `url`, "{name}" stands for the name of each Dask worker."""
        if slots is not None and slots < 1:
            raise ValueError("slots must be 1 or more")
        self.url = None if url is None else str(url)
        self.slots = slots
        self.options = options

    def __repr__(self) -> str:
        return f"<chipd.dask.Plugin for {safe_line(self.url or 'the worker of each host')}>"

    async def setup(self, worker: distributed.Worker) -> None:
        """Connects a Dask worker, and keeps trying if that fails. Dask calls this."""
        url = self.url and self.url.replace("{name}", str(worker.name))
        link = _links[worker] = LazyConnection(url, self.options)
        if error := await self._offer(worker, link):
            log.warning("%s has no chipd yet: %s", worker.name, error)
        self._watch = asyncio.create_task(self._keep_offering(worker, link))

    async def teardown(self, worker: distributed.Worker) -> None:
        """Closes a Dask worker's connection. Dask calls this."""
        if link := _links.pop(worker, None):
            self._watch.cancel()
            await asyncio.to_thread(link.drop)

    async def _offer(self, worker: distributed.Worker, link: LazyConnection) -> Error | None:
        """Connects, and tells the scheduler of the resource. Returns the error if it cannot."""
        try:
            await asyncio.to_thread(link.worker)
        except Error as error:
            return error
        link.is_offered = True
        await worker.set_resources(**{RESOURCE: self.slots or worker.state.nthreads})
        # Only this has the scheduler look at the tasks that no worker could take.
        if worker.status == Status.running:
            worker.status = Status.paused
            worker.status = Status.running
        return None

    async def _keep_offering(self, worker: distributed.Worker, link: LazyConnection) -> None:
        while True:
            await asyncio.sleep(_RETRY_SECONDS)
            if not link.is_offered:
                await self._offer(worker, link)


def _withdraw_resource(address: str, key: Any, dask_scheduler: distributed.Scheduler) -> bool:
    """Takes the resource from a Dask worker, and returns whether it did. It runs on the scheduler.

    The last Dask worker keeps the resource, so that tasks fail instead of waiting for ever.
    """
    holders = dask_scheduler.resources.get(RESOURCE, {})
    if not any(count for holder, count in holders.items() if holder != address):
        return False
    # The worker's own count stays, so the tasks that it has already start, and come here too.
    dask_scheduler.add_resources(address, {RESOURCE: 0})
    if task := dask_scheduler.tasks.get(key):
        task.resource_restrictions = {**(task.resource_restrictions or {}), RESOURCE: 1}
    return True


def _find() -> tuple[distributed.Worker | None, LazyConnection | None]:
    """Returns the Dask worker of the running task, and its connection. Either may be None."""
    try:
        host = distributed.get_worker()
    except ValueError:
        return None, _local_link
    return host, _links.get(host)


def _require(link: LazyConnection | None) -> LazyConnection:
    if link is None:
        raise UnreachableError(
            "this Dask worker has no chipd; call client.register_plugin(chipd.dask.Plugin())"
        )
    return link


def worker() -> Worker:
    """Returns the connection of the Dask worker that is running this task. Do not close it."""
    return _require(_find()[1]).worker()


def _reschedule_elsewhere(host: distributed.Worker, link: LazyConnection) -> None:
    """Moves the running task to another Dask worker. It returns only if none has a chipd."""
    key = host.get_current_task()
    if distributed.get_client().run_on_scheduler(_withdraw_resource, host.address, key):
        link.is_offered = False
        raise distributed.Reschedule


def call(callable: Callable, config: Config, work: PythonCallable[[Function], T]) -> T:
    """Gives `work` the callable's function on this Dask worker's chipd.

    If that chipd is gone, the task moves to another Dask worker.
    """
    host, found = _find()
    link = _require(found)
    if host and not link.is_offered:
        _reschedule_elsewhere(host, link)
    try:
        return link.call(callable, config, work)
    except (UnreachableError, NoDeviceError) as error:
        if host:
            log.warning("%s cannot reach its chipd: %s", host.name, error)
            _reschedule_elsewhere(host, link)
        raise
