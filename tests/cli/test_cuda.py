"""What only the CUDA backend does. It needs NVIDIA's GPU, and its binaries need nvcc."""

import os
import shutil
import subprocess
import unittest

import numpy as np
from support import shell
from support.shell import ROOT, Case, as_json, enter_scratch_folder, taskctl, values, write

SAXPY = ROOT / "kernels/saxpy.cu"
NAMED = ["--set=a=2", "--in=x=[1,2,3]", "--inout=y=[10,20,30]"]
DECLARED = "--signature=a: f32, in x: f32[N], inout y: f32[N]"
WANTED = {"y": [12, 24, 36]}
NVCC = shutil.which("nvcc", path=os.environ["PATH"] + ":/usr/local/cuda/bin")


def setUpModule():
    shell.DEVICE = "cuda"
    enter_scratch_folder()
    write("add.cl", "kernel void add(global int *x) { x[get_global_id(0)] += 1; }")
    write("add.cu", "__global__ void add(int *x) { x[threadIdx.x] += 100; }")
    taskctl("pack", "-o", "both.call", "add.cl+add.cu")


class OnTheDevice(Case):
    def test_a_source_has_named_and_checked_parameters(self):
        self.assertEqual(values(SAXPY, *NAMED), WANTED)
        np.save("ints.npy", np.arange(3, dtype="i4"))
        self.refused("'x'", "submit", SAXPY, NAMED[0], "--in=x=ints.npy", NAMED[2])
        self.refused("'a'", "submit", SAXPY, *NAMED[1:])

    def test_a_private_worker_suits_the_callable(self):
        self.assertIn("cuda:", as_json("submit", SAXPY, *NAMED, "--private")["worker"]["selector"])

    def test_each_backend_takes_its_own_of_a_pair(self):
        self.assertEqual(values("both.call", "--inout=x=[1]"), {"x": [101]})
        self.refused("--device opencl", "submit", "add.cl", "--inout=x=[1]")

    def test_headers_templates_structs_and_halves(self):
        write("inc/twice.cuh", "template <class T> __device__ T twice(T x) { return x + x; }")
        write(
            "k.cu",
            """#include <cuda_fp16.h>
            #include "twice.cuh"
            struct pair { char first; double second; };
            namespace ns { template <class T> __global__ void k(char c, pair p, T *x) {
                x[threadIdx.x] = twice(x[threadIdx.x]) + T(c + p.first + p.second + MORE); } }""",
        )
        np.save("p.npy", np.array((2, 4.0), np.dtype("i1,f8", align=True)))
        words = ["-Iinc", "-DMORE=8", "--set=c=1", "--set=p=p.npy", "--inout=x=[1,2]"]
        self.assertEqual(values("k.cu", "--kernel=ns::k<__half>", *words), {"x": [17, 19]})

    def test_printing_and_dynamic_shared_memory_beyond_the_usual_limit(self):
        write(
            "k.cu",
            """#include <cstdio>
            __global__ void k(int *x) {
                extern __shared__ int tile[];
                tile[20000 + threadIdx.x] = x[threadIdx.x];
                __syncthreads();
                x[threadIdx.x] = tile[20000 + blockDim.x - 1 - threadIdx.x];
                if (!threadIdx.x) printf("%d threads\\n", blockDim.x); }""",
        )
        done = taskctl("submit", "k.cu", "--inout=x=[1,2,3]", "--local=tile=90000")
        self.assertIn(b"3 threads\n", done.stdout + done.stderr)
        self.assertIn(b"[3 2 1]", done.stdout)
        self.refused("local memory", "submit", "k.cu", "--inout=x=[1]", "--local=tile=900000")

    def test_the_grid_counts_threads(self):
        write("k.cu", "__global__ void k(int *n) { atomicAdd(n, 1); }")
        for words in ["--grid=1009,6,2"], ["--grid=1009,6,2", "--block=1,3,2"]:
            self.assertEqual(values("k.cu", "--out=n=1", *words), {"n": [1009 * 12]})

    def test_the_cache_and_a_device_binary_save_compiling(self):
        values(SAXPY, *NAMED)
        taskctl("pack", "-o", "built.call", SAXPY, "--for-device")
        taskctl("reset")
        before = as_json("status")["stats"]
        self.assertEqual(values(SAXPY, *NAMED), WANTED)
        after = as_json("status")["stats"]
        self.assertEqual(after["compilations"], before["compilations"])
        self.assertEqual(after["cache_hits"], before["cache_hits"] + 1)
        self.assertEqual(values("built.call", *NAMED), WANTED)

    @unittest.skipUnless(NVCC, "there is no nvcc")
    def test_ptx_cubin_and_fatbin(self):
        for kind in "ptx", "cubin", "fatbin":
            path = f"saxpy.{kind}"
            subprocess.run([NVCC, f"--{kind}", "-arch=native", SAXPY, "-o", path], check=True)
            self.assertEqual(values(path, DECLARED, *NAMED), WANTED)
            np.save("x.npy", np.array([1, 2, 3], "f4"))
            bare = ["--set=arg0=word:0x40000000", "--in=arg1=x.npy", "--inout=arg2=x.npy"]
            self.assertEqual(values(path, *bare), {"arg2": [3, 6, 9]})
            self.refused("arg2", "submit", path, *bare[:2])
            self.refused("8 bytes", "submit", path, DECLARED.replace("a: f32", "a: f64"), *NAMED)

    def test_small_tensors_come_to_need_no_transfer(self):
        def is_direct():
            before = as_json("status")["stats"]["bytes_uploaded"]
            # No other case has run it on this size.
            got = values(SAXPY, "--set=a=2", "--in=x=[1,2]", "--inout=y=[10,20]")
            self.assertEqual(got, {"y": [12, 24]})
            return as_json("status")["stats"]["bytes_uploaded"] == before

        self.assertFalse(is_direct())
        shell.eventually(is_direct)


if __name__ == "__main__":
    unittest.main()
