"""The peers in Python: peers.py LIBRARY BYTES DEVICE WORKER. For chipd's own package, both sides.

Each line of stdin is the name of some work and a count. The answer is a line of seconds for each
time that it is done. Results are checked after the first line that names it.
"""

import atexit
import math
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import chipd

# The work to time, and a check of its result.
Work = tuple[Callable[[], object], Callable[[], bool]]
# Each is prepared when it is first asked for.
Works = dict[str, Callable[[], Work]]

SMALL_WORDS = 256
DASK_BLOCKS = 500
TWICE = """extern "C" __global__ void twice(const unsigned *given, unsigned *result) {
    result[threadIdx.x] = 2 * given[threadIdx.x] + 1; }"""
TWICE_IN_OPENCL = """kernel void twice(global const uint *given, global uint *result) {
    result[get_global_id(0)] = 2 * given[get_global_id(0)] + 1; }"""
# In place of the C library's headers, which NVRTC lacks.
STANDARD = """typedef unsigned short uint16_t; typedef unsigned uint32_t;
#define INFINITY __int_as_float(0x7f800000)
"""


def square_of(size: int) -> "np.ndarray":
    """Returns the square of floats that chipd-bench makes of so many bytes."""
    side = math.isqrt(size // 4)
    return (np.arange(side * side, dtype=np.int32) % 2039).astype(np.float32).reshape(side, side)


def require_device(name: str, wanted: str) -> None:
    """Exits unless the library's device is the worker's."""
    if name != wanted:
        print(f"its first device is {name}, not the worker's", flush=True)
        sys.exit(1)


def fastest_of(*ways: Callable[[], object]) -> Callable[[], object]:
    """Returns the way whose best of four tries is fastest."""
    return min(ways, key=lambda way: min(seconds_of(way) for _ in range(4)))


def with_numpy(size: int, device: str) -> Works:
    square = square_of(size)
    result = np.ones(square.shape, np.float16)
    return {
        "cast": lambda: (
            lambda: np.copyto(result, square.T, casting="unsafe"),
            lambda: bool(np.array_equal(result[1], square[:, 1])),
        )
    }


def turn_in_torch(size: int, is_staged: bool) -> Work:
    """Uploads the square transposed and as f16. If staged, it is converted on the device."""
    import torch

    square = torch.from_numpy(square_of(size))
    result = torch.zeros(square.shape, dtype=torch.float16, device="cuda")

    def run() -> None:
        result.copy_((square.cuda() if is_staged else square).T)
        torch.cuda.synchronize()

    return run, lambda: bool(torch.equal(result[1].float().cpu(), square[:, 1]))


def small_in_torch() -> Work:
    import torch

    host_in = torch.arange(SMALL_WORDS, dtype=torch.int32).pin_memory()
    host_out = torch.zeros_like(host_in).pin_memory()
    ones, given, result = (torch.ones_like(host_in, device="cuda") for _ in range(3))

    def run() -> None:
        given.copy_(host_in, non_blocking=True)
        torch.add(ones, given, alpha=2, out=result)
        host_out.copy_(result)

    return run, lambda: bool(torch.equal(host_out, 2 * host_in + 1))


def with_torch(size: int, device: str) -> Works:
    import torch

    require_device(torch.cuda.get_device_name(0), device)
    return {
        "direct": lambda: turn_in_torch(size, False),
        "staged": lambda: turn_in_torch(size, True),
        "small": small_in_torch,
    }


def upload_in_cupy(size: int) -> Work:
    import cupy

    words = np.arange(size // 4, dtype=np.uint32)
    result = cupy.zeros(words.shape, cupy.uint32)

    def overwrite() -> None:
        result.set(words)
        cupy.cuda.runtime.deviceSynchronize()

    def make_anew() -> None:
        nonlocal result
        result = cupy.asarray(words)
        cupy.cuda.runtime.deviceSynchronize()

    return fastest_of(overwrite, make_anew), lambda: bool(np.array_equal(result.get(), words))


def small_in_cupy() -> Work:
    import cupy

    host_in = np.arange(SMALL_WORDS, dtype=np.uint32)
    host_out = np.zeros_like(host_in)
    given, result = cupy.asarray(host_out), cupy.asarray(host_out)
    twice = cupy.RawKernel(TWICE, "twice")

    def run() -> None:
        given.set(host_in)
        twice((1,), (SMALL_WORDS,), (given, result))
        result.get(out=host_out)

    return run, lambda: bool(np.array_equal(host_out, 2 * host_in + 1))


def attention_in_cupy() -> Work:
    """All views and lists of arguments are made beforehand, so only the launches are timed."""
    import cupy

    folder = Path(__file__).parent
    names = "score", "softmax", "weigh", "merge", "divide"
    source = STANDARD + re.sub("#include <.*>", "", (folder / "attention.cu").read_text())
    module = cupy.RawModule(code=source, name_expressions=names)
    score, softmax, weigh, merge, divide = map(module.get_function, names)
    given = np.load(folder / "attention.npz")
    q, k, v = (cupy.asarray(given[name]) for name in "qkv")
    (_, heads, depth), tokens = q.shape, k.shape[1]
    out = cupy.zeros(q.shape, "f4")
    scores, page = cupy.zeros((heads, tokens), "f4"), cupy.zeros((heads, 2), "f4")
    page_weighed, peak, total, weighed = cupy.zeros((4, heads, depth), "f4")
    each = (1, heads), (depth,)
    count, scale = np.int32(tokens), np.float32(0.125)
    calls: list[tuple[Callable[..., object], tuple[object, ...]]] = []
    for query, pages, result in zip(q, given["table"].tolist(), out, strict=True):
        calls += [(peak.fill, (-np.inf,)), (total.fill, (0,)), (weighed.fill, (0,))]
        for at in pages:
            calls += [
                (score, ((1,), (tokens, heads), (query, k[at], np.int32(depth), scale, scores))),
                (softmax, ((1,), (heads,), (scores, count, page))),
                (weigh, (*each, (scores, v[at], count, page_weighed))),
                (merge, (*each, (page, page_weighed, peak, total, weighed))),
            ]
        calls.append((divide, ((heads,), (depth,), (weighed, total, result))))
    got = np.zeros(out.shape, "f4")

    def run() -> None:
        for call, arguments in calls:
            call(*arguments)
        out.get(out=got)

    return run, lambda: bool(np.allclose(got, given["wanted"], rtol=0, atol=1e-4))


def with_cupy(size: int, device: str) -> Works:
    import cupy

    require_device(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), device)
    return {
        "upload": lambda: upload_in_cupy(size),
        "small": small_in_cupy,
        "attention": attention_in_cupy,
    }


def twice_in_chipd() -> "chipd.Kernel":
    import chipd

    return chipd.Kernel(TWICE_IN_OPENCL).combine(chipd.Kernel(TWICE))


def small_in_chipd(url: str) -> Work:
    import chipd

    host_in = np.arange(SMALL_WORDS, dtype=np.uint32)
    host_out = np.zeros_like(host_in)
    twice = chipd.connect(url).register(twice_in_chipd())
    return (
        lambda: twice(given=host_in, result=chipd.out(host_out)),
        lambda: bool(np.array_equal(host_out, 2 * host_in + 1)),
    )


def with_dask(url: str) -> Works:
    """Each time, the graph is built, two processes run it, and all blocks come back."""
    import chipd.dask
    import dask.array as da
    import distributed

    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    client = distributed.Client(cluster)
    atexit.register(client.shutdown)
    client.register_plugin(chipd.dask.Plugin(url))
    words = da.arange(DASK_BLOCKS * SMALL_WORDS, chunks=SMALL_WORDS, dtype=np.uint32).persist()
    distributed.wait(words)
    twice = chipd.dask.Function(twice_in_chipd())

    def work(build: Callable[[], da.Array]) -> Work:
        wanted = 2 * np.arange(words.size) + 1
        return lambda: build().compute(), lambda: bool(np.array_equal(build().compute(), wanted))

    return {
        "numpy": lambda: work(lambda: words.map_blocks(lambda x: 2 * x + 1, meta=words._meta)),
        "chipd": lambda: work(lambda: twice.map_blocks(given=words, result=chipd.out())),
    }


def seconds_of(work: Callable[[], object]) -> float:
    """Does the work once, and returns how long it took."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def works_of(library: str, size: int, device: str, url: str) -> Works:
    if library.startswith("chipd"):
        return {"small": lambda: small_in_chipd(url)} if library == "chipd" else with_dask(url)
    return {"numpy": with_numpy, "torch": with_torch, "cupy": with_cupy}[library](size, device)


def main(works: Works) -> None:
    """Answers each line of stdin."""
    prepared: dict[str, Work] = {}
    for line in sys.stdin:
        name, count = line.split()
        is_first = name not in prepared
        work, is_right = prepared[name] = works[name]() if is_first else prepared[name]
        seconds = [seconds_of(work) for _ in range(int(count))]
        if is_first and not is_right():
            print("a wrong result")
        print(*seconds, sep="\n", flush=True)


if __name__ == "__main__":
    main(works_of(sys.argv[1], int(sys.argv[2]), *sys.argv[3:]))
