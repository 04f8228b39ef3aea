"""The files that earlier releases have stored still open, and run with the right values."""

import grp
import os
import platform
import unittest
from pathlib import Path

from support.service import ADD, NEEDS_TLS, ServiceCase, write_kernels
from support.shell import ROOT, Case, as_json, enter_scratch_folder, taskctl, values, write

RELEASED = ROOT / "tests/released"


def setUpModule():
    enter_scratch_folder()


def replayed(name):
    return {
        name: got["values"] for name, got in as_json("replay", RELEASED / name)["results"].items()
    }


class Kernels(Case):
    def test_a_callable_keeps_its_header_its_macro_and_its_signature(self):
        kernel = RELEASED / "kernel-1.call"
        self.assertEqual(values(kernel, "--in=x=[5,6]", "--set=by=3", "--out=y"), {"y": [8, 11]})
        self.refused("'y'", "submit", kernel, "--in=x=[5,6]", "--set=by=3", "--out=y=i32:3")

    def test_a_recording_gives_its_results_again(self):
        self.assertEqual(replayed("kernel-1.rec"), {"y": [3, 13, 23, 33]})


@unittest.skipIf(platform.machine() != "x86_64", "the stored orchestration is for x86-64")
class Composites(Case):
    def test_an_orchestration_finds_each_function_of_its_api(self):
        run = ["submit", RELEASED / "composite-1.call", "--in=x=[[1,0,3],[0,5,0]]"]
        run += ["--set=pair=-1,-2", "--out=y", "--out=notes"]
        got = as_json(*run, "--set=by=2")
        self.assertEqual(got["results"]["y"]["values"], [[9, 7], [7, 17], [13, 7]])
        self.assertEqual(got["results"]["notes"]["values"], [-1, 7, 40, -2])
        self.assertEqual(got["printed"], "scale with 3 tensors\n")
        self.refused("by is 0", *run, "--set=by=0", status=4)

    def test_a_recording_gives_its_results_again(self):
        wanted = {"y": [[17, 47], [27, 57], [37, 67]], "notes": [8, 67, 40, 9]}
        self.assertEqual(replayed("composite-1.rec"), wanted)


@NEEDS_TLS
class Config(ServiceCase):
    def test_a_worker_starts_with_every_key_and_obeys_them(self):
        # Only root may give a socket to a group that is not its own.
        own_group = f"--socket-group={grp.getgrgid(os.getgid()).gr_name}"
        clients = [f"--client={name}" for name in ("alice", "bob", "carol", "dave")]
        taskctl("certs", "pki", "--host=127.0.0.1", *clients)
        write_kernels()
        config = write("released.conf", (RELEASED / "config-1.conf").read_text())
        flags = [f"--config={config}", "--instance=second", own_group]
        worker = self.start(*flags, listens=False, CHIPD_CACHE_DIR="")

        self.serves("--worker=released.sock")
        self.assertTrue(any(Path("released-cache").iterdir()))
        self.refused("quota of 9 MiB", "copy", "f32:9999999", "@x", "--worker=released.sock")
        self.assertIn("/metrics", worker.log())

        remote = "--worker=" + worker.await_log(r"tls\+tcp://[\d.:]+")
        self.serves(remote, "--tls-dir=pki/clients/alice")
        for name in "bob", "dave":
            taskctl(*ADD, remote, f"--tls-dir=pki/clients/{name}", status=6)
        taskctl("cancel", "--all", remote, "--tls-dir=pki/clients/alice", status=6)
        taskctl("cancel", "--all", remote, "--tls-dir=pki/clients/carol")
        worker.process.terminate()
        self.assertEqual(worker.exit_status(), 0)


if __name__ == "__main__":
    unittest.main()
