"""Tenants from the shell: labels, other users, operators, and hosts that lack something."""

import json
import os
import shutil
import subprocess
import time
import unittest
from pathlib import Path

from support.shell import (
    BUILD,
    DEVICE,
    TASKCTL,
    Case,
    as_json,
    enter_scratch_folder,
    start_worker,
    taskctl,
    values,
    write,
)

ALICE, BOB, OPERATOR = 64001, 64002, 64003
OPERATORS = "staff"
TURNS = f"--set=turns={10**11 if DEVICE == 'cpu' else 2 * 10**7}"
STRAY = ["submit", "stray.cl", "--out=x=1", f"--set=far={2**44}"]


def setUpModule():
    enter_scratch_folder()
    write("stray.cl", "kernel void k(global int *x, long far) { x[far] = 7; }")
    write(
        "slow.cl",
        """kernel void k(volatile global uint *x, ulong turns) {
            for (ulong i = 0; i < turns; i++) x[0] = x[0] * 3 + 1; }""",
    )
    # A kernel on a GPU must end by itself, so it could end before a cancellation does.
    waits = """#include <chipd/orchestration.h>
        #include <unistd.h>
        int run(chipd_orch *orch) { for (;;) sleep(1); }"""
    taskctl("pack", "-o", "endless.call", write("endless.c", waits))


def conditions(*words):
    listed = as_json("ls", *words)["tensors"]
    return {got["name"]: (got["durable"], got["condition"]) for got in listed}


class Labels(Case):
    def test_a_crash_costs_its_own_tenant_what_is_not_durable(self):
        taskctl("copy", "[1,2]", "@weights", "--dtype=i32", "--durable")
        taskctl("copy", "[3]", "@plain", "--dtype=i32")
        taskctl("copy", "[4]", "@plain", "--dtype=i32", "--tenant=other")
        self.refused("run of stray.cl", *STRAY, status=4)
        self.assertEqual(conditions(), {"weights": (True, "sound"), "plain": (False, "lost")})
        self.assertIn(b"i32[1]  lost", taskctl("ls").stdout)
        self.assertEqual(list(self.copied("@weights")), [1, 2])
        self.assertEqual(list(self.copied("@plain", "--tenant=other")), [4])
        self.refused("was lost with an executor", "copy", "@plain", "got.npy", status=4)
        taskctl("copy", "[5]", "@plain", "--durable")
        self.refused("marked", "submit", "stray.cl", "--inout=x=@weights", STRAY[-1], status=4)
        self.assertEqual(conditions(), {"weights": (True, "marked"), "plain": (True, "sound")})
        taskctl("unmark", "@weights")
        self.assertEqual(list(self.copied("@weights")), [1, 2])
        self.refused("--durable needs", "copy", "@weights", "got.npy", "--durable")

    def test_a_deadline_names_the_run_and_where_it_comes_from(self):
        socket = start_worker("brief.sock", "--deadline=200ms")
        run = ["submit", "slow.cl", "--out=x=1", "--worker", socket]
        taskctl(*run, "--set=turns=1", "--timeout=1m", "--priority=-3")
        text = "run of slow.cl: it was not done within its deadline of 200 ms"
        self.refused(text, *run, TURNS, status=5)


