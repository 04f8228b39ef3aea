"""For the tests that use taskctl as a shell would, in a scratch folder with a worker of its own."""

import json
import os
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np

BUILD = Path(os.environ["CHIPD_BUILD"])
ROOT = Path(__file__).resolve().parents[2]
TASKCTL = BUILD / "bin/taskctl"
RANDOM = np.random.default_rng(3)
WORKERS = {}
DEVICE = os.environ.get("CHIPD_TEST_DEVICE", "cpu")


def eventually(condition):
    """Returns what the condition gives, once that is true."""
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "never true"
        time.sleep(0.01)
    return result


def check_clean_exit(worker):
    """Stops a worker unless a test has done so. A sanitizer's report shows in its exit status."""
    if worker.returncode is None:
        worker.terminate()
        assert worker.wait() == 0, f"{worker.args} exited with {worker.returncode}"


def start_worker(name, *flags, discrete=False, shuffle=None, under=(), **environment):
    """The first two options are the settings of the same names that the tests in C have."""
    # A folder holds one worker for each device.
    os.makedirs(name + ".d", exist_ok=True)
    socket = os.path.abspath(f"{name}.d/{name}")
    program = "bin/chipd" if shuffle is None else "tests/chipd-shuffled"
    environment["CHIPD_TEST_SHUFFLE"] = str(shuffle)
    if discrete:
        Path(socket + ".shim").write_bytes(b"\1")
        environment["CHIPD_TEST_SHIM"] = socket + ".shim"
        environment["LD_PRELOAD"] = str(BUILD / "tests/driver_shim.so")
        environment["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    command = [*under, BUILD / program, "--listen", socket, "--device", DEVICE, *flags]
    worker = WORKERS[socket] = subprocess.Popen(command, env=os.environ | environment)
    unittest.addModuleCleanup(check_clean_exit, worker)

    def is_ready():
        assert worker.poll() is None
        return b'"ready"' in taskctl("status", "--json", "--worker", socket, status=None).stdout

    eventually(is_ready)
    return socket


def stop_worker(socket, how=signal.SIGTERM):
    WORKERS[socket].send_signal(how)
    WORKERS[socket].wait()


def enter_scratch_folder(with_worker=True, one_cache=False):
    """`one_cache` saves compiling again for each worker, if no two of them ever compile at once."""
    folder = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(folder.cleanup)
    os.chdir(folder.name)
    os.environ["CHIPD_RUNTIME_DIR"] = folder.name
    os.environ["CHIPD_CACHE_DIR"] = folder.name + "/cache"
    os.environ["CHIPD_PASS_ENV"] = "CHIPD_TEST_*"
    if one_cache:
        os.mkdir("pocl")
        os.environ["POCL_CACHE_DIR"] = os.environ["CHIPD_ALLOW_WRITE"] = folder.name + "/pocl"
        os.environ["CHIPD_PASS_ENV"] += ":POCL_CACHE_DIR"
    os.environ.pop("CHIPD_TENANT", None)
    os.environ["CHIPD_CRASH_DELAY"] = "0"
    os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"
    os.environ.pop("CHIPD_WORKER", None)
    if with_worker:
        os.environ["CHIPD_WORKER"] = start_worker("worker.sock")


def taskctl(*words, status=0, **options):
    done = subprocess.run([TASKCTL, *words], capture_output=True, **options)
    assert status is None or done.returncode == status, (words, done)
    return done


def as_json(*words, status=0):
    return json.loads(taskctl(*words, "--json", status=status).stdout)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())
    return path


def values(*words):
    """The results of a submit, by name."""
    return {name: got["values"] for name, got in as_json("submit", *words)["results"].items()}


class Case(unittest.TestCase):
    def same(self, got, wanted):
        self.assertEqual((got.dtype, got.shape), (wanted.dtype.newbyteorder("="), wanted.shape))
        self.assertTrue(np.array_equal(got, wanted), (got, wanted))

    def copied(self, source, *options):
        taskctl("copy", source, "got.npy", *options)
        return np.load("got.npy")

    def refused(self, text, *words, status=2):
        self.assertIn(text, taskctl(*words, status=status).stderr.decode())
