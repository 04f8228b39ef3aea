"""States, draining, releasing and binding the device, locks, and what systemd is told."""

import os
import signal
import socket
import unittest
from pathlib import Path

import numpy as np
from support.service import ADD, Command, ServiceCase, write_kernels
from support.shell import DEVICE, enter_scratch_folder, eventually, write

TWO_DEVICES = {"POCL_DEVICES": "pthread pthread"}
ON_A_CPU = unittest.skipIf(DEVICE != "cpu", "it takes PoCL's two devices")


def setUpModule():
    enter_scratch_folder(with_worker=False)
    write_kernels()


class States(ServiceCase):
    def test_a_run_waits_while_the_worker_is_starting(self):
        worker = self.start(shim=["context_waits"], waits=False)
        eventually(Path(worker.socket).exists)
        self.assertEqual(worker.state(), "starting")
        self.assertIn("busy: the worker is still opening", worker.refusal("release"))
        run = Command(*ADD, worker.option)
        eventually(lambda: worker.ask("status")["stats"]["callables"])
        worker.set_shim("context_waits", False)
        self.assertEqual(run.outcome()["results"]["x"]["values"], [2, 3])
        self.assertEqual(worker.state(), "ready")

    def test_a_worker_that_is_starting_can_be_stopped(self):
        worker = self.start(shim=["context_waits"], waits=False)
        eventually(Path(worker.socket).exists)
        worker.process.terminate()
        self.assertEqual(worker.exit_status(), 0)
        self.assertEqual(os.listdir(worker.folder), [])

    def test_a_lost_device_shows_as_none(self):
        worker = self.start("--spares=0")
        self.serves(worker.option)
        worker.set_shim("no_device", True)
        worker.ask("reset")
        self.assertIn("no_device", worker.refusal(*ADD))
        self.assertEqual(worker.state(), "no device")
        worker.set_shim("no_device", False)
        eventually(lambda: worker.state() == "ready")


class Stopping(ServiceCase):
    def test_a_run_in_flight_ends_and_delivers_and_new_ones_are_refused(self):
        worker = self.start(shim=["discrete"])
        self.serves(worker.option)
        large = np.arange(9_000_000, dtype=np.int32)
        np.save("large.npy", large)
        small, big = worker.hold(), worker.hold("--save=x=sum.npy", x="large.npy")
        worker.process.terminate()
        eventually(lambda: worker.state() == "draining")
        for words in ADD, [*ADD, "--tenant=new"], ["release"], ["bind"]:
            self.assertRegex(worker.refusal(*words), "unreachable: .*is shutting down")
        small.gate.touch()
        self.assertEqual(small.outcome()["results"]["x"]["values"], [2, 3])
        big.gate.touch()
        big.outcome()
        self.same(np.load("sum.npy"), large + 1)
        self.assertEqual(worker.exit_status(), 0)
        self.assertEqual(os.listdir(worker.folder), [])

    def test_what_outlasts_the_drain_time_is_cancelled(self):
        for transport in "channel", "nng":
            os.environ["CHIPD_TRANSPORT"] = transport
            self.addCleanup(os.environ.pop, "CHIPD_TRANSPORT", None)
            worker = self.start("--drain-time=200ms")
            run, executors = worker.hold(), worker.executors()
            self.assertTrue(executors)
            worker.process.terminate()
            self.assertRegex(run.error(5), "cancelled: run of held.c.*the worker shut down")
            self.assertEqual(worker.exit_status(), 0)
            self.assertFalse([pid for pid in executors if Path(f"/proc/{pid}").exists()])

    def test_a_second_signal_ends_the_wait(self):
        worker = self.start("--drain-time=1h")
        run = worker.hold()
        worker.process.terminate()
        worker.await_log("runs get 60 min to end")
        worker.process.send_signal(signal.SIGINT)
        self.assertIn("cancelled", run.error(5))
        self.assertEqual(worker.exit_status(), 0)

    def test_the_run_of_a_client_that_has_gone_holds_nothing_up(self):
        worker = self.start("--drain-time=1h")
        worker.ask("copy", "[1]", "@keeps-the-executor", "--dtype=i32")
        run = worker.hold()
        run.process.kill()
        run.process.communicate()
        worker.process.terminate()
        self.assertEqual(worker.exit_status(), 0)

    def test_a_run_is_replayed_if_its_executor_dies_during_the_drain(self):
        worker = self.start()
        run = worker.hold()
        worker.process.terminate()
        eventually(lambda: worker.state() == "draining")
        os.kill(worker.ask("status")["stats"]["executor_pid"], signal.SIGKILL)
        eventually(lambda: worker.ask("status")["stats"]["runs_replayed"])
        run.gate.touch()
        self.assertEqual(run.outcome()["results"]["x"]["values"], [2, 3])
        self.assertEqual(worker.exit_status(), 0)


