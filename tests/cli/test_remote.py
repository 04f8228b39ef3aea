"""Mutual TLS: who gets in, what the others are told, and links that break."""

import json
import os
import shutil
import socket
import ssl
import stat
import subprocess
import time
import unittest
from pathlib import Path

import numpy as np
from cryptography import x509
from support.network import LOOPBACK, Proxy, Server, certificate
from support.service import ADD, NEEDS_TLS, Command, ServiceCase, write_kernels
from support.shell import (
    BUILD,
    ROOT,
    TASKCTL,
    as_json,
    enter_scratch_folder,
    eventually,
    taskctl,
    write,
)

SERVER = f"pki/servers/{LOOPBACK}"
ODD = 'Zoë, "O=x" +\\'
MIB = 1 << 20


@NEEDS_TLS
def setUpModule():
    enter_scratch_folder(with_worker=False)
    write_kernels()
    clients = [f"--client={name}" for name in ("alice", "bob", "root", "0", ODD)]
    taskctl("certs", "pki", f"--host={LOOPBACK}", "--host=gpu1.test", *clients)
    taskctl("certs", "foreign", f"--host={LOOPBACK}", "--client=eve")
    os.environ["CHIPD_TLS_DIR"] = "pki/clients/alice"
    np.save("large.npy", np.arange(4 * MIB, dtype=np.int32))


def client(name):
    return f"--tls-dir=pki/clients/{name}"


def subject(text):
    """The option for a new certificate with this subject, as RFC 4514 writes one."""
    return f"--tls-dir={certificate(f'subject {text}', x509.Name.from_rfc4514_string(text))}"


@NEEDS_TLS
class RemoteCase(ServiceCase):
    def listen(self, *flags, folder=SERVER, **options):
        address = f"--listen=tls+tcp://{LOOPBACK}:0"
        worker = self.start(address, f"--tls-dir={folder}", *flags, **options)
        worker.url = worker.await_log(r"serving .* (tls\S+)")
        worker.remote = f"--worker={worker.url}"
        return worker

    def denied(self, pattern, *words):
        self.assertRegex(Command("status", *words).error(6), f"^denied: .*{pattern}")


