"""SPIR-V, device binaries, and the cache of them on disk."""

import os
import signal
import struct
import subprocess
import unittest
import unittest.mock
from pathlib import Path

import numpy as np
from support.shell import (
    DEVICE,
    ROOT,
    Case,
    as_json,
    enter_scratch_folder,
    start_worker,
    stop_worker,
    taskctl,
    values,
    write,
)

NEW_POCL = ROOT / ".deps/pocl"
SCALE = """typedef struct { short a; float b; } item; typedef uint word;
kernel void scale(global const float *x, float by, word plus, float2 v, global item *unused,
                  global word *y) {
    y[get_global_id(0)] = by * x[get_global_id(0)] + v.y; y[get_global_id(0)] += plus;
    if (!get_global_id(0)) printf("by %d\\n", (int)by); }
kernel void other(global int *x) { *x = 7; }"""
RUN = [
    "--in=x=[1,2]",
    "--set=by=3",
    "--set=plus=4000000000",
    "--set=v=0,1",
    "--in=unused=null",
    "--out=y=u32:2",
]


def setUpModule():
    enter_scratch_folder(one_cache=True)
    write("scale.cl", SCALE)


def check_scale(case, *words):
    got = as_json("submit", *words, *RUN)
    case.assertEqual(
        (got["results"]["y"]["values"], got["printed"]), ([4000000004, 4000000007], "by 3\n")
    )


class DeviceBinaries(Case):
    def test_one_runs_with_all_that_its_source_revealed(self):
        taskctl("pack", "scale.cl:scale", "--for-device", "-o", "scale.call")
        self.assertNotIn(b"typedef struct { short a;", Path("scale.call").read_bytes())
        described = as_json("inspect", "scale.call")
        self.assertIn(described["device"], described["for"])
        self.assertIn("tensor unused: {a: i16, b: f32}", described["signature"])
        check_scale(self, "scale.call", "--worker", start_worker("fresh.sock", "--cache-mib=0"))

    def test_a_composite_has_its_children_compiled(self):
        parts = [
            ROOT / "examples/vector" / n
            for n in ("vector.c", "add.cl", "add_scalar.cl", "multiply.cl")
        ]
        taskctl("pack", *parts, "--for-device", "-o", "vector.call")
        children = as_json("inspect", "vector.call")["children"]
        self.assertEqual([child["format"] for child in children], 3 * ["device binary"])
        self.assertEqual(values("vector.call", "--in=a=[2]", "--in=b=[3]", "--out=f")["f"], [47])


