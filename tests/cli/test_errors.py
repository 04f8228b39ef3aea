"""What taskctl says about a run that crashes or is too late."""

import re
import unittest

from support.shell import Case, enter_scratch_folder, taskctl, write

KERNELS = """
kernel void sound(global float *x) { x[0] = 1; }
kernel void stray(global float *x) { x[1L << 44] = 1; }
kernel void linger(volatile global float *x) { for (long i = 0; i < 1L << 50; i++) x[0] = -x[0]; }
"""


def setUpModule():
    enter_scratch_folder()
    write("three.cl", KERNELS)


class Errors(Case):
    def test_a_crash_names_the_kernel_that_was_chosen(self):
        self.refused("run of three.cl:stray: ", "submit", "three.cl:stray", "--out=x=1", status=4)

    def test_a_deadline_is_given_as_it_was_typed(self):
        taskctl("inspect", "three.cl:linger")
        done = taskctl("submit", "three.cl:linger", "--out=x=1", "--timeout=1250ms", status=5)
        message = done.stderr.decode()
        self.assertIn("not done within its --timeout of 1250ms", message)
        self.assertEqual(re.findall(r"\d[\d.]* ?m?s\b", message), ["1250ms"])


if __name__ == "__main__":
    unittest.main()
