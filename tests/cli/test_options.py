"""What counts as an option on taskctl's command line, and what as an operand."""

import unittest

import numpy as np
from support.shell import Case, enter_scratch_folder, taskctl


def setUpModule():
    enter_scratch_folder()


class Options(Case):
    def test_an_option_may_stand_anywhere(self):
        for words in (
            ["--dtype", "i16", "copy", "[1]", "a.npy"],
            ["copy", "[1]", "--dtype=i16", "a.npy"],
            ["copy", "[1]", "a.npy", "--dtype", "i16"],
        ):
            np.save("a.npy", np.zeros(2))
            taskctl(*words)
            self.same(np.load("a.npy"), np.array([1], np.int16))

    def test_negative_numbers_and_a_dash_are_operands(self):
        self.assertEqual(self.copied("-1.5e3", "--dtype=f32"), -1500)
        self.assertEqual(self.copied("-Inf", "--dtype=f32"), -np.inf)
        self.assertEqual(taskctl("copy", "f32:2", "-").stdout[:6], b"\x93NUMPY")

    def test_two_dashes_end_the_options(self):
        taskctl("copy", "--", "u16:3", "--json.npy")
        self.same(np.load("--json.npy"), np.zeros(3, np.uint16))

    def test_an_abbreviation_is_refused(self):
        self.refused("did you mean '--dtype'?", "copy", "1", "a.npy", "--dtyp", "f32")
        for word in "--dt=f32", "--dtyp", "--cas", "--cas=1", "--d", "-hx":
            self.refused(f"unknown option {word} ", "copy", "1", "a.npy", word)

    def test_a_missing_or_a_needless_value_is_named(self):
        self.refused("--dtype needs TYPE", "copy", "1", "a.npy", "--dtype")
        self.refused("-o needs FILE", "pack", "k.cl", "-o")
        self.refused("--cast takes no value", "copy", "1", "a.npy", "--cast=")


if __name__ == "__main__":
    unittest.main()
