"""Installs outside the checkout, from a clone and from each package, and uses the result."""

import json
import os
import queue
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
UNIT = "lib/systemd/system/chipd@.service"
SUBMIT = ["submit", "twice.cl", "--inout=x=[1,2]", "--json"]
MEMBER, STRANGER = 64001, 64002
PROJECT = """cmake_minimum_required(VERSION 3.16)
project(client C CXX)
find_package(chipd 0.1 REQUIRED)
add_executable(shared client.cpp)
target_link_libraries(shared chipd::chipd)
add_executable(static client.cpp)
target_link_libraries(static chipd::static)
"""
IN_PYTHON = """import chipd
children = [chipd.Kernel(f"vector/{name}.cl") for name in ("add", "add_scalar", "multiply")]
with chipd.connect() as worker:
    vector = worker.register(chipd.Composite("vector/vector.c", children))
    print(worker.kernel("twice.cl")(x=chipd.inout([1, 2])), vector(a=[2], b=[3]))
"""


def run(*words, **options):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{words}:\n{done.stdout}{done.stderr}"
    return done.stdout


def build_in_a_clone(folder):
    """Of the working tree as it is. The clone then goes, so that nothing can lean on it."""
    git = ["git", f"--git-dir={folder}/origin.git", f"--work-tree={ROOT}"]
    run("git", "init", "--bare", folder / "origin.git")
    run(*git, "add", "--all")
    run(*git, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "All")
    run("git", "clone", f"file://{folder}/origin.git", folder / "clone")
    # Optimizing would take most of the time.
    os.environ["CMAKE_BUILD_TYPE"] = os.environ["SKBUILD_CMAKE_BUILD_TYPE"] = "Debug"
    run(folder / "clone/dev", "install", folder / "prefix")
    shutil.copy(run(folder / "clone/dev", "deb").strip(), folder / "chipd.deb")
    shutil.rmtree(folder / "clone")


def build_the_wheel(folder):
    url = f"file://{folder}/origin.git"
    run("git", "clone", url, folder / "second", cwd=folder)
    shutil.copy(run(folder / "second/dev", "wheel", f"git+{url}", cwd=folder).strip(), folder)
    shutil.rmtree(folder / "second")


class Installed(unittest.TestCase):
    def enter(self, prefix):
        os.chdir(self.enterContext(tempfile.TemporaryDirectory(dir=FOLDER)))
        os.chmod(".", 0o755)
        self.addCleanup(os.chdir, FOLDER)
        Path("twice.cl").write_text("kernel void k(global int *x) { x[get_global_id(0)] *= 2; }")
        self.environment = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": os.getcwd()}
        self.environment["CHIPD_RUNTIME_DIR"] = os.getcwd()
        if prefix != Path("/usr"):
            self.environment["PKG_CONFIG_PATH"] = f"{prefix}/lib/pkgconfig"
            self.environment["CMAKE_PREFIX_PATH"] = str(prefix)

    def shell(self, command):
        return run("sh", "-ec", command, env=self.environment)

    def check_programs(self, prefix):
        got = json.loads(run(prefix / "bin/taskctl", *SUBMIT, env=self.environment))
        self.assertEqual(got["results"]["x"]["values"], [2, 4])
        self.assertEqual(list(prefix.glob("bin/chipd-null")), [])
        for program in "chipd", "taskctl", "chipd-bench", "chipd-floor":
            libraries = run("ldd", prefix / "bin" / program)
            self.assertNotRegex(libraries, f"not found|{re.escape(str(ROOT))}")
        for page in "man1/taskctl.1", "man1/taskctl-certs.1", "man8/chipd.8":
            roff = f"zcat -f {prefix}/share/man/{page}* | groff -man -ww -Tutf8 2>&1"
            self.assertRegex(self.shell(roff), r"^[A-Z-]+\(\d\)")

    def check_libraries(self, prefix):
        shared = prefix / "lib/libchipd.so"
        self.assertIn("[libchipd.so.0]", run("readelf", "-d", shared))
        names = run("nm", "-Dj", "--defined-only", shared).split()
        public = {name for name in names if re.fullmatch(r"chipd_[a-z_]+@@CHIPD_[\d.]+", name)}
        self.assertEqual({name for name in set(names) - public if name[:6] != "CHIPD_"}, set())
        in_archive = run("nm", "-gj", "--defined-only", prefix / "lib/libchipd.a").split()
        self.assertEqual(set(in_archive), {name.split("@")[0] for name in public})

        shutil.copy(ROOT / "examples/square.c", ".")
        static = "$(pkg-config --static --cflags --libs chipd | sed 's/-lchipd/-l:libchipd.a/')"
        rpath = "" if prefix == Path("/usr") else f"-Wl,-rpath,{prefix}/lib"
        for flags in f"$(pkg-config --cflags --libs chipd) {rpath}", static:
            self.shell(f"cc -std=c11 -Wall -Werror square.c {flags}")
            self.assertEqual(self.shell("./a.out"), "1 4 9 16\n")
        self.assertNotIn("libchipd", run("ldd", "a.out"))

        shutil.copy(HERE / "client.cpp", ".")
        Path("CMakeLists.txt").write_text(PROJECT)
        self.shell("cmake -G Ninja -B made -DCMAKE_CXX_FLAGS='-Wall -Werror'; cmake --build made")
        self.assertEqual(self.shell("made/shared; made/static"), "3 6 9\n" * 2)

    def check(self, prefix):
        self.enter(prefix)
        self.check_programs(prefix)
        self.check_libraries(prefix)


