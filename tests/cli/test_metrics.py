"""/metrics, /healthz and taskctl status --watch."""

import os
import pty
import re
import subprocess
import unittest
import urllib.error
import urllib.request

from support.service import ADD, NEEDS_TLS, ServiceCase, write_kernels
from support.shell import ROOT, TASKCTL, enter_scratch_folder, eventually, write

ODD = 'a"b\\n} 1 ü%s'
INVISIBLE = ODD + "\u200b%E2"
PROMTOOL = ROOT / ".deps/promtool"


def setUpModule():
    enter_scratch_folder(with_worker=False)
    write_kernels()


def fetch(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


@NEEDS_TLS
class Pages(ServiceCase):
    def watched(self, *flags, **options):
        worker = self.start("--metrics=127.0.0.1:0", *flags, **options)
        self.url = worker.await_log(r"(http://\S+)/metrics")
        return worker

    def metrics(self):
        lines = fetch(f"{self.url}/metrics")[1].splitlines()
        pairs = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
        return {name.removeprefix("chipd_"): float(value) for name, value in pairs}

    def test_they_count_what_has_happened_and_pass_promtool(self):
        worker = self.watched(shim=["discrete"])
        odd = f"--tenant={INVISIBLE}"
        for _ in range(3):
            self.serves(worker.option, odd)
        worker.refusal("submit", "stray.cl", "--out=x=1", f"--set=far={2**44}", odd, status=4)
        self.serves(worker.option, odd)
        # So that the deadline meets the run, and not the compiler.
        worker.ask("inspect", "held.call")
        never = ["submit", "held.call", "--inout=x=[1]", "--set=gate=-1", "--timeout=2s"]
        worker.refusal(*never, status=5)
        worker.ask("copy", "f32:1000000", "@x")
        got = self.metrics()
        outcomes = {name: count for name, count in got.items() if name.startswith("runs_total")}
        self.assertEqual(outcomes['runs_total{outcome="ok"}'], 4)
        self.assertEqual(outcomes['runs_total{outcome="deadline"}'], 1)
        self.assertEqual(sum(outcomes.values()), 6)
        self.assertEqual(got["run_duration_seconds_count"], 4)
        self.assertEqual(got['run_duration_seconds_bucket{le="+Inf"}'], 4)
        self.assertEqual(got["queue_duration_seconds_count"], 6)
        self.assertEqual(got["executor_restarts_total"], 2)
        self.assertGreaterEqual(got["cache_hits_total"], 1)
        self.assertGreaterEqual(got["uploaded_bytes_total"], 4 * 8)
        self.assertGreaterEqual(got["downloaded_bytes_total"], 4 * 8)
        self.assertGreaterEqual(got["device_memory_used_bytes"], 4e6)
        self.assertEqual(got["resident_tensors"], 1)
        label = r"a\"b\\n} 1 ü%s%E2%80%8B%25E2"
        self.assertEqual(got[f'tenant_runs_done_total{{user="{os.getuid()}",tenant="{label}"}}'], 4)
        page = fetch(f"{self.url}/metrics")[1].encode()
        done = subprocess.run([PROMTOOL, "check", "metrics"], input=page, capture_output=True)
        self.assertEqual((done.returncode, done.stdout + done.stderr), (0, b""))

    def test_the_times_hold_a_long_run_and_totals_outlive_its_tenant(self):
        worker = self.watched("--idle-exit=100ms")
        run = worker.hold("--tenant=brief")
        eventually(lambda: self.metrics()["device_busy_seconds_total"] > 0.5)
        self.assertEqual(self.metrics()["requests_in_flight"], 1)
        run.gate.touch()
        run.outcome()
        eventually(lambda: "brief" not in str(self.metrics()))
        got = self.metrics()
        self.assertEqual(got['runs_total{outcome="ok"}'], 1)
        self.assertEqual(got['run_duration_seconds_bucket{le="0.5"}'], 0)
        self.assertEqual(got['run_duration_seconds_bucket{le="600"}'], 1)
        self.assertAlmostEqual(got["device_busy_seconds_total"], got["run_duration_seconds_sum"], 3)

    def test_health_follows_the_state(self):
        write("health.conf", "")
        worker = self.watched("--config=health.conf", shim=["context_waits"], waits=False)
        self.assertEqual(fetch(f"{self.url}/healthz"), (503, "starting\n"))
        worker.set_shim("context_waits", False)
        eventually(lambda: fetch(f"{self.url}/healthz") == (200, "ready\n"))
        self.assertEqual(fetch(f"{self.url}/other")[0], 404)
        write("health.conf", "nonsense")
        worker.reload()
        self.assertEqual(self.metrics()["last_reload_successful"], 0)
        worker.ask("release")
        self.assertEqual(fetch(f"{self.url}/healthz"), (503, "no device\n"))
        self.assertEqual(self.metrics()['state{state="no device"}'], 1)

    def test_a_port_that_is_taken_is_an_error(self):
        self.watched()
        self.refuses_to_start("cannot serve metrics", f"--metrics={self.url}", status=1)


class Watch(ServiceCase):
    def watch(self, worker, out, **environment):
        command = [TASKCTL, "status", "--watch", worker.option]
        watching = subprocess.Popen(command, stdout=out, env=os.environ | environment)
        self.addCleanup(watching.communicate)
        self.addCleanup(watching.terminate)
        return watching

    def read_until(self, fd, pattern):
        seen = b""
        while not re.search(pattern.encode(), seen):
            seen += (more := os.read(fd, 65536))
            self.assertTrue(more and len(seen) < 50000, seen)
        return seen.decode(errors="replace")

    def test_it_shows_runs_and_rates_and_outlasts_a_restart(self):
        worker = self.start()
        run = worker.hold(f"--tenant={ODD}")
        out = self.watch(worker, subprocess.PIPE).stdout.fileno()
        seen = self.read_until(out, re.escape(ODD) + r" +held.c +running +\d")
        self.assertIn(": ready, up", seen)
        self.assertNotIn("\x1b", seen)
        run.gate.touch()
        run.outcome()
        self.read_until(out, re.escape(ODD) + r" +\d+ +\d+ B +1 +0 +0 ")
        worker.close()
        self.read_until(out, "trying again")
        self.start(folder=worker.folder)
        self.read_until(out, ": ready, up")

    def test_on_a_terminal_it_draws_over_itself(self):
        worker = self.start()
        ours, theirs = pty.openpty()
        for fd in ours, theirs:
            self.addCleanup(os.close, fd)
        self.watch(worker, theirs, TERM="xterm")
        picture = self.read_until(ours, r"\x1b\[J")
        self.assertEqual(set(re.findall("\x1b..", picture)), {"\x1b[H", "\x1b[K", "\x1b[J"})
        self.assertLess(max(map(len, re.sub("\x1b..", "", picture).splitlines())), 80)

    def test_names_cannot_hold_control_characters(self):
        worker = self.start()
        self.assertIn("not printable", worker.refusal(*ADD, "--tenant=\x1b[2J", status=2))
        self.refused("neither --json", "status", "--watch", "--private")


if __name__ == "__main__":
    unittest.main()