class Releasing(ServiceCase):
    def test_it_closes_every_context_and_keeps_what_is_durable(self):
        worker = self.start()
        worker.ask("copy", "[5]", "@kept", "--dtype=i32", "--durable")
        worker.ask("copy", "[6]", "@plain", "--dtype=i32")
        self.serves(worker.option, "--tenant=other")
        for _ in range(2):
            worker.ask("release")
            self.assertEqual((worker.state(), worker.executors()), ("no device", []))
        self.assertEqual(worker.ask("status")["stats"]["device_bytes"], 0)
        for words in ADD, [*ADD, "--tenant=other"], ["copy", "@kept", "got.npy"]:
            self.assertRegex(worker.refusal(*words), "no_device: .*taskctl bind")
        for _ in range(2):
            worker.ask("bind")
            self.assertEqual(worker.state(), "ready")
        self.serves(worker.option, "--tenant=other")
        self.assertEqual(list(self.copied("@kept", worker.option)), [5])
        self.assertIn("data_lost", worker.refusal("copy", "@plain", "got.npy", status=4))
        self.assertEqual(worker.ask("status")["stats"]["executor_restarts"], 0)

    def test_no_private_worker_takes_the_device_that_the_default_one_has_released(self):
        worker = self.start(folder=".")
        worker.ask("release")
        self.refused("released", *ADD, status=6)
        worker.close()
        self.refused("no worker is listening", "release", status=6)

    def test_it_waits_for_runs_and_then_cancels_them(self):
        worker = self.start()
        quick, slow = worker.hold(), worker.hold()
        release = Command("release", worker.option)
        eventually(lambda: worker.state() == "draining")
        self.assertIn("no_device", worker.refusal(*ADD))
        self.assertIn("still releasing", worker.refusal("bind"))
        quick.gate.touch()
        quick.outcome()
        self.assertIsNone(release.process.poll())
        worker.ask("release", "--drain-time=1ms")
        release.outcome()
        self.assertRegex(slow.error(5), "cancelled: .*released its device")

    def test_a_bind_that_fails_leaves_it_released(self):
        worker = self.start()
        device = worker.ask("release")["worker"]["selector"]
        self.assertIn("no device matches 'other:9'", worker.refusal("bind", "other:9"))
        self.assertIn("not a device selector", worker.refusal("bind", "best", status=2))
        self.assertEqual(worker.state(), "no device")
        self.assertEqual(worker.ask("bind")["worker"]["selector"], device)

    def test_shutdown_overtakes_a_bind(self):
        worker = self.start()
        worker.ask("release")
        worker.set_shim("context_waits", True)
        bind = Command("bind", worker.option)
        eventually(lambda: worker.state() == "starting")
        self.assertIn("no device yet", worker.refusal(*ADD))
        worker.process.terminate()
        self.assertIn("shutting down", bind.error(6))
        self.assertEqual(worker.exit_status(), 0)

    @ON_A_CPU
    def test_another_device_can_be_bound(self):
        worker = self.start(**TWO_DEVICES)
        worker.ask("copy", "[5]", "@kept", "--dtype=i32", "--durable")
        self.assertIn("release that first", worker.refusal("bind", "cpu:1"))
        worker.ask("release")
        self.assertEqual(worker.ask("bind", "cpu:1")["worker"]["selector"], "opencl:cpu:1")
        self.serves(worker.option, "--device=cpu:1")
        self.assertEqual(list(self.copied("@kept", worker.option)), [5])


