"""No output of taskctl replaces another file of the same command, or lies about its format."""

import os
import subprocess
import unittest
from pathlib import Path

import numpy as np
from support.shell import TASKCTL, Case, enter_scratch_folder, taskctl, write

SOURCE = """#include "step"
kernel void k(global int *x, global int *y) { x[0] += STEP; y[0] = 7; }"""
RUN = ["submit", "source", "-Iheaders", "--inout=x=[1]", "--out=y"]
OUTPUTS = ["--save=y=", "--record=", "--trace=", "--timeline=", "--graph="]


def setUpModule():
    enter_scratch_folder()
    # With no extensions, only what the files are can protect them.
    write("source", SOURCE)
    write("headers/step", "#define STEP 1")


def files():
    folder = [*Path().iterdir(), Path("headers/step")]
    return {path: path.read_bytes() for path in folder if path.is_file()}


class Overwriting(Case):
    def spared(self, text, *words):
        before = files()
        self.refused(text, *words)
        self.assertEqual(files(), before)

    def test_sources_and_headers_are_spared_under_any_name(self):
        os.symlink("source", "to_source.npy")
        os.symlink("headers/step", "to_header")
        for target in "source", "headers/../source", "to_source.npy", "headers/step", "to_header":
            for option in OUTPUTS:
                self.spared("would overwrite an input", *RUN, option + target)
            self.spared("would overwrite an input", "pack", "source", "-Iheaders", "-o", target)

    def test_callables_recordings_and_tensors_are_spared(self):
        taskctl("pack", "source", "-Iheaders", "-o", "packed")
        taskctl(*RUN, "--record=recorded")
        for option in OUTPUTS:
            self.spared("overwrite an input", "submit", "packed", *RUN[3:], option + "packed")
        for option in "--save=y=", "--trace=":
            self.spared("overwrite an input", "replay", "recorded", option + "recorded")
        write("by_value.cl", "kernel void k(int2 v) {}")
        taskctl("copy", "[1,2]", "pair", "--dtype=i32")
        self.spared("overwrite an input", "submit", "by_value.cl", "--set=v=pair", "--record=pair")

    def test_two_outputs_cannot_be_one(self):
        os.symlink("absent", "to_absent")
        self.spared("the file of --save y", *RUN, "--save=y=to_absent", "--record=absent")
        self.spared("the same file", *RUN, "--save=y=to_absent", "--save=x=absent")
        taskctl(*RUN, "--save=y=to_absent")
        self.assertEqual(np.load("absent").tolist(), [7])
        taskctl("copy", "i32:1", "@there")
        self.refused("same tensor", *RUN[:3], "--out=x=@new", "--out=y=@new")
        self.refused("same tensor", *RUN[:3], "--inout=x=@there", "--out=y", "--save=y=@there")

    def test_an_extension_must_not_promise_another_format(self):
        os.symlink("table.csv", "to_table")
        for name in "out.csv", "OUT.CSV", "out.json", "out.pt", "out.npy.gz", "k.cl", "to_table":
            self.spared("is named like", *RUN, f"--save=y={name}")
            self.spared("is named like", "copy", "f32:1", name)
        for option in "--trace=t.svg", "--timeline=t.png", "--graph=g.svg", "--record=r.npz":
            self.spared("is named like", *RUN, option)
        self.spared("is named like", "pack", "source", "-o", "k.npy")
        self.spared("takes a key", "copy", "f32:1", "model.h5:w")
        taskctl(*RUN, "--save=y=y.dat", "--trace=t.json", "--timeline=t.svg", "--graph=g.gv")

    def test_a_result_may_update_its_input_but_not_what_is_expected(self):
        np.save("x.npy", np.array([1], "i4"))
        run = [*RUN[:3], "--inout=x=x.npy", "--out=y"]
        taskctl(*run, "--save=x=x.npy")
        self.assertEqual(np.load("x.npy").tolist(), [2])
        self.spared("the tensor of --expect y", *run, "--expect=y=x.npy", "--save=y=./x.npy")

    def test_an_archive_that_is_read_keeps_its_other_tensors(self):
        np.savez("state.npz", x=np.array([1], "i4"), y=np.array([2], "i4"))
        run = [*RUN[:3], "--inout=x=state.npz:x", "--out=y", "--save=x=state.npz"]
        self.spared("lose its tensor 'y'", *run)
        self.spared("lose its tensor 'y'", "copy", "state.npz:x", "state.npz")
        taskctl(*run, "--save=y=state.npz")
        self.assertEqual({k: v.item() for k, v in np.load("state.npz").items()}, {"x": 2, "y": 7})

    def test_a_file_that_is_replaced_stays_private(self):
        for words in ["pack", "source", "-o"], ["copy", "f32:1"]:
            Path("private").write_bytes(b"")
            os.chmod("private", 0o600)
            taskctl(*words, "private")
            self.assertEqual(os.stat("private").st_mode & 0o777, 0o600)

    def test_stdout_is_added_to_even_if_it_is_a_file(self):
        with open("both", "wb") as file:
            for number in "12":
                command = [TASKCTL, "copy", number, "-", "--dtype=i32"]
                subprocess.run(command, stdout=file, check=True)
        with open("both", "rb") as file:
            self.assertEqual([np.load(file), np.load(file)], [1, 2])


if __name__ == "__main__":
    unittest.main()
