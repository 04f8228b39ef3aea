import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CHIPD_BUILD", ROOT / "build"))
DEVICE = os.environ.get("CHIPD_TEST_DEVICE", "cpu")
# For ever on a CPU, and some seconds on a GPU.
ENDLESS = 1 << 50 if DEVICE == "cpu" else 20_000_000
CRASH = -1

ADD = """kernel void add(global const float *a, global const float *b, global float *c) {
    c[get_global_id(0)] = a[get_global_id(0)] + b[get_global_id(0)]; }"""
# Adds 1, after as many turns as `how` says; or crashes.
MOODY = """kernel void moody(volatile global float *x, long how) {
    for (long i = 0; i < how && get_global_id(0) == 0; i++) x[0] = x[0];
    x[how < 0 ? 1L << 44 : get_global_id(0)] += 1; }"""
# Copies floats, although the type of its input does not say so. Y is the type of its output.
THROUGH_BYTES = """kernel void k(global const char *x, global Y *y) {
    ((global float *)y)[get_global_id(0)] = ((global const float *)x)[get_global_id(0)]; }"""


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "never true"
        time.sleep(0.005)
    return result


def floats(*values):
    return np.array(values, "f4")


def same(got, wanted):
    np.testing.assert_array_equal(got, wanted, strict=isinstance(wanted, np.ndarray))


def run_script(text, *words):
    """What a Python of its own prints. It must end well, and say nothing else."""
    command = [sys.executable, "-Wignore::DeprecationWarning", "-c", textwrap.dedent(text), *words]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=60, cwd=Path(__file__).parent
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
