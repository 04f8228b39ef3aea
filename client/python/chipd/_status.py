"""What a worker says of itself."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from . import _native


@dataclass(frozen=True)
class Device:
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
    url: str
    version: str
    transport: str
    device: Device
    devices: tuple[Device, ...]
    """All on its host."""
    user: str
    account: str
    tenant: str
    device_quota: int
    timeout: float
    """The seconds of a run that sets none."""
    is_private: bool
    is_remote: bool
    is_operator: bool
    is_confined: bool


@dataclass(frozen=True)
class Stats:
    """The counters of `taskctl status`."""

    # In the order of chipd_worker_stats.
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
    callable: str
    stage: str
    age_ms: int
    tasks: int


@dataclass(frozen=True)
class Tenant:
    user: str
    account: str
    label: str
    stats: Stats
    runs: tuple[RunInfo, ...]
    """The oldest 16 that are in flight."""


def describe_worker(connection: _native._Connection) -> WorkerInfo:
    url, version, transport, own, listed, user, account, tenant, quota, timeout_ms, flags = (
        _native.worker_inspect(connection)
    )
    devices = tuple(Device(*each) for each in listed)
    way = "nng" if transport == 1 else "channel"
    return WorkerInfo(
        url,
        version,
        way,
        Device(*own),
        devices,
        user,
        account,
        tenant,
        quota,
        timeout_ms / 1000,
        *flags,
    )


def describe_stats(given: _native._Stats) -> Stats:
    names = (each.name for each in dataclasses.fields(Stats))
    values: dict[str, Any] = dict(zip(names, given[0], strict=True))
    values["state"] = given[1]
    return Stats(**values)


def describe_tenants(connection: _native._Connection) -> list[Tenant]:
    return [
        Tenant(user, account, label, describe_stats(stats), tuple(RunInfo(*run) for run in runs))
        for user, account, label, stats, runs in _native.worker_tenants(connection)
    ]
