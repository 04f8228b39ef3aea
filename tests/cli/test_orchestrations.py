"""Packing orchestrations, and what taskctl makes of their profiles."""

import json
import shutil
import subprocess
import unittest
import xml.etree.ElementTree as ET
from pathlib import Path

from support.shell import ROOT, Case, as_json, enter_scratch_folder, taskctl, write


def setUpModule():
    enter_scratch_folder()


class Profiles(Case):
    NAME = '<b>&amp;"x\\N é'
    RUN = ("submit", "v.call", "--in=a=f32:100000", "--in=b=f32:100000", "--out=f")

    @classmethod
    def setUpClass(cls):
        folder = ROOT / "examples/vector"
        shutil.copy(folder / "multiply.cl", cls.NAME + ".cl")
        parts = [folder / name for name in ("vector.c", "add.cl", "add_scalar.cl")]
        taskctl("pack", "-o", "v.call", *parts, cls.NAME + ".cl")

    def test_the_table_has_each_kernel_the_critical_path_and_the_idle_share(self):
        profile = as_json(*self.RUN, "--profile=1", "--repeat=1")["profile"]
        counts = {row["name"]: row["count"] for row in profile["rows"]}
        self.assertEqual(counts, {"add": 2, "add_scalar": 2, self.NAME: 1})
        self.assertEqual((profile["tasks"], profile["critical_tasks"]), (5, 4))
        critical = sum(row["critical_ms"] for row in profile["rows"])
        self.assertAlmostEqual(critical / profile["critical_ms"], 1, delta=1e-4)
        self.assertLess(profile["critical_ms"], profile["work_ms"])
        alone = as_json(*self.RUN, "--profile=1", "--queues=1")["profile"]
        self.assertAlmostEqual(
            alone["idle_share"], 1 - alone["work_ms"] / alone["stretch_ms"], delta=1e-4
        )
        self.assertIn(b"the device was idle for", taskctl(*self.RUN, "--profile=3").stdout)
        self.assertNotIn("profile", as_json(*self.RUN, "--profile=0"))

    def test_a_plain_kernel_has_a_profile_too(self):
        source = write("k.cl", "kernel void only(global int *x) { *x = 1; }")
        rows = as_json("submit", source, "--out=x=1", "--profile=1")["profile"]["rows"]
        self.assertEqual([(row["name"], row["count"]) for row in rows], [("only", 1)])

    def test_the_files_hold_the_graph_and_keep_names_as_text(self):
        taskctl(*self.RUN, "--trace=t.json", "--timeline=t.svg", "--graph=t.dot")
        edges = {(0, 1), (0, 2), (1, 3), (2, 3), (3, 4), (0, 4)}

        events = json.loads(Path("t.json").read_text())["traceEvents"]
        tasks = {e["args"]["task"]: e for e in events if e.get("cat") == "kernel"}
        self.assertEqual(tasks[3]["name"], self.NAME)
        ends = {}
        for event in (e for e in events if e["ph"] in "sf"):
            ends.setdefault(event["id"], []).extend(
                task
                for task, e in tasks.items()
                if e["tid"] == event["tid"] and e["ts"] <= event["ts"] <= e["ts"] + e["dur"]
            )
        self.assertEqual({tuple(pair) for pair in ends.values()}, edges)

        texts = {text.text for text in ET.parse("t.svg").iterfind(".//{*}text")}
        self.assertLessEqual({self.NAME, "add", "upload", "download", "queue 0", "client"}, texts)

        drawn = ET.fromstring(subprocess.check_output(["dot", "-Tsvg", "t.dot"]))
        self.assertIn("3 " + self.NAME, [text.text for text in drawn.iterfind(".//{*}text")])
        arrows = {g.findtext("{*}title") for g in drawn.iterfind(".//{*}g[@class='edge']")}
        self.assertEqual(arrows, {f"{a}->{b}" for a, b in edges})

    def test_mistakes_come_out_before_the_run(self):
        self.refused("--graph needs --profile 2", *self.RUN, "--profile=1", "--graph=g.dot")
        self.refused("would overwrite", *self.RUN, "--trace=v.call")
        self.refused("would overwrite", *self.RUN, "--trace=same", "--timeline=same")
        self.refused("--queues", *self.RUN, "--queues=33")


