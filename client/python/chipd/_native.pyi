"""The types of the compiled part. Its C and its docstrings are in client/python/native.

The rest of the package is its only user.
"""

from collections.abc import Callable
from types import NotImplementedType
from typing import Any, NewType, TypeAlias

from chipd._arguments import Argument
from chipd._errors import Error
from chipd._futures import Future
from chipd._tensors import Tensor

# All are capsules.
_Record = NewType("_Record", object)
_Callable = NewType("_Callable", object)
_Connection = NewType("_Connection", object)
_Resident = NewType("_Resident", object)
_Plan = NewType("_Plan", object)
_Job = NewType("_Job", object)

_Shape: TypeAlias = tuple[int, ...]
_Sizes: TypeAlias = tuple[int, int, int]
_Call: TypeAlias = tuple[tuple[object, ...], dict[str, object]]
_Axis: TypeAlias = tuple[str | None, int, int]
_Parameter: TypeAlias = tuple[
    str, int, int, str | None, str | None, int, list[_Axis] | None, int, int
]
_Signature: TypeAlias = tuple[str, list[_Parameter]]
_Device: TypeAlias = tuple[str, str, str, str, str, int, int, int]
_Stats: TypeAlias = tuple[_Shape, str]
_Listed: TypeAlias = tuple[str, int, str | None, _Shape, int, int]
_Span: TypeAlias = tuple[int, str, int, int, int, int, int, int]
_Profile: TypeAlias = tuple[int, int, int, list[_Span], list[tuple[int, int]], _Shape, int]
_Report: TypeAlias = tuple[bytes, int, tuple[int, int, int, int, int], _Profile | Error | None]

VERSION: str
MAX_RANK: int
DLPACK_CPU: int
DLPACK_CUDA_HOST: int
DLPACK_ROCM_HOST: int
DLPACK_INT: int
DLPACK_UINT: int
DLPACK_FLOAT: int
DLPACK_BFLOAT: int
DLPACK_COMPLEX: int

def setup(
    make_error: Callable[[str, str, int], Error],
    echo: Callable[[bytes], object],
    tensor_type: type[Tensor],
    argument_type: type[Argument],
    numpy_array_type: type,
    numpy_scalar_type: type,
    /,
) -> None: ...

# Types
def plain_types() -> list[tuple[int, str, int]]: ...
def record_parse(text: str, /) -> _Record: ...
def record_create(
    fields: tuple[tuple[str, int, int, _Record | None, int, _Shape], ...], size: int, /
) -> _Record: ...
def record_inspect(
    record: _Record, /
) -> tuple[str, int, list[tuple[str, int, int, str | None, int, int, _Shape]]]: ...
def dlpack_inspect(
    capsule: object, /
) -> tuple[int, int, tuple[int, int, int], _Shape, _Shape | None, bool]: ...
def dlpack_set_code(capsule: object, code: int, /) -> None: ...
def pack_numbers(numbers: list[Any], dtype: int, /) -> bytes: ...

# Callables
def kernel_create(
    binary: bytes | None,
    path: bytes | None,
    format: int,
    name: str | None,
    entry: str | None,
    options: str | None,
    signature: str | None,
    headers: tuple[tuple[str, str], ...],
    /,
) -> _Callable: ...
def kernel_combine(first: _Callable, second: _Callable, /) -> _Callable: ...
def composite_create(
    binary: bytes,
    name: str | None,
    entry: str | None,
    signature: str | None,
    children: tuple[tuple[int, str | None, _Callable], ...],
    /,
) -> _Callable: ...
def callable_parse(data: bytes, /) -> _Callable: ...
def callable_load(path: bytes, /) -> _Callable: ...
def callable_save(callable: _Callable, path: bytes, /) -> None: ...
def callable_bytes(callable: _Callable, /) -> bytes: ...
def callable_identity(callable: _Callable, /) -> tuple[bytes, int]: ...

_Inspected: TypeAlias = tuple[
    bytes,
    str,
    str,
    str,
    str,
    str,
    _Signature | None,
    list[tuple[int, str, bytes]],
    list[str],
    bytes | None,
]