class Cache(Case):
    def run_afresh(self, *words, stays=False, **environment):
        """How often a new worker compiles for the run, and how often it need not."""
        self.workers += 1
        socket = start_worker(
            f"{self.folder}{self.workers}.sock", CHIPD_CACHE_DIR=self.folder, **environment
        )
        check_scale(self, "scale.cl", "--kernel=scale", "--worker", socket, *words)
        stats = as_json("status", "--worker", socket)["stats"]
        if not stays:
            stop_worker(socket)
        return stats["compilations"], stats["cache_hits"]

    def setUp(self):
        self.folder, self.workers = self.id()[-12:], 0

    def entries(self):
        return sorted(Path(self.folder).glob("tenants/*/*/kernels/*"))

    def test_an_entry_serves_later_workers_unless_it_is_damaged(self):
        self.assertEqual([self.run_afresh(), self.run_afresh()], [(1, 0), (0, 1)])
        [entry] = self.entries()
        whole = entry.read_bytes()
        for damaged in b"", whole[: len(whole) // 2], whole[:-900] + b"?" + whole[-899:]:
            entry.write_bytes(damaged)
            self.assertEqual(self.run_afresh(), (1, 0))
        self.assertEqual([self.run_afresh(), self.run_afresh("-DOTHER")], [(0, 1), (1, 0)])

    def test_the_drivers_environment_is_part_of_the_key(self):
        flags = {"POCL_EXTRA_BUILD_FLAGS": "-DOTHER"}
        self.assertEqual([self.run_afresh(), self.run_afresh(**flags)], [(1, 0), (1, 0)])
        self.assertEqual([self.run_afresh(**flags), self.run_afresh(TZ="UTC")], [(0, 1), (0, 1)])

    def test_workers_that_run_at_once_share_it_and_tenants_do_not(self):
        self.assertEqual([self.run_afresh(stays=True), self.run_afresh()], [(1, 0), (0, 1)])
        with unittest.mock.patch.dict(os.environ, CHIPD_TENANT="other"):
            self.assertEqual([self.run_afresh(), self.run_afresh()], [(1, 0), (0, 1)])

    def test_a_worker_that_was_killed_leaves_it_to_the_next(self):
        self.run_afresh(stays=True)
        stop_worker(os.path.abspath(f"{self.folder}1.sock.d/{self.folder}1.sock"), signal.SIGKILL)
        self.assertEqual(self.run_afresh(), (0, 1))
        self.assertEqual(os.listdir(f"{self.folder}/scratch"), [])

    def test_what_was_used_longest_ago_makes_room(self):
        self.run_afresh()
        [used] = self.entries()
        old = [
            used.with_name(64 * "a"),
            used.with_name(64 * "b" + ".77"),
            used.with_name("not ours"),
        ]
        for age, path in enumerate([*old, used]):
            if path != used:
                path.write_bytes(bytes(600000))
            os.utime(path, (1000 - age, 1000 - age))
        self.run_afresh()
        self.run_afresh("-DOTHER", CHIPD_CACHE_MIB="1")
        self.assertEqual([path.exists() for path in [used, *old]], [True, True, False, True])

    def test_a_folder_that_cannot_be_used_is_no_error(self):
        write(self.folder, "a file")
        self.assertEqual(self.run_afresh(), (1, 0))


def to_spirv(source, *flags):
    compiler = [
        "clang",
        "-c",
        "-target",
        "spir64",
        "-O1",
        "-emit-llvm",
        "-Xclang",
        "-finclude-default-header",
    ]
    subprocess.run([*compiler, *flags, source, "-o", "k.bc"], check=True)
    subprocess.run([next(NEW_POCL.glob("bin/llvm-spirv*")), "k.bc", "-o", "k.spv"], check=True)
    return "k.spv"


@unittest.skipIf(
    DEVICE != "cpu" or not NEW_POCL.exists(), "./dev test installs a PoCL that takes it"
)
class Spirv(Case):
    @classmethod
    def setUpClass(cls):
        write("vendors/pocl.icd", str(NEW_POCL / "lib/libpocl.so.2"))
        socket = start_worker("new.sock", OCL_ICD_VENDORS=os.path.abspath("vendors"))
        cls.on_it = ["--worker", socket]

    def test_parameters_are_read_from_the_module(self):
        module = [to_spirv("scale.cl", "-fno-discard-value-names"), *self.on_it]
        check_scale(self, *module, "--kernel=scale")
        self.refused("name one: scale other", "submit", *module)
        self.assertEqual(len(as_json("inspect", *module)["kernels"]), 2)
        self.refused(
            "got out f32[1], wanted tensor i32",
            "submit",
            *module,
            "--kernel=other",
            "--out=x=f32:1",
        )

    def test_a_struct_must_be_declared_since_a_module_does_not_name_its_members(self):
        source = "struct s { int a; float b; }; kernel void k(global struct s *p) { p->b = p->a; }"
        np.save("p.npy", np.array([(3, 0)], [("a", "i4"), ("b", "f4")]))
        module = to_spirv(write("s.cl", source), "-fno-discard-value-names")
        run = [module, *self.on_it, "--inout=p=p.npy"]
        self.refused("declare the type of 'p' in a signature", "submit", *run)
        got = values(*run, "--signature=inout p: {a: i32, b: f32}")
        self.assertEqual(got, {"p": [{"a": 3, "b": 3}]})

    def test_an_image_is_scaled_for_calls_that_deal_in_floats(self):
        source = """kernel void k(read_only image2d_t i, global float *o) {
            *o = read_imagef(i, (int2)(0, 0)).x + MORE; }"""
        np.save("i.npy", np.full((1, 1, 4), 255, "u1"))
        flags = [write("i.cl", source), "-fno-discard-value-names"]
        run = [*self.on_it, "--in=i=i.npy", "--out=o=1", "--grid=1"]
        self.assertEqual(values(to_spirv(*flags, "-DMORE=0"), *run), {"o": [1]})
        mixed = to_spirv(*flags, "-DMORE=read_imageui(i, (int2)(0, 0)).x")
        self.refused("as fractions or as integers", "submit", mixed, *run)

    def test_a_signature_names_those_that_it_does_not(self):
        module = [to_spirv("scale.cl", "-fdiscard-value-names"), *self.on_it, "--kernel=other"]
        self.assertEqual(values(*module, "--out=arg0=1"), {"arg0": [7]})
        self.assertEqual(values(*module, "--signature=out n: u32[1]", "--out=n"), {"n": [7]})

    def test_a_damaged_or_too_new_module_is_refused_and_the_worker_goes_on(self):
        whole = Path(to_spirv("scale.cl")).read_bytes()
        restarts = as_json("status", *self.on_it)["stats"]["executor_restarts"]
        cases = [(whole[:size], "truncated or corrupt") for size in (4, 21, 200, len(whole) - 4)]
        for content, text in [
            *cases,
            (whole[:4] + struct.pack("<I", 0x10900) + whole[8:], "is SPIR-V_1.9"),
        ]:
            Path("bad.spv").write_bytes(content)
            self.refused(text, "inspect", "bad.spv", "--kernel=other", *self.on_it)
        self.assertEqual(as_json("status", *self.on_it)["stats"]["executor_restarts"], restarts)

    def test_a_device_refuses_what_is_not_for_it(self):
        taskctl("pack", "scale.cl:other", "--for-device", "-o", "new.call", *self.on_it)
        self.assertEqual(values("new.call", "--out=x=1", *self.on_it), {"x": [7]})
        self.refused("OpenCL driver 7.1, and this worker has", "submit", "new.call", "--out=x=1")
        done = taskctl("inspect", to_spirv("scale.cl"), "--kernel=other", status=None)
        if not done.returncode:
            self.skipTest("the system's PoCL takes SPIR-V too")
        self.assertIn(b"takes no SPIR-V", done.stderr)


if __name__ == "__main__":
    unittest.main()
