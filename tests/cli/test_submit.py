"""What taskctl submit does around a run: timing, sweeping, checking, recording and cancelling."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import time
import unittest
import zipfile
from pathlib import Path

import numpy as np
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

GROW = "kernel void k(global int *x, int by) { x[get_global_id(0)] += by; }"
# It ends by itself, but only after some seconds.
SLOW = """kernel void k(volatile global uint *x, ulong turns) {
    for (ulong i = 0; i < turns; i++) x[0] = x[0] * 3 + 1; }"""
TURNS = f"--set=turns={10**11 if DEVICE == 'cpu' else 2 * 10**7}"


def setUpModule():
    enter_scratch_folder()
    write("grow.cl", GROW)
    write("slow.cl", SLOW)


def stats():
    return as_json("status")["stats"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Timing(Case):
    def test_repeats_start_from_the_same_inputs(self):
        taskctl("copy", "[1,2]", "@x", "--dtype=i32")
        for tensor in "[1,2]", "@x":
            got = as_json("submit", "grow.cl", f"--inout=x={tensor}", "--set=by=5", "--repeat=4")
            self.assertEqual(got["results"]["x"]["values"], [6, 7])
            times = [got["timings"][f"{key}_ms"] for key in ("device", "staging", "total")]
            self.assertTrue(all(0 < t["min"] <= t["median"] <= t["max"] for t in times), times)
        taskctl("rm", "@x")

    def test_a_sweep_ranks_the_right_variants_and_keeps_the_best(self):
        source = """kernel void k(volatile global int *x) {
            for (int i = 0; i < WORK; i++) x[get_global_id(0)] += 0;
            x[get_global_id(0)] += WORK == 2 ? 9 : 1; }"""
        run = [
            "submit",
            write("k.cl", source),
            "--inout=x=[0,1,2,3]",
            "--expect=x=[1,2,3,4]",
            "--repeat=3",
        ]
        got = as_json(*run, "--sweep=WORK=300000,2,1,(", "--sweep=block=2,3", status=1)
        rows = [
            (row["variant"]["WORK"], row["variant"]["block"], row["outcome"])
            for row in got["sweep"]
        ]
        self.assertEqual(sorted(rows[:2]), [("1", "2", "ok"), ("300000", "2", "ok")])
        self.assertLessEqual(*(row["device_ms"]["median"] for row in got["sweep"][:2]))
        self.assertEqual([row[2] for row in rows[2:]], ["differs"] + 5 * ["failed"])
        self.assertIn("does not divide", got["sweep"][4]["message"])
        self.assertTrue(got["results"]["x"]["as_expected"])
        self.assertEqual(got["error"]["message"], "1 of 8 variants differ from what was expected")
        text = taskctl(*run, "--sweep=WORK=1,4", "--block=WORK").stdout.decode()
        self.assertRegex(text, r"\n   2 +[\d.]+  \([\d.]+ to [\d.]+\) +[\d.]+  WORK=[14]\nran k.cl")
        self.refused("no variant ran", *run, "--sweep=block=1,2", status=3)

    def outcomes(self, *words, status=0):
        got = as_json("submit", *words, "--repeat=1", status=status)
        return {" ".join(row["variant"].values()): row["outcome"] for row in got["sweep"]}

    def test_a_sweep_takes_scalars_and_grids(self):
        source = "kernel void k(global int *x, int n MORE) { x[get_global_id(0)] += n * F; }"
        run = [write("k.cl", source), "--inout=x=[0,0]", "--expect=x=[6,6]"]
        got = self.outcomes(*run, "-DMORE=", "--sweep=n=2,3", "--sweep=F=3,2", status=1)
        self.assertEqual(got, {"2 3": "ok", "3 2": "ok", "2 2": "differs", "3 3": "differs"})
        got = self.outcomes(*run, "-DF=2", "--sweep=n=3", "--sweep=MORE= ,/**/")
        self.assertEqual(list(got.values()), ["ok", "ok"])
        taskctl("pack", "grow.cl", "-o", "grow.call")
        run = ["grow.call", *run[1:], "--set=by=6"]
        self.assertEqual(self.outcomes(*run, "--sweep=by=6,1", status=1)["6"], "ok")
        for words in ["--sweep=grid=1,2"], ["--sweep=N=1,2", "--grid=N"]:
            self.assertEqual(self.outcomes(*run, *words, status=1), {"1": "differs", "2": "ok"})

    def test_each_variant_gets_lists_and_outputs_of_its_own_types(self):
        source = """kernel void k(global T *x, global T *y, global T *z) {
            size_t i = get_global_id(0); y[i] = z[i] = x[i] += 1; }"""
        run = [write("k.cl", source), "--inout=x=[1,200]", "--out=y=@y", "--out=z=2"]
        expected = [f"--expect={name}=[2,201]" for name in "xyz"]
        got = self.outcomes(*run, *expected, "--sweep=T=int,char,float")
        self.assertEqual(got, {"int": "ok", "char": "failed", "float": "ok"})
        taskctl("rm", "@y")

    def test_a_swept_name_that_nothing_uses_is_refused(self):
        write("tile.h", "#define STEP TILE")
        source = '#include "tile.h"\nkernel void k(global int *x) { *x = STEP; }'
        run = ["submit", write("k.cl", source), "--out=x=1", "--repeat=1"]
        taskctl(*run, "--sweep=TILE=1,2")
        self.refused("did you mean 'TILE'?", *run, "--sweep=TIEL=1,2")
        self.refused("did you mean 'block'?", *run, "--sweep=blocks=1,2")
        write("tile.h", "#define STEP TI##LE")
        self.refused("swept anyway", *run, "--sweep=TILE=1,2", status=0)

    def test_sizes_are_products_and_quotients(self):
        source = """kernel void k(global int *x, local int *l) {
            x[0] = get_global_size(0); x[1] = get_global_size(1); x[2] = get_local_size(0); }"""
        run = [write("k.cl", source), "--out=x=3", "-DW=4", "-DT=(W*2)", "--local=l=4*T*T"]
        got = values(*run, "--grid=256/W,3 * T", "--block=T/2x1", "--record=r")
        self.assertEqual(got["x"], [64, 24, 4])
        self.assertEqual(as_json("replay", "r")["as_recorded"], {"x": True})
        self.assertEqual(
            self.outcomes(*run, "--grid=8/W", "--sweep=W=2,3"), {"2": "ok", "3": "failed"}
        )
        mistakes = {"10/W": "4 does not divide 10", "1/0": "not whole", "N": "a value for N"}
        mistakes |= {"2*": "not a whole number", "R": "not a whole", f"{2**62}*W": "overflows"}
        for grid, text in mistakes.items():
            self.refused(text, "submit", *run, "-DR=R", f"--grid={grid}")


class Checking(Case):
    def test_stray_writes_are_named_and_nothing_is_saved(self):
        source = """kernel void k(global float *a, global float *b, long in, long out) {
            if (in >= 0) a[in] += 1; b[out] = 0; }"""
        run = ["submit", write("k.cl", source), "--in=a=f32:4", "--out=b", "--check", "--grid=1"]
        cases = [
            (-1, 4, "past the end of 'b' (f32[4]): the element at flat index 4"),
            (-1, -9, "before the start of 'b' (f32[4]): the element at flat index -9"),
            (2, 0, "to the input 'a' (f32[4]): the element at flat index 2"),
            (16000, 0, "past the end of 'a'"),
        ]
        for at, out, text in cases:
            self.refused(
                text, *run, f"--set=in={at}", f"--set=out={out}", "--save=b=no.npy", status=4
            )
        self.assertFalse(os.path.exists("no.npy"))
        self.assertEqual(as_json(*run, "--set=in=-1", "--set=out=3")["check"], [])

    def test_a_write_to_an_input_is_found_through_any_parameter_and_with_the_default_grid(self):
        source = "kernel void k(global const int *a, global int *b, global int *c) { b[1] = 9; }"
        run = ["submit", write("k.cl", source), "--in=a=i32:2", "--check"]
        self.refused("to the input 'b'", *run, "--in=b=i32:2", "--out=c", status=4)
        self.refused("to the input 'a'", *run, "--same=b=a", "--same=c=a", status=4)
        self.refused("--grid", *run, "--in=b=i32:2", "--out=c=3")

    def test_a_sweep_fails_if_any_variant_writes_astray(self):
        source = "kernel void k(global int *x) { x[0] += 1; x[AT] += 0 < AT; }"
        taskctl("copy", "[5]", "@x", "--dtype=i32")
        run = ["submit", write("k.cl", source), "--inout=x=@x", "--check", "--repeat=1"]
        got = as_json(*run, "--sweep=AT=1,0", "--save=x=no.npy", status=4)
        self.assertIn("with AT=1: the kernel wrote out of bounds", got["error"]["message"])
        self.assertEqual([found["where"] for found in got["check"]], ["after"])
        self.assertEqual([row["outcome"] for row in got["sweep"]], ["ok", "failed"])
        self.assertEqual((self.copied("@x").tolist(), os.path.exists("no.npy")), ([5], False))
        taskctl("rm", "@x")

    def test_a_checked_run_casts_and_delivers_as_another_does(self):
        np.save("x.npy", np.array([[1.5, 2], [3, 4]], ">f8"))
        got = values("grow.cl", "--inout=x=x.npy.T", "--set=by=1", "--cast", "--check")
        self.assertEqual(got["x"], [[2, 4], [3, 5]])


class BareOutputs(Case):
    def test_they_have_as_many_of_the_kernels_elements_as_their_model(self):
        source = """typedef struct { float a, b, c; } three;
            #define K(name, X, Y) kernel void name(global const X *x, global Y *y) { \\
                *(global uchar *)&y[get_global_id(0)] = 1; }
            K(pairs, float2, float2) K(norms, float2, float) K(spread, float, float3)
            K(wide, float4, double2) K(structs, three, three) K(sums, three, int)
            K(halves, ushort, ushort) K(bytes, uchar, uchar) K(mask, float, char)"""
        write("k.cl", source)
        cases = [
            ("pairs", "c64:4", "c64", [4], 4),
            ("pairs", "f32:8", "f32", [8], 4),
            ("norms", "c64:2x2", "f32", [2, 2], 4),
            ("norms", "f32:4x2", "f32", [4], 4),
            ("norms", "f32:2x3", "f32", [3], 3),
            ("spread", "f32:5", "f32", [5, 4], 5),
            ("spread", "{a: f32, b: f32}:3", "f32", [3, 2, 4], 6),
            ("wide", "c64:6", "f64", [6], 3),
            ("structs", "f32:5x3", "f32", [5, 3], 5),
            ("sums", "u8:24", "i32", [2], 2),
            ("halves", "bf16:3", "bf16", [3], 3),
            ("bytes", "bool:3", "u8", [3], 3),
            ("mask", "f32:3", "i8", [3], 3),
        ]
        for kernel, model, dtype, shape, grid in cases:
            with self.subTest(kernel=kernel, model=model):
                got = as_json("submit", f"k.cl:{kernel}", f"--in=x={model}", "--out=y", "--check")
                y = got["results"]["y"]
                self.assertEqual((y["dtype"], y["shape"]), (dtype, shape))
                self.assertEqual(got["default_grid"], str(grid))

    def test_complex_numbers_are_all_processed_on_every_route(self):
        source = """kernel void k(global const float2 *x, global float2 *y) {
            y[get_global_id(0)] = 2 * x[get_global_id(0)]; }"""
        x = np.arange(4) + 1j
        np.save("narrow.npy", x.astype("c8"))
        np.save("wide.npy", x)
        for words in ["--in=x=narrow.npy", "--out=y"], ["--in=x=wide.npy", "--cast", "--out=y=@y"]:
            taskctl("submit", write("k.cl", source), *words, "--save=y=y.npy")
            self.same(np.load("y.npy"), 2 * x.astype("c8"))
        taskctl("rm", "@y")


class Sources(Case):
    KERNEL = '// A comment.\n#include "h.h"\nkernel void k(global int *x) { x[0] = VALUE; }\n'
    HEADER = "// Another.\n#pragma once\n#define VALUE 3\n"

    def test_any_line_ends_a_byte_order_mark_and_upper_case_names_are_taken(self):
        orchestration = """#include <chipd/orchestration.h>
            int run(chipd_orch *o) { chipd_orch_tensor x = chipd_orch_tensor_at(o, 0);
                return CHIPD_SUBMIT(o, 0, &(chipd_launch){CHIPD_GRID(1)}, chipd_out(&x)); }"""
        for ending in "\r", "\r\n":
            for name, text in {
                "K.CL": self.KERNEL,
                "h.h": self.HEADER,
                "O.C": orchestration,
            }.items():
                write(name, "\ufeff" + text.replace("\n", ending))
            taskctl("pack", "-o", "O.CALL", "O.C", "K.CL")
            for program in "K.CL", "O.CALL":
                self.assertEqual(values(program, "--out=x=i32:1")["x"], [3])

    def test_utf16_is_refused_by_name(self):
        for encoding in "utf-16", "utf-16-le", "utf-16-be":
            for name in "wide.cl", "wide.c", "h.h":
                Path(name).write_text(self.HEADER, encoding)
            for name in "wide.cl", "wide.c", write("k.cl", self.KERNEL):
                self.refused("rather than UTF-16", "submit", name)
                self.refused("rather than UTF-16", "pack", "-o", "k.call", name)


class NextSteps(Case):
    def test_the_default_grid_is_shown(self):
        source = """kernel void k(global const int *a, global int2 *b) {
            b[get_global_id(0)] = get_global_size(0); }"""
        run = ["submit", write("k.cl", source), "--in=a=i32:3", "--out=b=f64:3x2", "--cast"]
        got = as_json(*run)
        self.assertEqual((got["default_grid"], got["results"]["b"]["values"][2]), ("3", [3, 3]))
        self.assertIn(b"ms, with the default --grid 3\n", taskctl(*run).stdout)
        self.assertNotIn(b"grid", taskctl(*run, "--grid=2").stdout)

    @unittest.skipIf(DEVICE != "cpu", "it is on a CPU that a stray write is a crash")
    def test_a_crash_suggests_the_check_and_the_grid(self):
        source = "kernel void k(global int *none, global int *o) { *none = 1; }"
        run = ["submit", write("k.cl", source), "--in=none=null", "--out=o=5"]
        self.refused("try --check, and hold the grid (by default 5)", *run, status=4)

    def test_opencl_terms_lead_to_their_options(self):
        self.refused("did you mean '--grid'?", "submit", "grow.cl", "--global", "64")
        self.refused("did you mean '--block'?", "submit", "grow.cl", "--local-size=64")
        self.refused("give --block 64", "submit", "grow.cl", "--local", "64")


class Recording(Case):
    def test_a_recording_runs_anywhere_without_its_files(self):
        write("rec/h.h", "typedef struct { int a; float b; } item;")
        source = """#include "h.h"
            kernel void k(global const float *x, global int *n, item s, int2 v, local int *l,
                          global int *none, global const float *again, global float *y) {
                int i = get_global_id(0) - 5; n[i] += v.y + !none;
                y[i] = x[i] * s.b + again[i] + K; }"""
        np.save("rec/s.npy", np.array((1, 2), [("a", ">i4"), ("b", ">f4")]))
        taskctl("copy", "[3,1]", "@x", "--dtype=f64")
        words = [
            "--in=x=@x[::-1]",
            "--cast",
            "--inout=n=[10,20]",
            "--set=s=rec/s.npy",
            "--set=v=1,2",
        ]
        words += [
            "--local=l=8",
            "--in=none=null",
            "--same=again=x",
            "--out=y",
            "--offset=5",
            "--grid=2",
        ]
        first = as_json(
            "submit",
            write("rec/k.cl", source),
            *words,
            "-DK=100",
            "--expect=y=[103,0]",
            "--record=a b.rec",
            status=1,
        )
        taskctl("rm", "@x")
        os.rename("rec", "gone")
        again = as_json("replay", "a b.rec", "--worker", start_worker("other.sock"), status=1)
        self.assertEqual(again["results"], first["results"])
        self.assertEqual(again["results"]["n"]["values"], [13, 23])
        self.assertEqual(
            (again["as_recorded"], again["error"]), ({"n": True, "y": True}, first["error"])
        )
        taskctl(
            "replay", "a b.rec", "--expect=y=[103,109]", "--save=n=n.npy", "--check", "--repeat=2"
        )
        self.assertEqual(list(np.load("n.npy")), [13, 23])

    def test_a_replay_says_where_it_differs_and_a_failed_run_is_recorded_too(self):
        taskctl("submit", "grow.cl", "--inout=x=[1,2]", "--set=by=1", "--record=r")
        with (
            zipfile.ZipFile("r") as old,
            zipfile.ZipFile("changed", "w", zipfile.ZIP_DEFLATED) as new,
        ):
            for name in old.namelist():
                new.writestr(name, bytes(8) if name.startswith("results/") else old.read(name))
        self.assertIn(b"x is not as it was on", taskctl("replay", "changed").stdout)
        self.refused(
            "divide",
            "submit",
            "grow.cl",
            "--inout=x=[1,2]",
            "--set=by=1",
            "--record=r",
            "--block=3",
        )
        self.refused("divide", "replay", "r")
        self.refused(
            "would overwrite",
            "submit",
            "grow.cl",
            "--inout=x=[1]",
            "--set=by=1",
            "--record=grow.cl",
        )

    def test_a_run_that_once_had_a_default_grid_keeps_it(self):
        source = (
            "kernel void k(global const int *by, global int *x) { x[get_global_id(0)] += *by; }"
        )
        run = ["submit", write("k.cl", source), "--in=by=[5]", "--inout=x=[1,2]", "--record=r"]
        self.refused("--grid", *run)
        self.refused("--grid", "replay", "r")
        taskctl(*run, "--grid=2")
        with zipfile.ZipFile("r") as new, zipfile.ZipFile("old", "w") as old:
            earlier = json.loads(new.read("run.json")) | {"rank": 0, "grid": [0, 0, 0]}
            for name in new.namelist():
                old.writestr(name, json.dumps(earlier) if name == "run.json" else new.read(name))
        self.assertEqual(as_json("replay", "old")["results"]["x"]["values"], [6, 7])

    def test_inspect_describes_a_recording(self):
        taskctl("submit", "grow.cl", "--inout=x=[1,2]", "--set=by=1", "--grid=2", "--record=r")
        got = as_json("inspect", "r")
        self.assertEqual((got["kind"], got["grid"], got["has_results"]), ("recording", "2", True))
        self.assertEqual([given["value"] for given in got["arguments"]], ["i32[2]", "1"])
        self.assertEqual(got["callable"]["source"], "grow.cl")

    def test_what_is_no_recording_of_this_version_is_refused(self):
        self.refused("is not a recording", "replay", "grow.cl")
        taskctl("submit", "grow.cl", "--inout=x=[1,2]", "--set=by=1", "--record=r")
        Path("short").write_bytes(Path("r").read_bytes()[:-30])
        self.refused("truncated", "replay", "short")
        changes = [({"chipd_recording": 2}, "format version 2"), ({"grid": [1, 1, 1, 1]}, "'grid'")]
        changes += [({"arguments": [{"as": "save", "name": "x", "value": "anywhere"}]}, "'as'")]
        changes += [({"grid": [None]}, "'grid'"), ({"block_dim": 2**32 + 1}, "'block_dim'")]
        for change, text in changes:
            with zipfile.ZipFile("r") as old, zipfile.ZipFile("bad", "w") as new:
                new.writestr("run.json", json.dumps(json.loads(old.read("run.json")) | change))
                new.writestr("callable.call", old.read("callable.call"))
            self.refused(text, "replay", "bad")

    def test_recorded_results_that_are_no_object_are_refused(self):
        taskctl("submit", "grow.cl", "--inout=x=[1,2]", "--set=by=1", "--record=r")
        for results in ["1", "[]", "null", '{"x": ', ""]:
            with zipfile.ZipFile("r") as old, zipfile.ZipFile("bad", "w") as new:
                for name in old.namelist():
                    new.writestr(name, results if name == "results.json" else old.read(name))
            for verb in ["replay", "inspect"]:
                self.refused("'results.json' is missing or wrong", verb, "bad")


class Cancelling(Case):
    def start_slow_run(self):
        taskctl("submit", "slow.cl", "--out=x=1", "--set=turns=1")
        tasks = stats()["tasks"]
        command = [TASKCTL, "submit", "slow.cl", "--out=x=1", TURNS, "--save=x=never.npy"]
        running = subprocess.Popen(command, stderr=subprocess.PIPE)
        wait_until(lambda: stats()["tasks"] > tasks)
        return running

    def check_cancelled(self, running):
        self.assertIn(b"cancelled", running.communicate()[1])
        self.assertEqual(running.returncode, 5)
        self.check_device_is_free()
        self.assertFalse(os.path.exists("never.npy"))

    def check_device_is_free(self):
        self.assertEqual(stats()["requests_in_flight"], 0)
        self.assertEqual(values("grow.cl", "--inout=x=[1]", "--set=by=1")["x"], [2])

    def test_ctrl_c_stops_the_kernel(self):
        running = self.start_slow_run()
        running.send_signal(signal.SIGINT)
        self.check_cancelled(running)

    def test_another_command_cancels_it(self):
        running = self.start_slow_run()
        self.assertEqual(as_json("cancel")["cancelled"], 1)
        self.check_device_is_free()
        self.check_cancelled(running)

    def test_a_reset_says_that_it_was_one(self):
        running = self.start_slow_run()
        taskctl("reset")
        self.assertIn(b"replaced by a reset", running.communicate()[1])

    def test_a_second_ctrl_c_does_not_wait(self):
        running = self.start_slow_run()
        while running.poll() is None:
            running.send_signal(signal.SIGINT)
            time.sleep(0.05)
        running.communicate()
        self.assertEqual(running.returncode, -signal.SIGINT)
        taskctl("reset")

    def test_a_timeout_stops_it_and_one_that_is_not_reached_does_nothing(self):
        taskctl("submit", "slow.cl", "--out=x=1", "--set=turns=1", "--timeout=2m")
        got = as_json("submit", "slow.cl", "--out=x=1", TURNS, "--timeout=300ms", status=5)
        self.assertEqual(got["error"]["code"], "deadline")
        self.check_device_is_free()
        self.refused("not a time", "submit", "slow.cl", "--timeout=soon")

    def test_a_sweep_that_is_stopped_keeps_its_table_and_names_the_variant(self):
        run = ["submit", "slow.cl", "--out=x=1", "--repeat=1"]
        taskctl(*run, "--set=turns=1")
        many = TURNS.split("=")[-1]
        got = as_json(*run, f"--sweep=turns=1,{many},2", "--timeout=1500ms", status=5)
        rows = [(row["variant"]["turns"], row["outcome"]) for row in got["sweep"]]
        self.assertEqual(rows, [("1", "ok"), (many, "stopped")])
        self.assertIn(f"turns={many} was running", got["error"]["message"])
        self.check_device_is_free()

    def test_only_reset_drops_resident_tensors_when_nothing_runs(self):
        taskctl("copy", "f32:4", "@kept")
        taskctl("cancel")
        self.assertEqual(len(as_json("ls")["tensors"]), 1)
        taskctl("reset")
        self.assertEqual(as_json("ls")["tensors"], [])


class Help(Case):
    def verbs(self):
        return re.findall(r"^  ([a-z]+)  ", taskctl("--help").stdout.decode(), re.M)

    def test_every_verb_has_an_example_and_a_manual_page_with_its_options(self):
        self.assertGreater(len(self.verbs()), 10)
        for verb in self.verbs():
            text = taskctl(verb, "--help").stdout.decode()
            example = text.split("Example:\n")[1]
            self.assertIn(f"taskctl {verb}", example)
            if example.startswith("  taskctl") and "|" not in example:
                options = [word for word in shlex.split(example) if word.startswith("-")]
                self.assertLessEqual(set(options), set(re.findall(r"^  (-[-\w]+)", text, re.M)))
            page = BUILD / f"share/man/man1/taskctl-{verb}.1"
            shown = subprocess.run(
                ["groff", "-man", "-ww", "-Tascii", "-P-cbu", page], capture_output=True, text=True
            )
            self.assertEqual(shown.stderr, "")
            for option in re.findall(r"^  (-[-\w]+)", text, re.M):
                self.assertIn(option, shown.stdout)

    def test_bash_completes_verbs_and_their_options(self):
        def complete(*words):
            script = f"""source <({TASKCTL} completion bash)
                COMP_WORDS=(taskctl "$@"); COMP_CWORD=$#
                _taskctl; echo "${{COMPREPLY[@]}}" """
            return subprocess.check_output(["bash", "-c", script, "-", *words], text=True).split()

        self.assertEqual(complete(""), self.verbs())
        self.assertEqual(complete("submit", "k.cl", "--re"), ["--repeat", "--record"])
        self.assertEqual(complete("copy", "--re"), [])

    def test_zsh_completes_them(self):
        ours, theirs = pty.openpty()
        shell = subprocess.Popen(
            ["zsh", "-f"], stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
        )
        self.addCleanup(shell.wait)
        self.addCleanup(shell.kill)
        setup = f"fpath+=({BUILD}/share/zsh/site-functions); autoload compinit; compinit -u -D"
        os.write(ours, f'{setup}; taskctl() echo "<$*>"\ntaskctl subm\t--sav\tx=gro\t\n'.encode())
        seen = b""
        while not re.search(rb"<sub.*>", seen):
            seen += os.read(ours, 4096)
        self.assertIn(b"<submit --save x=grow.cl>", seen)

    def test_colour_appears_only_on_a_terminal(self):
        self.assertNotIn(b"\x1b", taskctl("submit", "absent.cl", status=2).stderr)
        for off, wanted in ("", True), ("1", False):
            ours, theirs = pty.openpty()
            environment = os.environ | {"NO_COLOR": off, "TERM": "xterm"}
            subprocess.run([TASKCTL, "submit", "absent.cl"], stderr=theirs, env=environment)
            self.assertEqual(b"\x1b[31m" in os.read(ours, 4096), wanted)

    def test_awkward_paths_work_everywhere(self):
        folder = "a b:c [0] ü=.T"
        source = write(f"{folder}/k: [1].cl", GROW)
        np.save(f"{folder}/x[0].npy", np.array([1, 2], "i4"))
        run = [f"--inout=x={folder}/x[0].npy[::-1]", "--set=by=1"]
        taskctl("pack", source, "-o", f"{folder}/k:1.call")
        for program in source, f"{folder}/k:1.call":
            taskctl("submit", program, *run, f"--save=x={folder}/y:[2].npy", f"--record={folder}/r")
            self.assertEqual(list(np.load(f"{folder}/y:[2].npy")), [3, 2])
        taskctl("replay", f"{folder}/r", f"--expect=x={folder}/y:[2].npy")


if __name__ == "__main__":
    unittest.main()
