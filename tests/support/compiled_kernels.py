"""For the tests of what compilers reveal: a composite that passes a slice, and a reader of what a
device binary has stored."""

import hashlib
import struct
from pathlib import Path

from support.shell import taskctl, values, write

SLICING = """#include <chipd/orchestration.h>
CHIPD_SIGNATURE(run, "inout x: f32[N], start: i32");
int run(chipd_orch *orch) {
    int32_t start;
    chipd_orch_scalar_named(orch, "start", CHIPD_I32, &start);
    chipd_orch_tensor x = chipd_orch_tensor_named(orch, "x");
    chipd_orch_tensor part = CHIPD_SLICE(orch, &x, chipd_range(start, start + 8));
    CHIPD_SUBMIT(orch, 0, &(chipd_launch){CHIPD_GRID(1)}, chipd_inout(&part));
    return 0;
}"""
COMPILED, PRINTS, ALIGNMENT = 9, 3, 4  # numbers of fields in callable.proto
HEADER_BYTES = 56


def run_on_slice(child, *pack_options, start=1):
    """Returns the 8 elements that the child was given out of 0, 1, 2 and so on, after its run."""
    taskctl("pack", write("slicing.c", SLICING), child, *pack_options, "-o", "slicing.call")
    x = values("slicing.call", f"--inout=x={list(range(16))}", f"--set=start={start}")["x"]
    assert x[:start] + x[start + 8 :] == [*range(start), *range(start + 8, 16)], x
    return x[start : start + 8]


def decode(message):
    """The fields of a Protocol Buffers message of numbers and bytes, by their numbers."""
    stream = iter(message)

    def number(byte):
        return byte if byte < 128 else byte - 128 + 128 * number(next(stream))

    fields = {}
    for key in stream:
        value = number(next(stream))
        fields[key >> 3] = bytes(next(stream) for _ in range(value)) if key & 7 else value
    return fields


def encode(fields):
    def number(n):
        return bytes([n]) if n < 128 else bytes([128 | n % 128]) + number(n // 128)

    return b"".join(
        bytes([key << 3]) + number(value)
        if isinstance(value, int)
        else bytes([key << 3 | 2]) + number(len(value)) + value
        for key, value in fields.items()
    )


def stored_traits(source, *options):
    """Packs the kernel as device.call. Returns whether that says it prints, and its alignment."""
    taskctl("pack", source, *options, "--for-device", "-o", "device.call")
    compiled = decode(decode(Path("device.call").read_bytes()[HEADER_BYTES:])[COMPILED])
    return bool(compiled.get(PRINTS)), compiled[ALIGNMENT]


def forget_traits(path):
    """Rewrites a device binary as a silent one from before alignments were stored."""
    whole = Path(path).read_bytes()
    fields = decode(whole[HEADER_BYTES:])
    kept = {k: v for k, v in decode(fields[COMPILED]).items() if k not in (PRINTS, ALIGNMENT)}
    body = encode(fields | {COMPILED: encode(kept)})
    head = whole[:16] + struct.pack("<Q", len(body))
    Path(path).write_bytes(head + hashlib.sha256(head + body).digest() + body)
