"""What the worker learns of a CUDA kernel from the compiler, tried on NVIDIA's GPU."""

import unittest

import numpy as np
from support import shell
from support.compiled_kernels import forget_traits, run_on_slice, stored_traits
from support.shell import Case, as_json, enter_scratch_folder, values, write

DOUBLE_AS_VECTORS = """typedef float4 *vectors;
    __device__ void twice(float4 &v) { v = {2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w}; }
    __global__ void k(float *x) { twice(vectors(x)[0]); twice(vectors(x)[1]); }"""
DOUBLED = [2, 4, 6, 8, 10, 12, 14, 16]


def setUpModule():
    shell.DEVICE = "cuda"
    enter_scratch_folder()


class OnTheDevice(Case):
    def test_a_slice_is_aligned_for_the_widest_access(self):
        self.assertEqual(run_on_slice(write("k.cu", DOUBLE_AS_VECTORS)), DOUBLED)
        self.assertEqual(run_on_slice("k.cu", "--for-device"), DOUBLED)
        self.assertEqual(stored_traits("k.cu"), (False, 16))

    def test_a_slice_stays_in_place_unless_the_alignment_is_unknown(self):
        write("k.cu", "__global__ void k(float *x) { *(float *)x = (size_t)x % 128; }")
        self.assertEqual(run_on_slice("k.cu")[0], 4)
        stored_traits("k.cu")
        self.assertEqual(run_on_slice("device.call")[0], 4)
        forget_traits("device.call")
        self.assertEqual(run_on_slice("device.call")[0], 0)

    def test_a_pasted_printf_comes_back(self):
        source = '#define J(a, b) a##b\n__global__ void k(int *o) { J(pri, ntf)("%d\\n", 7); }'
        self.assertEqual(as_json("submit", write("k.cu", source), "--out=o=1")["printed"], "7\n")

    def test_a_structs_members_are_checked(self):
        source = """namespace n { template <class T> struct step { T dt; int count; }; }
            __global__ void k(n::step<float> p, const n::step<float> *q, float *o) {
                *o = p.dt * p.count + q->dt * q->count; }"""
        run = [write("k.cu", source), "--set=p=0.5,4", "--in=q=q.npy", "--out=o=1"]
        np.save("q.npy", np.array([(1.5, 2)], [("dt", "f4"), ("count", "i4")]))
        self.assertEqual(values(*run), {"o": [5]})
        np.save("q.npy", np.array([(2, 1.5)], [("count", "i4"), ("dt", "f4")]))
        self.refused("the field 'dt' is at offset 4", "submit", *run)


if __name__ == "__main__":
    unittest.main()
