"""What a worker says of itself."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from . import _native


@dataclass(frozen=True)
class Device:
    """An accelerator on a worker's host.

    Attributes:
        selector: The text that chooses this device, such as "opencl:gpu:0".
        name: The name that its driver gives it.
        platform: The name of its platform.
        driver: The version of its driver.
        uuid: Its unique id, or "" if the driver gives none.
        memory_bytes: The size of its memory.
        max_buffer_bytes: The size of the largest buffer that it can allocate.
        compute_units: The number of its compute units.
    """

    selector: str
    name: str
    platform: str
    driver: str
    uuid: str
    memory_bytes: int
    max_buffer_bytes: int
    compute_units: int


@dataclass(frozen=True)
class WorkerInfo:
    """What a worker says of itself and of the connection. `Worker.info` has it.

    Attributes:
        url: The worker's address.
        version: The worker's version of chipd.
        transport: How messages travel: "channel" through shared memory, or "nng" through a socket.
        device: The worker's device, or the last one that it had.
        devices: All devices on its host.
        user: Who the worker takes the caller for: a uid, "CN=NAME" for a certificate, or
            "anonymous".
        account: The uid's name on the worker's host if it has one, and otherwise the same as
            `user`.
        tenant: The label of the connection's tenant, or "" for the user's default.
        device_quota: How many bytes of the device's memory the user may hold.
        timeout: The seconds that a run gets if it sets no timeout.
        is_private: Whether the worker was started for this connection, and ends with it.
        is_remote: Whether the connection goes over the network.
        is_operator: Whether the user may operate the worker, and see all its tenants.
        is_confined: Whether the worker's executors run in a sandbox.
    """

    url: str
    version: str
    transport: str
    device: Device
    devices: tuple[Device, ...]
    user: str
    account: str
    tenant: str
    device_quota: int
    timeout: float
    is_private: bool
    is_remote: bool
    is_operator: bool
    is_confined: bool


@dataclass(frozen=True)
class Stats:
    """The counters that `taskctl status` shows. They are one tenant's, unless it says otherwise.

    Attributes:
        uptime_ms: How long the worker has been running.
        supervisor_pid: The process id of the worker's supervisor.
        executor_pid: The process id of the tenant's executor, or 0 while there is none.
        executor_restarts: How often the executor has been replaced.
        connections: How many connections are open.
        callables: How many callables are registered.
        compilations: How many kernels have been compiled.
        runs_done: How many runs have succeeded.
        runs_failed: How many runs have failed.
        tasks: How many tasks have run.
        requests_in_flight: How many requests have not been answered yet.
        bytes_uploaded: The bytes moved to the device's memory. Memory that is used in place does
            not count.
        bytes_downloaded: The bytes moved back from there.
        device_bytes: The device's memory that the pools hold, in use or not.
        device_allocations: How often memory has been allocated from the driver.
        shared_bytes: The size of all shared buffers.
        cache_hits: How many kernels came from the disk instead of the compiler.
        runs_replayed: How many runs were tried again after an executor died.
        residents: How many resident tensors there are.
        spare_executors: How many executors the whole worker has ready as replacements.
        device_lost: 1 while no new executor can open the device, and otherwise 0.
        state: The worker's state: "ready", "starting", "draining" or "no device".
        graphs_built: How many of the driver's graphs have been built, each for a segment of a
            composite's tasks.
        graph_tasks: How many tasks ran by replaying such a graph.
        graph_patches: How many commands of such graphs were changed for new arguments.
    """

    # The fields must be in the order of chipd_worker_stats.
    uptime_ms: int
    supervisor_pid: int
    executor_pid: int
    executor_restarts: int
    connections: int
    callables: int
    compilations: int
    runs_done: int
    runs_failed: int
    tasks: int
    requests_in_flight: int
    bytes_uploaded: int
    bytes_downloaded: int
    device_bytes: int
    device_allocations: int
    shared_bytes: int
    cache_hits: int
    runs_replayed: int
    residents: int
    spare_executors: int
    device_lost: int
    state: str
    graphs_built: int
    graph_tasks: int
    graph_patches: int


@dataclass(frozen=True)
class RunInfo:
    """A run that is in flight.

    Attributes:
        callable: The name of its callable.
        stage: One of "queued", "compiling" and "running".
        age_ms: How long it has been in flight.
        tasks: How many of a composite's tasks have ended.
    """

    callable: str
    stage: str
    age_ms: int
    tasks: int


@dataclass(frozen=True)
class Tenant:
    """One user's share of a worker, with its own executor, resident tensors and caches.

    Attributes:
        user: Whose it is, as in `WorkerInfo.user`.
        account: The user's name, as in `WorkerInfo.account`.
        label: What tells it from the user's other tenants. It is "" for the default.
        stats: Its counters.
        runs: The oldest 16 of its runs that are in flight.
    """

    user: str
    account: str
    label: str
    stats: Stats
    runs: tuple[RunInfo, ...]


def describe_worker(connection: _native._Connection) -> WorkerInfo:
    """Returns what the connection's worker has said of itself."""
    url, version, transport, own, listed, user, account, tenant, quota, timeout_ms, flags = (
        _native.worker_inspect(connection)
    )
    devices = tuple(Device(*each) for each in listed)
    is_private, is_remote, is_operator, is_confined = flags
    return WorkerInfo(
        url=url,
        version=version,
        transport="nng" if transport == 1 else "channel",
        device=Device(*own),
        devices=devices,
        user=user,
        account=account,
        tenant=tenant,
        device_quota=quota,
        timeout=timeout_ms / 1000,
        is_private=is_private,
        is_remote=is_remote,
        is_operator=is_operator,
        is_confined=is_confined,
    )


def describe_stats(given: _native._Stats) -> Stats:
    """Returns the counters, from the compiled part's tuple."""
    names = (each.name for each in dataclasses.fields(Stats))
    counters, state = given
    values: dict[str, Any] = dict(zip(names, counters, strict=True))
    values["state"] = state
    return Stats(**values)


def describe_tenants(connection: _native._Connection) -> list[Tenant]:
    """Asks the worker for the tenants that the caller may see."""
    return [
        Tenant(user, account, label, describe_stats(stats), tuple(RunInfo(*run) for run in runs))
        for user, account, label, stats, runs in _native.worker_tenants(connection)
    ]