class Outside(Installed):
    @classmethod
    def setUpClass(cls):
        build_in_a_clone(FOLDER)
        cls.wheel = cls.enterClassContext(ThreadPoolExecutor()).submit(build_the_wheel, FOLDER)

    def test_an_installation_from_a_clone_works_also_after_a_move(self):
        shutil.copytree(FOLDER / "prefix", FOLDER / "moved", symlinks=True)
        shutil.rmtree(FOLDER / "prefix")
        self.check(FOLDER / "moved")

    def test_the_optimized_build_installs_too(self):
        run("cmake", "--install", ROOT / "build", "--prefix", FOLDER / "optimized")
        self.check(FOLDER / "optimized")

    def test_the_wheel_from_a_git_url_brings_its_own_worker(self):
        prefix = FOLDER / "venv"
        run("/usr/bin/python3", "-m", "venv", prefix)
        self.wheel.result()
        run(prefix / "bin/pip", "install", *FOLDER.glob("chipd-*-abi3-*.whl"))
        self.enter(prefix)
        shutil.copytree(ROOT / "examples/vector", "vector")
        printed = run(prefix / "bin/python", "-c", IN_PYTHON, env=self.environment)
        self.assertEqual(printed, "[2 4] [47.]\n")
        got = json.loads(run(prefix / "bin/taskctl", *SUBMIT, env=self.environment))
        self.assertEqual(got["results"]["x"]["values"], [2, 4])
        [package] = prefix.glob("lib/*/site-packages/chipd")
        self.assertTrue((package / "py.typed").exists() and (package / "_native.pyi").exists())
        # Only the host's loader is sure to find the host's drivers.
        linked = run("ldd", package / "bin/chipd")
        outside = set(re.findall(rf"(\w+)\.so\S* => (?!{re.escape(str(prefix))})", linked))
        self.assertEqual(outside - {"libc", "libm", "libdl", "libpthread", "librt"}, {"libOpenCL"})

    def test_the_package_works_unpacked(self):
        run("dpkg-deb", "-x", FOLDER / "chipd.deb", FOLDER / "unpacked")
        prefix = FOLDER / "unpacked/usr"
        self.enter(prefix)
        self.check_programs(prefix)
        # The copy names the program where it is.
        unit = (prefix / UNIT).read_text().replace("=chipd --", f"={prefix}/bin/chipd --")
        Path("chipd@default.service").write_text(unit)
        verify = "systemd-analyze verify --recursive-errors=no --man=no chipd@default.service 2>&1"
        self.assertEqual(self.shell(verify), "")
        run("systemd-analyze", "security", "--offline=true", "--threshold=25", prefix / UNIT)

    def test_the_package_installs_serves_and_goes(self):
        if os.geteuid() or subprocess.run(["unshare", "--mount", "true"]).returncode:
            self.skipTest("installing it without a trace takes root and a private mount")
        run("unshare", "--mount", sys.executable, "-B", __file__, "--inside", FOLDER)