class Locks(ServiceCase):
    def test_a_second_worker_leaves_the_socket_alone(self):
        first = self.start()
        before = os.stat(first.socket).st_ino
        text = f"another worker is listening on {first.socket}: process {first.process.pid} holds"
        self.refuses_to_start(text, folder=first.folder, status=1)
        self.assertEqual(os.stat(first.socket).st_ino, before)
        self.serves(first.option)

    def test_a_folder_has_one_worker_for_a_device_until_it_is_released(self):
        first = self.start()
        second = [f"--device={DEVICE}", f"--listen={first.folder}/second.sock"]
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind(f"{first.folder}/second.sock")
        before = os.stat(first.folder / "second.sock").st_ino
        self.refuses_to_start(
            f"process {first.process.pid} holds", *second, listens=False, status=1
        )
        self.assertEqual(os.stat(first.folder / "second.sock").st_ino, before)
        first.ask("release")
        other = self.start(*second, listens=False)
        self.assertIn(f"process {other.process.pid} holds", first.refusal("bind"))
        other.close()
        first.ask("bind")

    @ON_A_CPU
    def test_instances_take_the_devices_of_their_names(self):
        options = {"folder": "shared", "listens": False, **TWO_DEVICES}
        for name in "default", "cpu:1":
            worker = self.start(f"--config={os.devnull}", "--instance", name, **options)
        self.serves(f"--worker={worker.folder}/cpu:1.sock", "--device=cpu:1")
        self.serves(worker.option, "--device=cpu:0")

    def test_the_locks_of_a_dead_worker_do_not_count_and_other_files_are_not_taken_for_locks(self):
        first = self.start()
        first.process.kill()
        first.process.wait()
        self.start(folder=first.folder).close()
        write(first.socket + ".lock", "precious")
        self.refuses_to_start("is not a worker's lock", folder=first.folder, status=1)
        self.assertEqual(Path(first.socket + ".lock").read_text(), "precious")


class Systemd(ServiceCase):
    def setUp(self):
        self.manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.addCleanup(self.manager.close)
        self.path = os.path.abspath(f"notify{id(self)}")
        self.manager.bind(self.path)
        self.addCleanup(os.unlink, self.path)

    def heard_until(self, wanted):
        self.manager.settimeout(60)
        lines = []
        while not any(line.startswith(wanted) for line in lines):
            lines += self.manager.recv(4096).decode().split("\n")
        return lines

    def test_it_hears_of_every_state(self):
        write("notified.conf", "")
        flags = ["--config=notified.conf", "--drain-time=100s"]
        worker = self.start(*flags, shim=["context_waits"], waits=False, NOTIFY_SOCKET=self.path)
        self.assertEqual(self.heard_until("STATUS"), ["STATUS=starting"])
        worker.set_shim("context_waits", False)
        self.assertRegex(self.heard_until("READY=1")[-1], r"STATUS=ready: .+ \(\w+:\w+:0\), 0 ex")
        worker.ask("release")
        self.heard_until("STATUS=no device: released")
        write("notified.conf", "nonsense")
        worker.reload()
        heard = self.heard_until("READY=1")
        self.assertEqual(heard[0], "RELOADING=1")
        self.assertIn("the last reload failed", heard[2])
        worker.process.terminate()
        self.assertIn("EXTEND_TIMEOUT_USEC=115000000", self.heard_until("STOPPING=1"))

    def test_the_watchdog_is_fed_only_while_a_client_could_get_in(self):
        worker = self.start(NOTIFY_SOCKET=self.path, WATCHDOG_USEC="250000")
        for _ in range(3):
            self.heard_until("WATCHDOG=1")
        os.rename(worker.socket, "aside.sock")
        self.serves("--worker=aside.sock")
        self.manager.settimeout(0.5)
        with self.assertRaises(TimeoutError):
            for _ in range(30):
                self.manager.recv(4096)
        os.rename("aside.sock", worker.socket)
        self.heard_until("WATCHDOG=1")


if __name__ == "__main__":
    unittest.main()
