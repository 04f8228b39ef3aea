"""For the tests that operate a worker: one whose log they read, and runs that they can hold."""

import itertools
import json
import os
import re
import signal
import subprocess
import unittest
from pathlib import Path

from .shell import BUILD, DEVICE, TASKCTL, Case, as_json, eventually, taskctl, write

CHIPD = BUILD / "bin/chipd"
SHIM_FLAGS = ["discrete", "no_device", "context_waits", "nng_is_old"]
NUMBERS = itertools.count()
ADD = ["submit", "add.cl", "--inout=x=[1,2]"]
NEEDS_TLS = unittest.skipUnless(
    b"libmbedx509.so" in TASKCTL.read_bytes(), "this build has no TLS, for its nng is too old"
)


def write_kernels():
    write("add.cl", "kernel void add(global int *x) { x[get_global_id(0)] += 1; }")
    write("stray.cl", "kernel void k(global int *x, long far) { x[far] = 7; }")
    write(
        "held.c",
        """#include <chipd/orchestration.h>
        #include <stdio.h>
        #include <unistd.h>
        CHIPD_SIGNATURE(run, "inout x: i32[N], gate: i32");
        int run(chipd_orch *o) {
            char path[4096];
            int gate;
            chipd_orch_scalar_named(o, "gate", CHIPD_I32, &gate);
            snprintf(path, sizeof path, "%s/gate%d", FOLDER, gate);
            while (access(path, F_OK))
                usleep(1000);
            chipd_orch_tensor x = chipd_orch_tensor_named(o, "x");
            return CHIPD_SUBMIT(o, 0, &(chipd_launch){CHIPD_GRID(x.count)}, chipd_inout(&x));
        }""".replace("FOLDER", json.dumps(os.getcwd())),
    )
    taskctl("pack", "-o", "held.call", "held.c", "add.cl")


class Command:
    """A taskctl that goes on by itself."""

    def __init__(self, *words):
        self.process = subprocess.Popen([TASKCTL, *words, "--json"], stdout=subprocess.PIPE)

    def outcome(self, status=0):
        got = json.loads(self.process.communicate(timeout=60)[0])
        assert self.process.returncode == status, got
        return got

    def error(self, status):
        error = self.outcome(status)["error"]
        return f"{error['code']}: {error['message']}"


class Worker:
    def __init__(self, *flags, folder=None, shim=(), waits=True, listens=True, **environment):
        self.folder = Path(folder or f"w{next(NUMBERS)}").absolute()
        self.folder.mkdir(exist_ok=True)
        self.socket = str(self.folder / "default.sock")
        self.log_path = Path(f"log{next(NUMBERS)}")
        self.shim_path = Path(f"shim{next(NUMBERS)}").absolute()
        self.shim_path.write_bytes(bytes(flag in shim for flag in SHIM_FLAGS))
        environment = {
            "CHIPD_RUNTIME_DIR": str(self.folder),
            "CHIPD_TEST_SHIM": str(self.shim_path),
            "LD_PRELOAD": str(BUILD / "tests/driver_shim.so"),
            "ASAN_OPTIONS": "verify_asan_link_order=0:handle_segv=0",
        } | environment
        usual = ["--listen", self.socket, "--device", DEVICE] if listens else []
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [CHIPD, *usual, *flags], stderr=log, env=os.environ | environment
            )
        if waits:
            self.await_log("serving")

    def set_shim(self, flag, value):
        with self.shim_path.open("r+b") as shim:
            shim.seek(SHIM_FLAGS.index(flag))
            shim.write(bytes([value]))

    def log(self):
        return self.log_path.read_text()

    def await_log(self, pattern, times=1):
        def found():
            has_exited = self.process.poll() is not None
            matches = re.findall(pattern, self.log())
            assert len(matches) >= times or not has_exited, self.log()
            return len(matches) >= times and matches

        return eventually(found)[-1]

    def exit_status(self):
        status = self.process.wait(timeout=60)
        for fault in "Sanitizer", "runtime error", "Assertion `":
            assert fault not in self.log(), self.log()
        return status

    def close(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
            self.process.send_signal(signal.SIGINT)
            assert self.exit_status() == 0, self.log()

    def reload(self):
        """Returns the line that it logs."""
        times = self.log().count("reloaded")
        self.process.send_signal(signal.SIGHUP)
        return self.await_log(".*reloaded.*", times + 1)

    def ask(self, *words, status=0):
        return as_json(*words, "--worker", self.socket, status=status)

    def refusal(self, *words, status=6):
        return Command(*words, "--worker", self.socket).error(status)

    def state(self):
        return self.ask("status")["state"]

    def runs(self):
        return [run for tenant in self.ask("status")["tenants"] for run in tenant["runs"]]

    def hold(self, *words, x="[1,2]"):
        """Starts a run that adds 1 to x once its `gate` is touched, and waits until it runs."""
        number, before = next(NUMBERS), len(self.runs())
        words = words if any("--worker" in word for word in words) else (*words, self.option)
        run = Command("submit", "held.call", f"--inout=x={x}", f"--set=gate={number}", *words)
        run.gate = Path(f"gate{number}")
        eventually(lambda: [run["stage"] for run in self.runs()].count("running") > before)
        return run

    @property
    def option(self):
        return f"--worker={self.socket}"

    def executors(self):
        pid = self.process.pid
        return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


class ServiceCase(Case):
    def start(self, *flags, **options):
        worker = Worker(*flags, **options)
        self.addCleanup(worker.close)
        return worker

    def refuses_to_start(self, text, *flags, status=2, **options):
        worker = self.start(*flags, waits=False, **options)
        self.assertEqual(worker.exit_status(), status, worker.log())
        self.assertIn(text, worker.log())

    def serves(self, *words):
        self.assertEqual(as_json(*ADD, *words)["results"]["x"]["values"], [2, 3])