class Listening(RemoteCase):
    def test_nothing_listens_on_the_network_by_default(self):
        pid = self.start().process.pid
        own = {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()}
        for table in filter(Path.exists, (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))):
            inodes = [line.split()[9] for line in table.read_text().splitlines()[1:]]
            self.assertFalse(own & {f"socket:[{inode}]" for inode in inodes})

    def test_plain_tcp_must_be_asked_for_as_insecure(self):
        address = f"--listen=tcp://{LOOPBACK}:0"
        self.refuses_to_start("give --insecure-tcp", address)
        worker = self.start(address, "--insecure-tcp", "--operator-name=*")
        url = worker.await_log(r"serving .* (tcp\S+)")
        self.assertEqual(as_json(*ADD, "--worker", url)["worker"]["user"], "anonymous")
        self.refused("for operators", "release", "--worker", url, status=6)
        self.refused("does not speak TLS", "status", "--worker", f"tls+{url}", status=6)

    def test_an_old_nng_has_no_network(self):
        for flags in (
            [f"--listen=tls+tcp://{LOOPBACK}:0", f"--tls-dir={SERVER}"],
            [f"--listen=tcp://{LOOPBACK}:0", "--insecure-tcp"],
            [f"--metrics={LOOPBACK}:0"],
        ):
            self.refuses_to_start("nng 1.10 or newer, and this is 1.9", *flags, shim=["nng_is_old"])

    def test_the_workers_own_files_are_checked(self):
        shutil.copytree(SERVER, "mixed")
        shutil.copy("pki/clients/bob/tls.key", "mixed")
        shutil.copytree(SERVER, "cut")
        write("cut/tls.crt", Path("cut/tls.crt").read_text()[:300])
        for folder, text in [
            ("absent", "certificate is missing: there is no absent/tls.crt"),
            (certificate("stale", "w", days=(-2, -1)), "the worker's certificate expired on"),
            ("mixed", "tls.key is not the key of tls.crt"),
            ("cut", "tls.crt is damaged"),
            ("pki/clients/bob", "not meant for a server"),
        ]:
            self.refuses_to_start(text, f"--listen=tls+tcp://{LOOPBACK}:0", f"--tls-dir={folder}")

    def test_a_key_that_executors_could_read_keeps_others_out(self):
        worker = self.listen(f"--allow-read={os.path.abspath('pki')}")
        self.denied("executors can read the key", worker.remote)

    def test_strangers_keep_nobody_out(self):
        worker = self.listen()
        address = LOOPBACK, int(worker.url.rsplit(":", 1)[1])
        with socket.create_connection(address):
            for sent in [
                b"",
                b"GET / HTTP/1.0\r\n\r\n",
                b"\x16\3\1\xff\xff",
                b"\0SP\0\0\x30\0\0",
            ] * 3:
                with socket.create_connection(address) as stranger:
                    stranger.sendall(sent)
            context = ssl.create_default_context(cafile="pki/ca.crt")
            with self.assertRaises(OSError), socket.create_connection(address) as bare:
                context.wrap_socket(bare, server_hostname=LOOPBACK).recv(1)
            context.load_cert_chain("pki/clients/bob/tls.crt", "pki/clients/bob/tls.key")
            with context.wrap_socket(
                socket.create_connection(address), server_hostname=LOOPBACK
            ) as brief:
                self.assertEqual(brief.recv(4), b"\0SP\0")
                brief.sendall(b"\0S")
            self.serves(worker.remote)
        self.assertIn("refused a client for its certificate: it has none", worker.log())

    def test_many_shake_hands_at_once_with_an_rsa_key(self):
        worker = self.listen(folder=certificate("rsa-server", "w", with_rsa=True))
        own = f"--tls-dir={certificate('rsa-client', 'rsa', with_rsa=True)}"
        for command in [Command("status", worker.remote, own) for _ in range(24)]:
            self.assertEqual(command.outcome()["worker"]["user"], "CN=rsa")