class Inside(Installed):
    """On layers over the system's folders, which go with this process."""

    @classmethod
    def setUpClass(cls):
        run("mount", "-t", "tmpfs", "tmpfs", "/run")
        for name in "usr", "etc", "var":
            upper, work = Path(f"/run/layers/{name}"), Path(f"/run/layers/{name}.work")
            upper.mkdir(parents=True)
            work.mkdir()
            options = f"lowerdir=/{name},upperdir={upper},workdir={work}"
            run("mount", "-t", "overlay", "-o", options, "overlay", f"/{name}")

    def listen(self, path):
        """A queue of what is sent there. A sender would block on a socket that nobody reads."""
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        listener.bind(path)
        os.chmod(path, 0o666)
        heard = queue.Queue()

        def hear():
            while True:
                heard.put(listener.recv(65536).decode())

        threading.Thread(target=hear, daemon=True).start()
        return heard

    def start_unit(self):
        """Returns its address on the network."""
        manager = self.listen("/run/imitation/notify")
        self.journal = self.listen("/run/systemd/journal/socket")
        log = self.enterContext(open("stderr", "w"))
        stream = os.fstat(log.fileno())
        environment = {"PATH": "/usr/sbin:/usr/bin", "NOTIFY_SOCKET": "/run/imitation/notify"}
        environment["JOURNAL_STREAM"] = f"{stream.st_dev}:{stream.st_ino}"
        imitate = [sys.executable, "-B", HERE / "imitate_unit.py", f"/usr/{UNIT}", "default"]
        self.worker = subprocess.Popen(
            ["unshare", "--mount", *imitate], env=environment, stderr=log
        )
        self.addCleanup(self.worker.wait)
        self.addCleanup(self.worker.kill)
        while not (url := re.search(r"serving .* (tls\S+)", self.journal_entry()["MESSAGE"])):
            continue
        while "READY=1" not in manager.get(timeout=60):
            continue
        return url[1]

    def journal_entry(self):
        try:
            lines = self.journal.get(timeout=60).splitlines()
        except queue.Empty:
            self.fail(Path("stderr").read_text())
        return dict(line.split("=", 1) for line in lines)

    def taskctl_as(self, user, *words):
        groups = ["chipd-users"] if user == MEMBER else []
        command = ["taskctl", *words]
        options = {"user": user, "group": user, "extra_groups": groups, "env": {"PATH": "/usr/bin"}}
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, **options).stdout)

    def check_service(self):
        self.shell("taskctl certs pki --host 127.0.0.1 --client alice")
        self.shell("install -D -g chipd -m 640 -t /etc/chipd/tls pki/servers/127.0.0.1/*")
        with open("/etc/chipd/chipd.conf", "a") as config:
            config.write("listen = tls+tcp://127.0.0.1:0\nmetrics = 127.0.0.1:0\n")
        self.shell("chipd --check-config")
        url = self.start_unit()

        got = self.taskctl_as(MEMBER, *SUBMIT)
        self.assertEqual((got["results"]["x"]["values"], got["worker"]["private"]), ([2, 4], False))
        self.assertEqual(got["worker"]["transport"], "channel")
        self.assertTrue(self.taskctl_as(MEMBER, "status", "--json")["confined"])
        self.assertIn("socket's group", self.taskctl_as(STRANGER, *SUBMIT)["error"]["message"])
        remote = json.loads(run("taskctl", *SUBMIT, "--worker", url, "--tls-dir=pki/clients/alice"))
        self.assertEqual(remote["results"]["x"]["values"], [2, 4])

        Path("stray.cl").write_text("kernel void k(global int *x) { x[1L << 44] = 1; }")
        self.taskctl_as(MEMBER, "submit", "stray.cl", "--out=x=1", "--tenant=A=b", "--json")
        while (entry := self.journal_entry())["CHIPD_EVENT"] != "executor_died":
            continue
        fields = [entry[key] for key in ("CHIPD_USER", "CHIPD_TENANT", "PRIORITY")]
        self.assertEqual(fields, [str(MEMBER), "A=b", "4"])
        self.assertTrue(entry["CHIPD_DEVICE"].startswith("opencl:"))
        self.assertTrue(self.taskctl_as(MEMBER, *SUBMIT, "--tenant=A=b")["ok"])
        self.assertTrue(list(Path("/var/cache/chipd").glob("scratch/*")))

        self.worker.terminate()
        self.assertEqual((self.worker.wait(), Path("stderr").read_text()), (0, ""))

    def test_from_installing_to_purging(self):
        run("dpkg", "--install", FOLDER / "chipd.deb")
        self.check(Path("/usr"))
        self.check_service()
        run("dpkg", "--install", FOLDER / "chipd.deb")
        self.assertIn("tls+tcp://127.0.0.1:0", Path("/etc/chipd/chipd.conf").read_text())
        run("dpkg", "--purge", "chipd")
        for path in "/usr/bin/chipd", "/usr/lib/chipd", "/var/cache/chipd", "/etc/chipd/chipd.conf":
            self.assertFalse(os.path.exists(path), path)
        self.assertTrue(os.path.exists("/etc/chipd/tls/tls.key"))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--inside"]:
        FOLDER = Path(sys.argv[2])
        unittest.main(argv=[sys.argv[0], "Inside"])
    with tempfile.TemporaryDirectory() as made:
        FOLDER = Path(made)
        FOLDER.chmod(0o755)
        unittest.main(defaultTest="Outside")