class Orchestrations(Case):
    def test_a_run_that_fails_has_a_profile_and_a_misspelt_signature_is_noticed(self):
        source = """#include <chipd/orchestration.h>
            CHIPD_SIGNATURE(NAME, "out x: i32[1]");
            int run(chipd_orch *orch) {
                chipd_orch_tensor x = chipd_orch_tensor_at(orch, 0);
                CHIPD_SUBMIT(orch, chipd_orch_child_named(orch, "only"), 0, chipd_out(&x));
                return chipd_orch_fail(orch, "enough"); }"""
        parts = [write("f.c", source), write("file.cl", "kernel void only(global int *x) {}")]
        taskctl("pack", "-o", "f.call", *parts, "-DNAME=run")
        got = as_json("submit", "f.call", "--out=x", "--profile=1", status=4)
        self.assertEqual([row["name"] for row in got["profile"]["rows"]], ["file"])
        self.assertIn("enough", got["error"]["message"])
        taskctl("pack", "-o", "f.call", *parts, "-DNAME=rum")
        self.refused("undefined symbol: rum", "submit", "f.call", "--out=x=i32:1", status=3)

    def test_a_task_without_a_grid_gets_the_default_grid_of_a_kernel(self):
        source = """#include <chipd/orchestration.h>
            int run(chipd_orch *orch) {
                chipd_orch_tensor x = chipd_orch_tensor_at(orch, 0);
                chipd_orch_tensor y = chipd_orch_tensor_at(orch, 1);
                return CHIPD_SUBMIT(orch, 0, NULL, chipd_in(&x), chipd_out(&y)); }"""
        kernel = """kernel void k(global const int *x, global int *y) {
            if (get_global_id(0) == 0) y[0] = get_global_size(0); }"""
        taskctl("pack", "-o", "g.call", write("g.c", source), write("size.cl", kernel))
        header = (ROOT / "include/chipd/orchestration.h").read_text()
        write("one.h", header.replace("CHIPD_ORCH_API_VERSION 2", "CHIPD_ORCH_API_VERSION 1"))
        stored = write("one.c", source.replace("<chipd/orchestration.h>", '"one.h"'))
        taskctl("pack", "-o", "one.call", stored, "size.cl")

        def size(*words):
            return as_json("submit", *words, "--out=y=i32:3")["results"]["y"]["values"][0]

        self.assertEqual(size("g.call", "--in=x=i32:3"), 3)
        self.assertEqual(size("g.call", "--in=x=i32:2", "--block-dim=5"), 5 * 256)
        uneven = ["submit", "g.call", "--in=x=i32:2", "--out=y=i32:3"]
        self.refused("('x' has 2, 'y' has 3)", *uneven)
        # A callable that was stored with version 1 of the API keeps its whole work-groups.
        self.assertIn(size("one.call", "--in=x=i32:2"), range(256, 1 << 20, 256))

    def test_an_orchestration_in_cxx(self):
        source = """#include <chipd/orchestration.h>
            CHIPD_SIGNATURE(run, "out x: i32[3]");
            int run(chipd_orch *orch) {
                auto x = chipd_orch_tensor_at(orch, 0);
                auto range = chipd_range(1, 9);
                auto rest = chipd_orch_slice(orch, &x, &range, 1);
                return chipd_orch_fill(orch, &rest, chipd_int(7)); }"""
        flags = ["-shared", "-fPIC", "-fno-exceptions", "-fvisibility=hidden", "-Wall", "-Werror"]
        subprocess.run(
            ["clang", *flags, f"-I{ROOT}/include", write("o.cc", source), "-oo.so"], check=True
        )
        taskctl("pack", "-o", "o.call", "o.so")
        self.assertEqual(
            as_json("submit", "o.call", "--out=x")["results"]["x"]["values"], [0, 7, 7]
        )

    def test_an_orchestration_for_a_newer_api_is_refused(self):
        source = """const unsigned chipd_orch_api_version = 3;\nint run(void *orch) { return 0; }"""
        taskctl("pack", "-o", "new.call", write("new.c", source))
        self.refused("needs version 3 of the API", "submit", "new.call", status=3)


if __name__ == "__main__":
    unittest.main()