def callable_inspect(callable: _Callable, /) -> _Inspected: ...

# Workers and groups
def connect_to(
    url: bytes | None,
    device: str | None,
    transport: int,
    private: int,
    tenant: str | None,
    user: str | None,
    tls_dir: bytes | None,
    /,
) -> _Connection: ...
def group_create(members: tuple[_Connection, ...], /) -> _Connection: ...
def group_drain(group: _Connection, /) -> None: ...
def disconnect(connection: _Connection, /) -> None: ...
def worker_inspect(
    worker: _Connection, /
) -> tuple[
    str, str, int, _Device, list[_Device], str, str, str, int, int, tuple[bool, bool, bool, bool]
]: ...
def worker_status(worker: _Connection, /) -> _Stats: ...
def worker_tenants(
    worker: _Connection, /
) -> list[tuple[str, str, str, _Stats, list[tuple[str, str, int, int]]]]: ...
def worker_cancel(worker: _Connection, all_tenants: bool, /) -> None: ...
def worker_reset(worker: _Connection, /) -> None: ...
def worker_release(worker: _Connection, drain_ms: int, /) -> None: ...
def worker_bind(worker: _Connection, device: str | None, /) -> None: ...
def register_callable(connection: _Connection, callable: _Callable, timeout_ms: int, /) -> None: ...
def signature_of(worker: _Connection, callable: _Callable, /) -> _Signature | None: ...
def unregister_callable(worker: _Connection, callable: _Callable, /) -> None: ...
def compile_for_device(worker: _Connection, callable: _Callable, /) -> _Callable: ...

# Memory
def shared_alloc(worker: _Connection, size: int, /) -> tuple[object, int]: ...
def resident_open(worker: _Connection, which: str | Tensor, /) -> tuple[_Resident, _Listed]: ...
def resident_name(resident: _Resident, name: str, /) -> None: ...
def resident_address(resident: _Resident, /) -> int: ...
def resident_close(resident: _Resident, /) -> None: ...
def resident_remove(worker: _Connection, name: str, /) -> None: ...
def resident_list(worker: _Connection, /) -> list[_Listed]: ...
def copy(destination: Tensor, source: Tensor, fills: bool, /) -> None: ...
def copy_submit(
    worker: _Connection, destination: Tensor, source: Tensor, future: Future[Any], /
) -> None: ...
def clear_mark(worker: _Connection, tensor: Tensor, /) -> None: ...

# Runs. NotImplemented says that the arguments must be prepared first.
def plan_create(
    callable: _Callable,
    names: tuple[str, ...],
    indices: dict[str, int],
    directions: bytes,
    dtypes: bytes,
    rank: int,
    grid: _Sizes,
    block: _Sizes,
    offset: _Sizes,
    block_dim: int,
    profile: int,
    queues: int,
    timeout_ms: int,
    priority: int,
    /,
) -> _Plan: ...

class Caller:
    """A call whose arguments are unusual gives them to the subclass's `_prepare` first."""

    def __init__(self, worker: _Connection, plan: _Plan, /) -> None: ...
    def __call__(self, /, *positional: object, **named: object) -> Any: ...

def submit(
    connection: _Connection, plan: _Plan, calls: tuple[_Call, ...], future: Future[Any], /
) -> NotImplementedType | None: ...
def check_arguments(
    plan: _Plan, positional: tuple[object, ...], named: dict[str, object], /
) -> NotImplementedType | None: ...
def shape_of(
    worker: _Connection, plan: _Plan, named: dict[str, object], name: str, /
) -> _Shape | None: ...
def parameter_takes(
    worker: _Connection, plan: _Plan, name: str, dtype: int, record: _Record | None, /
) -> bool: ...
def event_fd(connection: _Connection, /) -> int: ...
def next_ended(
    connection: _Connection, /
) -> tuple[Future[Any], Error | None, list[tuple[object, _Report | None]]] | None: ...
def job_cancel(job: _Job, /) -> bool: ...