class Certificates(RemoteCase):
    def test_a_client_is_told_what_is_wrong_with_its_own(self):
        worker = self.listen()
        for folder, pattern in [
            ("absent", "the client's certificate is missing: there is no absent/tls.crt"),
            (certificate("old", "a", days=(-2, -1)), r"client's certificate expired on \d+-\d+-"),
            (certificate("early", "a", days=(1, 2)), "is not valid before"),
            (
                certificate("alien", "a", signer="foreign"),
                "'CN=a.*' as from a foreign CA, 'CN=chipd",
            ),
            (SERVER, "not meant for a client"),
            (certificate("nameless", None), "has no common name"),
            (certificate("lines", "a\nb"), "has no common name of printable"),
        ]:
            self.denied(pattern, worker.remote, f"--tls-dir={folder}")
        self.assertIn("for its certificate: it is from another CA", worker.log())

    def test_the_worker_itself_refuses_one_that_has_expired(self):
        worker = self.listen()
        context = ssl.create_default_context(cafile="pki/ca.crt")
        folder = certificate("over", "a", days=(-2, -1))
        context.load_cert_chain(f"{folder}/tls.crt", f"{folder}/tls.key")
        with socket.create_connection((LOOPBACK, int(worker.url.rsplit(":", 1)[1]))) as plain:
            self.assertRaises(OSError, context.wrap_socket, plain, server_hostname=LOOPBACK)
        worker.await_log("for its certificate: it or its CA has expired")

    def test_a_client_is_told_what_is_wrong_with_the_workers(self):
        worker = self.listen()
        self.denied(
            "worker's certificate is from a foreign CA",
            worker.remote,
            "--tls-dir=foreign/clients/eve",
        )
        self.denied(
            f"wrong host name: .* is for (?=.*{LOOPBACK})(?=.*gpu1.test).*, not localhost",
            worker.remote.replace(LOOPBACK, "localhost"),
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        folder = certificate("ended", "w", days=(-2, -1))
        context.load_cert_chain(f"{folder}/tls.crt", f"{folder}/tls.key")
        expired = Server(lambda plain: context.wrap_socket(plain, server_side=True).close())
        self.addCleanup(expired.close)
        self.denied("the worker's certificate expired on", f"--worker={expired.url}")

    def test_a_reload_takes_new_ones_at_once_and_keeps_connections(self):
        shutil.copytree(SERVER, "live")
        worker = self.listen(folder="live")
        run = worker.hold(worker.remote)
        write("live/tls.key", "")
        self.assertIn("the old settings hold", worker.reload())
        self.serves(worker.remote)
        shutil.copytree(f"foreign/servers/{LOOPBACK}", "live", dirs_exist_ok=True)
        self.assertIn("reloaded the settings", worker.reload())
        self.serves(worker.remote, "--tls-dir=foreign/clients/eve")
        self.denied("foreign CA", worker.remote)
        run.gate.touch()
        run.outcome()

    def test_making_them_again_renews_and_keeps_the_keys(self):
        def read(*names):
            return [Path("again", name).read_bytes() for name in names]

        kept = "ca.key", "ca.crt", "clients/a/tls.key"
        taskctl("certs", "again", "--client=a")
        before, old = read(*kept), read("clients/a/tls.crt")
        made = as_json("certs", "again", "--client=a", "--host=::1", "--days=2")
        self.assertEqual(made["servers"], [{"name": "::1", "folder": "again/servers/::1"}])
        self.assertEqual(read(*kept), before)
        self.assertNotEqual(read("clients/a/tls.crt"), old)
        for name in kept[::2]:
            self.assertEqual(stat.S_IMODE(Path("again", name).stat().st_mode), 0o600)
        self.refused("no ca.key to sign with", "certs", "again/clients/a", "--client=b")
        self.refused("no / and no .", "certs", "again", "--client=../x")
        self.refused("leave the port out", "certs", "again", "--host=gpu1:7400")
        self.refused("give --host", "certs", "again")


class Names(RemoteCase):
    def test_the_name_is_the_tenant_and_never_a_local_user(self):
        worker = self.listen()
        worker.ask("copy", "[1]", "@local", "--dtype=i32")
        taskctl("copy", "[2]", "@hers", "--dtype=i32", worker.remote)
        self.assertEqual(list(self.copied("@hers", worker.remote)), [2])
        disguised = certificate("disguised", "mallory", before=["CN=alice", "x, CN=alice"])
        for name, option in [
            *((name, client(name)) for name in ("bob", "root", "0", ODD)),
            ("mallory", f"--tls-dir={disguised}"),
            ("../../up", f"--tls-dir={certificate('climber', '../../up')}"),
        ]:
            got = as_json("ls", worker.remote, option)
            self.assertEqual((got["worker"]["user"], got["tensors"]), (f"CN={name}", []))
            self.denied("for operators", worker.remote, option, "--user=CN=alice")
        self.assertEqual(worker.ask("ls", "--user=CN=alice")["tensors"][0]["name"], "hers")

    def test_each_subject_is_a_user_of_its_own(self):
        worker = self.listen()
        names = {
            "CN=ann,CN=Users,DC=x": "CN=ann",
            "CN=ben,CN=Users,DC=x": "CN=ben",
            "DC=x,CN=Users,CN=cy": "CN=cy",
            "CN=ann,CN=Guests,DC=x": "CN=ann#[0-9a-f]{8}",
            "CN=dee,OU=Sales,O=x": "CN=dee",
            "CN=dee,OU=Research,O=x": "CN=dee#[0-9a-f]{8}",
            "OU=Sales,CN=dee": "CN=dee#[0-9a-f]{8}",
            "CN=eli+UID=1,O=x": "CN=eli",
            "CN=eli+UID=2,O=x": "CN=eli#[0-9a-f]{8}",
        }
        for number, (text, name) in enumerate(names.items()):
            seen = as_json("ls", worker.remote, subject(text))
            self.assertEqual(seen["tensors"], [], text)
            self.assertRegex(seen["worker"]["user"], f"^{name}$")
            taskctl("copy", f"[{number}]", "@own", "--dtype=i32", worker.remote, subject(text))
        # Each call of subject() has made another certificate, as a renewal would.
        for number, text in enumerate(names):
            own = as_json("inspect", "@own", worker.remote, subject(text))
            seen = worker.ask("ls", f"--user={own['worker']['user']}")
            self.assertEqual((own["values"], len(seen["tensors"])), ([number], 1))

    def test_a_subject_that_does_not_show_whose_it_is_is_refused(self):
        worker = self.listen()
        for text in "CN=a,CN=b", "CN=a+CN=b,O=x", "DC=x,CN=a,CN=b,DC=y", "CN=a,OU=x,CN=b":
            self.denied("subject is ambiguous", worker.remote, subject(text))

    def test_a_container_in_the_subject_gives_no_rights(self):
        worker = self.listen("--operator-name=Admins", "--ban-name=ben")
        ann = subject("CN=ann,CN=Admins,DC=x")
        self.refused("for operators", "release", worker.remote, ann, status=6)
        self.denied("'ben' is banned", worker.remote, subject("CN=ben,CN=Users,DC=x"))

    def test_the_config_allows_bans_and_names_operators(self):
        write("names.conf", "allow-name = ali*, bob\nallow-name = root\nban-name = bob\n")
        worker = self.listen("--config=names.conf", "--operator-name=root")
        self.serves(worker.remote)
        self.denied("'bob' is banned", worker.remote, client("bob"))
        self.denied("'0' is not among the allowed", worker.remote, client("0"))
        self.refused("for operators", "release", worker.remote, status=6)
        taskctl("release", worker.remote, client("root"))
        taskctl("bind", worker.remote, client("root"))
        worker.ask("copy", "[1]", "@local", "--dtype=i32")
        seen = as_json("ls", worker.remote, client("root"), f"--user={Path().owner()}")
        self.assertEqual(seen["tensors"][0]["name"], "local")

    def test_a_ban_ends_what_the_name_is_doing(self):
        write("ban.conf", "")
        worker = self.listen("--config=ban.conf")
        hers, his = worker.hold(worker.remote), worker.hold(worker.remote, client("bob"))
        write("ban.conf", "ban-name = bob")
        worker.reload()
        his.error(6)
        eventually(lambda: len(worker.runs()) == 1)
        self.denied("banned", worker.remote, client("bob"))
        hers.gate.touch()
        hers.outcome()


class Links(RemoteCase):
    def setUp(self):
        self.worker = self.listen("--silence-limit=2s", shim=["discrete"])
        taskctl("copy", "[0]", "@count", "--dtype=i32", self.worker.remote)

    def proxy(self, **options):
        proxy = Proxy(self.worker.url, **options)
        self.addCleanup(proxy.close)
        return proxy, f"--worker={proxy.url}"

    def stats(self):
        return self.worker.ask("status", "--user=CN=alice")["stats"]

    def settled(self):
        """The operator's own look is one connection."""
        eventually(lambda: self.stats()["connections"] == 1)
        eventually(lambda: not self.stats()["requests_in_flight"])
        return self.stats()

    def check_break_in_a_run(self, harm, text):
        proxy, through = self.proxy()
        run = self.worker.hold(through, x="@count")
        harm(proxy)
        self.assertRegex(run.error(6), f"^outcome_unknown: .*{text}.*outcome unknown")
        eventually(lambda: self.stats()["connections"] == 1)
        proxy.flowing.set()
        run.gate.touch()
        self.assertEqual(self.settled()["runs_done"], 1)
        self.assertEqual(list(self.copied("@count", self.worker.remote)), [1])
        self.assertEqual(proxy.accepted, 1)

    def test_a_cut_in_a_run_leaves_its_outcome_unknown_and_applies_it_once(self):
        self.check_break_in_a_run(Proxy.cut, "is lost")

    def test_both_ends_notice_a_stall(self):
        self.check_break_in_a_run(lambda proxy: proxy.flowing.clear(), "nothing has come .* 2 s")
        self.assertRegex(self.worker.log(), "closed: CN=alice from .*silent for 2 s")

    def test_a_run_may_outlast_the_limit_of_silence(self):
        run = self.worker.hold(self.worker.remote)
        time.sleep(3)
        run.gate.touch()
        run.outcome()

    def test_a_break_in_an_upload_runs_nothing_and_names_nothing(self):
        for stalls in False, True:
            _, through = self.proxy(up=6 * MIB, stalls=stalls)
            run = Command("submit", "add.cl", "--inout=x=large.npy", "--save=x=none.npy", through)
            self.assertRegex(run.error(6), "^unreachable: .*it did not run")
        _, through = self.proxy(up=6 * MIB)
        self.assertIn("outcome_unknown", Command("copy", "large.npy", "@half", through).error(6))
        stats = self.settled()
        self.assertEqual((stats["runs_done"], stats["runs_failed"], stats["residents"]), (0, 0, 1))
        self.assertFalse(Path("none.npy").exists())

    def test_a_cut_in_a_download_says_that_it_has_run(self):
        for down in MIB // 2, 6 * MIB:
            _, through = self.proxy(down=down)
            run = Command("submit", "add.cl", "--inout=x=large.npy", "--save=x=none.npy", through)
            self.assertRegex(run.error(4), "^delivery: .*after it had run")
        self.assertEqual(self.settled()["runs_done"], 2)
        self.assertFalse(Path("none.npy").exists())

    def test_wherever_it_is_cut_the_error_tells_the_truth(self):
        add = ["submit", "add.cl", "--inout=x=@count", "--save=x=count.npy", "--json"]
        taskctl(*add, self.worker.remote)
        count, codes = 1, set()
        for way in "up", "down":
            size, code = 0, None
            while code != "ok":
                proxy, through = self.proxy(**{way: size})
                got = json.loads(taskctl(*add, through, status=None).stdout)
                size += proxy.overshoot
                added = self.settled()["runs_done"] - count
                count += added
                codes.add(code := got.get("error", {"code": "ok"})["code"])
                possible = {"ok": [1], "delivery": [1], "outcome_unknown": [0, 1]}
                self.assertIn(added, possible.get(code, [0]), got)
                if code == "outcome_unknown":
                    self.assertIn("run of add.cl", got["error"]["message"])
        self.assertEqual(list(self.copied("@count", self.worker.remote)), [count])
        self.assertEqual(codes, {"ok", "delivery", "outcome_unknown", "unreachable"})


class AnotherClient(RemoteCase):
    """It is made of pynng, protobuf and the two .proto files."""

    def python(self, *words):
        schemas = ["worker.proto", "callable.proto"]
        subprocess.run(["protoc", "--python_out=.", f"-I{ROOT}/proto", *schemas], check=True)
        environment = os.environ | {"PYTHONPATH": f"{os.getcwd()}:{ROOT}/examples"}
        command = [ROOT / ".deps/pynng/bin/python", "-B", *words]
        return subprocess.check_output(command, env=environment, text=True, timeout=60)

    def test_it_runs_small_and_large_tensors(self):
        worker = self.listen()
        for words in [f"ipc://{worker.socket}"], [worker.url, "pki/clients/bob"]:
            said = self.python(ROOT / "examples/pynng_client.py", *words)
            self.assertIn("small: [0, 3, 6, 9, 12, 15, 18, 21]\nlarge: 800000 correct", said)
        self.assertIn("user: CN=bob", said)

    def test_versions_are_agreed_on_or_the_worker_says_why_not(self):
        script = """if True:
            import sys, pynng
            from worker_pb2 import Hello, Reply, Request
            with pynng.Req0(dial=sys.argv[1]) as link:
                for oldest, newest in (1, 5), (0, 1), (3, 5), (0, 2), (0, 0):
                    hello = Request(version=newest, hello=Hello(oldest_version=oldest))
                    link.send(hello.SerializeToString())
                    reply = Reply.FromString(link.recv())
                    print(reply.error.message or reply.welcome.version)"""
        said = self.python("-c", script, f"ipc://{self.start().socket}").splitlines()
        self.assertEqual(said[:2], ["1", "1"])
        self.assertRegex(
            said[2], "client speaks protocol version 3 to 5.* 1 to 1; upgrade the worker"
        )
        self.assertIn("upgrade the worker", said[3])
        self.assertIn("upgrade the client", said[4])

    def test_libchipd_refuses_a_version_that_it_has_not_offered(self):
        script = """if True:
            import subprocess, sys, pynng
            from worker_pb2 import Reply, Welcome
            with pynng.Rep0(listen="ipc://future.sock") as link:
                words = [sys.argv[1], "status", "--json", "--worker=future.sock"]
                with subprocess.Popen(words):
                    link.recv()
                    reply = Reply(welcome=Welcome(version=7, release="9.0"))
                    link.send(reply.SerializeToString())"""
        error = json.loads(self.python("-c", script, TASKCTL))["error"]
        self.assertEqual(error["code"], "protocol")
        self.assertIn("chipd 9.0, wants protocol version 7", error["message"])

    def test_one_that_does_not_ping_is_closed_only_when_it_has_long_been_idle(self):
        worker = self.start(f"--listen=tcp://{LOOPBACK}:0", "--insecure-tcp", "--silence-limit=0.1")
        port = int(worker.await_log(r"serving .* tcp\S+:(\d+)"))
        with socket.create_connection((LOOPBACK, port), timeout=60) as idle:
            idle.sendall(b"\0SP\0\0\x30\0\0")
            while idle.recv(64):
                continue
        self.assertIn("anonymous from 127.0.0.1: it has been silent for 2 s", worker.log())


class Memory(RemoteCase):
    @unittest.skipIf("sanitize" in BUILD.name, "a sanitizer holds freed memory back")
    def test_a_large_upload_takes_little_on_either_side(self):
        def mib(key):
            texts = [
                Path(f"/proc/{pid}/status").read_text() for pid in (worker.process.pid, executor)
            ]
            return sum(int(text.split(key)[1].split()[0]) for text in texts) / 1024

        size = int(os.environ.get("CHIPD_TEST_UPLOAD_MIB", 384))
        sparse = np.lib.format.open_memmap("huge.npy", "w+", np.uint8, (size * MIB,))
        sparse[-1] = 77
        del sparse
        worker = self.listen()
        taskctl("copy", "[0]", "@warm", "--dtype=i32", worker.remote)
        executor = worker.ask("status", "--user=CN=alice")["stats"]["executor_pid"]
        before = mib("VmRSS:")
        # Its own peak would count the memory of this process, which it is forked from.
        timed = ["/usr/bin/time", "-f%M", TASKCTL, "copy", "huge.npy", "@huge", worker.remote]
        client_mib = int(subprocess.run(timed, stderr=subprocess.PIPE, check=True).stderr) / 1024
        on_host = size if ":cpu:" in worker.ask("status")["worker"]["selector"] else 0
        worker_mib = mib("VmHWM:") - before - on_host
        print(f"{size} MiB: {client_mib:.0f} in the client, {worker_mib:.0f} more in the worker")
        self.assertLess(max(client_mib, worker_mib), 128)
        self.assertEqual(list(self.copied("@huge[-2:]", worker.remote)), [0, 77])


if __name__ == "__main__":
    unittest.main()
