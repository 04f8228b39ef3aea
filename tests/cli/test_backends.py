"""Kernels for CUDA, as far as a worker on OpenCL deals with them. test_cuda.py has the rest."""

import unittest

from support.shell import ROOT, Case, enter_scratch_folder, taskctl, values, write


def setUpModule():
    enter_scratch_folder()
    write("add.cl", "kernel void add(global int *x) { x[get_global_id(0)] += 1; }")
    write("add.cu", "__global__ void add(int *x) { x[threadIdx.x] += 100; }")


class OnOpenCL(Case):
    def test_the_worker_says_how_to_get_the_other_backend(self):
        arguments = ["--set=a=2", "--in=x=[1,2,3]", "--inout=y=[10,20,30]"]
        self.refused("--device cuda", "submit", ROOT / "kernels/saxpy.cu", *arguments)
        self.assertIn(b"This worker runs OpenCL C", taskctl("devices").stdout)

    def test_the_worker_takes_its_own_of_a_pair(self):
        taskctl("pack", "-o", "both.call", "add.cl+add.cu")
        self.assertEqual(values("both.call", "--inout=x=[1]"), {"x": [2]})

    def test_two_kernels_for_one_backend_make_no_pair(self):
        self.refused(
            "one kernel for OpenCL and one for CUDA", "pack", "-o", "bad.call", "add.cu+add.cu"
        )


if __name__ == "__main__":
    unittest.main()
