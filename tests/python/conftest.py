"""Real workers in a scratch folder. CHIPD_TEST_DEVICE chooses another device that takes OpenCL."""

import os
import subprocess

import chipd
import pytest
from helpers import ADD, BUILD, DEVICE, MOODY, eventually


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    for name in "CHIPD_WORKER", "CHIPD_TENANT":
        os.environ.pop(name, None)
    os.environ.update(
        CHIPD_RUNTIME_DIR=str(folder),
        CHIPD_CACHE_DIR=str(folder / "cache"),
        CHIPD_CRASH_DELAY="0",
        POCL_DEVICES="pthread pthread",
        POCL_WORK_GROUP_SPECIALIZATION="0",
    )


class Daemon:
    def __init__(self, path, device=DEVICE):
        self.path, self.device = path, device
        path.parent.mkdir(exist_ok=True)
        self.start()

    def start(self):
        command = [BUILD / "bin/chipd", "--listen", self.path, "--device", self.device]
        self.process = subprocess.Popen(command)
        eventually(self.is_ready)

    def is_ready(self):
        assert self.process.poll() is None
        try:
            with chipd.connect(self.path) as worker:
                return worker.status().state == "ready"
        except chipd.UnreachableError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        self.process.wait()


@pytest.fixture(scope="session")
def daemons(tmp_path_factory, environment):
    """Two workers; on PoCL, on two devices. A test that kills one starts it again."""
    folder = tmp_path_factory.mktemp("d")
    devices = ["cpu:0", "cpu:1"] if DEVICE == "cpu" else [DEVICE] * 2
    both = [Daemon(folder / f"{at}/w.sock", device) for at, device in enumerate(devices)]
    yield both
    for each in both:
        each.stop()


@pytest.fixture
def worker(daemons):
    with chipd.connect(daemons[0].path) as connected:
        yield connected


@pytest.fixture
def add(worker):
    return worker.kernel(ADD)


@pytest.fixture
def moody(worker):
    return worker.kernel(MOODY, name="moody.cl")
