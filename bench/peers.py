"""The peers of copies and uploads: peers.py LIBRARY BYTES DEVICE.

Each line of stdin is the name of some work and a count. The answer is a line of seconds for each
time that it is done. Results are checked at the end of the first.
"""

import math
import sys
import time
from collections.abc import Callable

import numpy as np

Work = tuple[Callable[[], object], Callable[[], bool]]


def square_of(size: int) -> "np.ndarray":
    side = math.isqrt(size // 4)
    return (np.arange(side * side, dtype=np.int32) % 2039).astype(np.float32).reshape(side, side)


def require_device(name: str, wanted: str) -> None:
    if name != wanted:
        print(f"its first device is {name}, not the worker's", flush=True)
        sys.exit(1)


def with_numpy(size: int, device: str) -> dict[str, Work]:
    square = square_of(size)
    result = np.ones(square.shape, np.float16)
    return {
        "cast": (
            lambda: np.copyto(result, square.T, casting="unsafe"),
            lambda: bool(np.array_equal(result[1], square[:, 1])),
        )
    }


def with_torch(size: int, device: str) -> dict[str, Work]:
    import torch

    require_device(torch.cuda.get_device_name(0), device)
    square = torch.from_numpy(square_of(size))
    result = torch.zeros(square.shape, dtype=torch.float16, device="cuda")

    def is_right() -> bool:
        right = torch.equal(result[1].float().cpu(), square[:, 1])
        result.zero_()
        return bool(right)

    return {
        "direct": (lambda: (result.copy_(square.T), torch.cuda.synchronize()), is_right),
        "staged": (lambda: (result.copy_(square.cuda().T), torch.cuda.synchronize()), is_right),
    }


def with_cupy(size: int, device: str) -> dict[str, Work]:
    import cupy

    require_device(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), device)
    words = np.arange(size // 4, dtype=np.uint32)
    result = cupy.zeros(words.shape, cupy.uint32)

    def overwrite() -> None:
        result.set(words)
        cupy.cuda.runtime.deviceSynchronize()

    def make_anew() -> None:
        nonlocal result
        result = cupy.asarray(words)
        cupy.cuda.runtime.deviceSynchronize()

    ways: list[Callable[[], None]] = [overwrite, make_anew]
    fastest = min(ways, key=lambda way: min(seconds_of(way) for _ in range(4)))
    return {"upload": (fastest, lambda: bool(np.array_equal(result.get(), words)))}


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main(library: str, size: int, device: str) -> None:
    works = {"numpy": with_numpy, "torch": with_torch, "cupy": with_cupy}[library](size, device)
    checked = set()
    for line in sys.stdin:
        name, count = line.split()
        work, is_right = works[name]
        for _ in range(int(count)):
            seconds = seconds_of(work)
            print(seconds if name in checked or is_right() else "a wrong result", flush=True)
            checked.add(name)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