@unittest.skipIf(os.geteuid(), "it takes root to be several users")
class Users(Case):
    @classmethod
    def setUpClass(cls):
        # They may not be able to reach the build.
        libraries = subprocess.check_output(["ldd", TASKCTL], text=True).split()
        Path("theirs").mkdir()
        for path in [str(TASKCTL), *libraries]:
            if path.startswith("/") and not path.startswith(("/lib", "/usr/lib")):
                shutil.copy(path, "theirs")
        subprocess.run(["chmod", "-R", "a+rX", "theirs", "stray.cl", "endless.call"], check=True)
        os.chmod(".", 0o755)
        cls.socket = cls.open_worker("shared.sock", f"--operator-group={OPERATORS}")

    @staticmethod
    def open_worker(*words, **options):
        socket = start_worker(*words, **options)
        for path in socket, socket + ".fd":
            os.chmod(path, 0o666)
        return socket

    def start_as(self, user, *words):
        return subprocess.Popen(
            ["theirs/taskctl", *words, "--json", "--worker", self.socket],
            stdout=subprocess.PIPE,
            env=os.environ | {"LD_LIBRARY_PATH": os.path.abspath("theirs")},
            user=user,
            group=OPERATORS if user == OPERATOR else user,
            extra_groups=[],
        )

    def run_as(self, user, *words, status=0):
        running = self.start_as(user, *words)
        got = json.loads(running.communicate()[0])
        self.assertEqual(running.returncode, status, got)
        return got

    def start_endless_run(self, user):
        running = self.start_as(user, "submit", "endless.call")
        self.addCleanup(running.communicate)
        self.addCleanup(running.kill)
        while not self.run_as(user, "status")["stats"]["requests_in_flight"]:
            time.sleep(0.01)
        return running

    def test_a_user_sees_nothing_of_another_and_an_operator_sees_all(self):
        self.run_as(ALICE, "copy", "[1]", "@hers", "--dtype=i32")
        self.assertEqual(self.run_as(BOB, "ls")["tensors"], [])
        self.run_as(BOB, "submit", "stray.cl", "--inout=x=@hers", "--set=far=0", status=2)
        self.assertEqual([got["user"] for got in self.run_as(BOB, "status")["tenants"]], [str(BOB)])
        for words in ["ls"], ["status"], ["cancel"], ["reset"]:
            got = self.run_as(BOB, *words, f"--user={ALICE}", status=6)
            self.assertEqual(got["error"]["code"], "denied")
        self.run_as(BOB, "reset")
        self.assertIn(
            str(ALICE), [got["user"] for got in self.run_as(OPERATOR, "status")["tenants"]]
        )
        [hers] = self.run_as(OPERATOR, "ls", f"--user={ALICE}")["tensors"]
        self.assertEqual((hers["name"], hers["condition"]), ("hers", "sound"))
        taskctl("reset", f"--user={ALICE}", "--worker", self.socket)
        self.assertEqual(self.run_as(ALICE, "ls")["tensors"], [])

    def test_only_she_or_an_operator_cancels_her_run(self):
        for words in [f"--user={ALICE}"], ["--all"]:
            running = self.start_endless_run(ALICE)
            self.run_as(BOB, "cancel")
            self.run_as(BOB, "cancel", "--all", status=6)
            self.run_as(BOB, *STRAY, status=4)
            self.assertIsNone(running.poll())
            self.assertEqual(self.run_as(OPERATOR, "cancel", *words)["cancelled"], 1)
            self.assertEqual(running.wait(), 5)

    def test_one_users_quota_is_not_anothers(self):
        self.socket = self.open_worker("small.sock", "--quota-device-mib=6")
        self.run_as(ALICE, "copy", "u8:4000000", "@a")
        got = self.run_as(ALICE, "copy", "u8:4000000", "@b", "--tenant=more", status=2)
        self.assertIn("quota of 6 MiB", got["error"]["message"])
        self.run_as(BOB, "copy", "u8:4000000", "@b")

    def test_root_may_keep_its_cache_in_another_users_folder(self):
        os.makedirs("hers/cache")
        os.chown("hers", ALICE, ALICE)
        os.chmod("hers", 0o700)
        socket = start_worker("hers.sock", "--cache-dir=hers/cache")
        self.assertEqual(values(*STRAY[1:3], "--set=far=0", "--worker", socket)["x"], [7])

    def test_a_worker_that_cannot_confine_serves_others_only_if_told_to(self):
        under = [BUILD / "tests/without_landlock"]
        self.socket = self.open_worker("bare.sock", under=under)
        self.assertFalse(as_json("status", "--worker", self.socket)["confined"])
        self.assertEqual(values(*STRAY[1:3], "--set=far=0", "--worker", self.socket)["x"], [7])
        self.assertIn("no Landlock", self.run_as(ALICE, "ls", status=6)["error"]["message"])
        self.socket = self.open_worker("told.sock", "--allow-unconfined", under=under)
        self.run_as(ALICE, *STRAY[:3], "--set=far=0")


class FullDisk(Case):
    def test_it_fails_what_needs_it_and_nothing_else(self):
        Path("small").mkdir()
        script = 'mount -t tmpfs -o size=8m none small && exec "$@"'
        under = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "-"]
        if subprocess.run([*under, "true"], capture_output=True).returncode:
            self.skipTest("this host gives no private mounts")
        socket = start_worker("full.sock", "--cache-dir=small", under=under)
        on_it = ["--worker", socket, "--out=x=1", "--set=far=0"]
        taskctl("submit", "stray.cl", *on_it)
        pid = as_json("status", "--worker", socket)["stats"]["supervisor_pid"]
        filler = Path(f"/proc/{pid}/cwd/small/filler")
        with self.assertRaises(OSError):
            filler.write_bytes(bytes(9 << 20))
        new = taskctl("submit", "stray.cl", "-DNEW", *on_it, status=None)
        self.assertIn(new.returncode, [3] if DEVICE == "cpu" else [0, 3], new)
        self.assertEqual(values("stray.cl", *on_it)["x"], [7])
        filler.unlink()
        self.assertEqual(values("stray.cl", "-DNEW", *on_it)["x"], [7])


if __name__ == "__main__":
    unittest.main()
