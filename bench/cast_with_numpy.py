"""The peer of a transposing cast: print the seconds that NumPy takes for a square of this side."""

import sys
import time

import numpy as np


def main(side: int) -> None:
    square = (np.arange(side * side, dtype=np.int32) % 2039).astype(np.float32).reshape(side, side)
    result = np.ones((side, side), np.float16)
    started = time.perf_counter()
    np.copyto(result, square.T, casting="unsafe")
    seconds = time.perf_counter() - started
    if not np.array_equal(result[1], square[:, 1]):
        sys.exit("NumPy gave a wrong result")
    print(seconds)


if __name__ == "__main__":
    main(int(sys.argv[1]))
