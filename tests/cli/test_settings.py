"""The config file, the order of the sources, and reloading."""

import os
import stat
import subprocess
import unittest
from pathlib import Path

from support.service import ADD, CHIPD, ServiceCase, write_kernels
from support.shell import BUILD, DEVICE, ROOT, enter_scratch_folder, taskctl, write

GROUP = "staff"


def setUpModule():
    enter_scratch_folder(with_worker=False)
    write_kernels()


class Checking(ServiceCase):
    def check(self, text, *flags):
        Path("c.conf").write_bytes(text if isinstance(text, bytes) else text.encode())
        done = subprocess.run([CHIPD, "--check-config", "c.conf", *flags], capture_output=True)
        return done.returncode, done.stderr.decode()

    def test_the_line_at_fault_is_named(self):
        cases = [
            ("# a\n\nspare = 1", "c.conf:3: unknown key 'spare'; did you mean 'spares'?"),
            ("[a]\n[b]\ncolour = red", "c.conf:3: unknown key 'colour'"),
            ("spares = 1\nspares 2\nbad = 3", "c.conf:2: this is neither"),
            ("[a\n", "c.conf:1: this is neither"),
            ("[a] spares = 1", "c.conf:1: a section's name must be alone"),
            ("\nspares = 99", "c.conf:2: spares: '99' is not a number from 0 to 8"),
            ("spares = 1\n\nspares = 2", "c.conf:3: c.conf:1: spares is set already"),
            ("spares =", "c.conf:1: spares has no value"),
            ("deadline = soon", "c.conf:1: deadline: 'soon' is not a time"),
            ("silence-limit = 1ms", "c.conf:1: silence-limit: '1ms' is less than 100ms"),
            ("insecure-tcp = maybe", "c.conf:1: insecure-tcp: 'maybe' is not yes or no"),
            ("instance = a", "c.conf:1: instance cannot be set in a file"),
            ("private = yes", "c.conf:1: private cannot be set in a file"),
            ("device = fast", "c.conf:1: device: 'fast' is not a device selector"),
            ("socket-group = no such", "c.conf:1: socket-group: there is no group 'no such'"),
            ("metrics = 9400", "c.conf:1: metrics: '9400' is not off, or an address"),
            ("ban-name = a,,b", "c.conf:1: ban-name: 'a,,b' holds an empty name"),
            ("listen = /a\nlisten = /a", "c.conf:2: listen: /a is given twice"),
            ("listen = tls+tcp://gpu1", "c.conf:1: listen: 'tls+tcp://gpu1' does not end with"),
            ("listen = tcp://::1:1", "c.conf:1: listen: 'tcp://::1:1' does not name a host"),
            ("[a]\n\nlisten = tcp://127.0.0.1:1", "c.conf:3: listen: anyone who can reach"),
            ("[a/b]\nspares = 1", "c.conf:2: spares: 'a/b' cannot name an instance"),
            ("\nallow-read = /" + "x" * 300, "c.conf:2: a line has at most 197 bytes"),
            ("spares = 1".encode("utf-16"), "c.conf:1: it holds a zero byte"),
            ("spares = \x1b[2J", "c.conf:1: spares: '?[2J' is not"),
        ]
        for text, message in cases:
            with self.subTest(text):
                status, said = self.check(text)
                self.assertEqual(status, 2)
                self.assertIn(message, said)

    def test_files_as_people_save_them(self):
        text = (
            "# " + "long " * 99 + '\n; b\n  spares=2 # c\n\tdeadline = "5 s"\n[a] # d\nspares = 3'
        )
        for saved in text, "\ufeff" + text.replace("\n", "\r\n"), "", "\ufeff":
            self.assertEqual(self.check(saved), (0, "chipd: c.conf is sound\n"))

    def test_the_packaged_file_is_sound_with_its_examples_in_force(self):
        text = (ROOT / "deploy/chipd.conf").read_text().replace("chipd-users", GROUP)
        lines = [line.lstrip("#") if " = " in line else line for line in text.splitlines()]
        self.assertEqual(self.check("\n".join(lines), "--listen=a", "--metrics=off")[0], 0)

    def test_a_file_that_cannot_be_read_is_an_error_and_checking_makes_nothing(self):
        self.refuses_to_start("cannot read absent.conf: No such file", "--config=absent.conf")
        self.refuses_to_start("cannot read .: Is a directory", "--config=.")
        self.assertEqual(self.check("cache-dir = made\nlisten = made.sock")[0], 0)
        self.assertFalse([name for name in os.listdir() if name.startswith("made")])


class Sources(ServiceCase):
    def quota_of(self, *flags, **environment):
        """A quota says which value won."""
        worker = self.start(*flags, **environment)
        return worker.refusal("copy", "f32:9999999", "@x", status=2)

    def test_flags_win_over_variables_and_those_over_the_file_and_its_section(self):
        write("order.conf", "quota-device-mib = 1\n[a]\nquota-device-mib = 2\n[b]\nspares = 0")
        config, variable = "--config=order.conf", {"CHIPD_QUOTA_DEVICE_MIB": "3"}
        self.assertIn("quota of 1 MiB", self.quota_of(CHIPD_CONFIG="order.conf"))
        self.assertIn("quota of 1 MiB", self.quota_of(config, "--instance=b"))
        self.assertIn("quota of 2 MiB", self.quota_of(config, "--instance=a"))
        self.assertIn("quota of 3 MiB", self.quota_of(config, "--instance=a", **variable))
        self.assertIn("quota of 4 MiB", self.quota_of("--quota-device-mib=4", config, **variable))

    def test_later_addresses_replace_earlier_ones_and_paths_start_from_the_file(self):
        write("etc/here.conf", f"listen = a.sock\ndevice = {DEVICE}\n[x]\nspares = 0")
        worker = self.start("--config=etc/here.conf", listens=False)
        self.serves("--worker=etc/a.sock")
        self.assertIn("[x] counts only with --instance x", worker.log())
        worker.close()
        self.start("--config=etc/here.conf", listens=False, CHIPD_LISTEN="b.sock,c.sock")
        self.serves("--worker=c.sock")
        self.assertFalse(Path("etc/a.sock").exists())

    def test_a_switch_is_on_only_if_its_value_says_so(self):
        def check(line, **variables):
            write("switch.conf", f"listen = tcp://127.0.0.1:1\n{line}")
            command = [CHIPD, "--check-config", "switch.conf"]
            done = subprocess.run(command, env=os.environ | variables, capture_output=True)
            return b"give --insecure-tcp" not in done.stderr

        for value in "0", "false", "No", "OFF":
            self.assertFalse(check(f"insecure-tcp = {value}"))
            self.assertFalse(check("insecure-tcp = yes", CHIPD_INSECURE_TCP=value))
        self.assertFalse(check("", CHIPD_INSECURE_TCP=""))
        self.assertTrue(check("", CHIPD_INSECURE_TCP="1"))

    def test_a_private_worker_ignores_the_settings_of_a_service(self):
        for name in "CONFIG", "METRICS", "LISTEN", "INSTANCE", "SOCKET_GROUP":
            os.environ[f"CHIPD_{name}"] = "no such/"
            self.addCleanup(os.environ.pop, f"CHIPD_{name}")
        self.serves("--private", f"--device={DEVICE}")

    @unittest.skipIf(os.geteuid(), "it takes root to give a file to any group")
    def test_the_sockets_are_for_their_group(self):
        worker = self.start(f"--socket-group={GROUP}")
        for path in Path(worker.socket), Path(worker.socket + ".fd"):
            self.assertEqual((path.group(), stat.S_IMODE(path.stat().st_mode)), (GROUP, 0o660))


class NullBackend(ServiceCase):
    NULL = BUILD / "bench/chipd-null"

    def test_no_variable_keeps_chipds_kernels_from_running(self):
        for value in "0", "1":
            self.serves(self.start(CHIPD_HOLLOW=value).option)
        self.assertIn(b"null device", self.NULL.read_bytes())
        self.assertNotIn(b"null device", CHIPD.read_bytes())

    def test_the_benchmarks_worker_cannot_pass_for_a_real_one(self):
        done = subprocess.run([self.NULL, "--listen=null.sock"], capture_output=True, timeout=60)
        self.assertEqual(done.returncode, 1)
        self.assertIn(b"it is for taskctl bench", done.stderr)
        misled = os.environ | {"CHIPD_DAEMON": str(self.NULL)}
        self.assertIn(b"runs no kernel", taskctl(*ADD, "--private", status=2, env=misled).stderr)
        self.assertIn(b"null device", taskctl("devices", "--private", env=misled).stdout)


class Reloading(ServiceCase):
    def test_limits_reach_a_running_executor_and_a_bad_file_changes_nothing(self):
        write("live.conf", "quota-device-mib = 8")
        worker = self.start("--config=live.conf")
        worker.ask("copy", "[1]", "@small", "--dtype=i32")
        executor = worker.ask("status")["stats"]["executor_pid"]
        large = ["copy", "f32:4000000", "@large"]
        self.assertIn("quota of 8 MiB", worker.refusal(*large, status=2))

        write("live.conf", "quota-device-mib = 64\nspares = lots")
        self.assertIn("the old settings hold: live.conf:2: spares", worker.reload())
        os.unlink("live.conf")
        self.assertIn("the old settings hold: cannot read live.conf", worker.reload())
        self.assertIn("quota of 8 MiB", worker.refusal(*large, status=2))

        write("live.conf", "quota-device-mib = 64\ndeadline = 300ms\nallow-read = /opt")
        self.assertEqual(worker.reload(), "chipd: reloaded the settings")
        self.assertEqual(worker.log().count("takes a restart"), 1)
        self.assertIn("the change of allow-read takes a restart", worker.log())
        worker.ask(*large)
        self.assertEqual(worker.ask("status")["stats"]["executor_pid"], executor)
        never = ["submit", "held.call", "--inout=x=[1]", "--set=gate=-1"]
        self.assertIn("deadline of 300 ms", worker.refusal(*never, status=5))


if __name__ == "__main__":
    unittest.main()
