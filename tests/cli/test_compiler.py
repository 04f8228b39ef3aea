"""What the worker learns of an OpenCL kernel from the compiler, however the source spells it."""

import unittest

import numpy as np
from support.compiled_kernels import forget_traits, run_on_slice, stored_traits
from support.shell import DEVICE, Case, as_json, enter_scratch_folder, taskctl, values, write

DOUBLE_AS_VECTORS = """typedef global float4 *vectors;
    kernel void k(global float *x) { vectors v = (vectors)x; v[0] *= 2; v[1] *= 2; }"""
DOUBLED = [2, 4, 6, 8, 10, 12, 14, 16]
# A kernel that is given a copy finds it at a multiple of 128 bytes.
TELL_ADDRESS = "kernel void k(global float *x) { x[0] = (size_t)x % 128; }"


def setUpModule():
    enter_scratch_folder()


class Alignment(Case):
    def test_a_slice_is_aligned_for_a_cast_through_a_typedef(self):
        self.assertEqual(run_on_slice(write("k.cl", DOUBLE_AS_VECTORS)), DOUBLED)
        self.assertEqual(run_on_slice("k.cl", "--for-device"), DOUBLED)

    def test_a_device_binary_that_stores_no_alignment_gets_the_full_one(self):
        stored_traits(write("k.cl", DOUBLE_AS_VECTORS))
        forget_traits("device.call")
        self.assertEqual(run_on_slice("device.call"), DOUBLED)

    def test_a_declared_alignment_lets_a_slice_stay_in_place(self):
        write("k.cl", "#define CHIPD_ALIGNMENT 4\n" + TELL_ADDRESS)
        self.assertEqual(run_on_slice("k.cl")[0], 4)
        self.assertEqual(run_on_slice("k.cl", "--for-device")[0], 4)

    def test_a_slice_is_copied_unless_it_is_known_to_be_aligned_enough(self):
        write("k.cl", TELL_ADDRESS)
        if DEVICE != "cpu":  # NVIDIA's binaries show their alignment
            self.assertEqual(run_on_slice("k.cl")[0], 4)
            return
        self.assertEqual(run_on_slice("k.cl")[0], 0)
        self.assertEqual(run_on_slice("k.cl", "-DCHIPD_ALIGNMENT=16", start=2)[0], 0)
        self.assertEqual(run_on_slice("k.cl", "-DCHIPD_ALIGNMENT=16", start=4)[0], 16)
        self.refused("CHIPD_ALIGNMENT is '12'", "inspect", "k.cl", "-DCHIPD_ALIGNMENT=12", status=3)


class Printing(Case):
    def test_what_is_printed_comes_back_however_the_call_is_made(self):
        body = 'kernel void k(global int *o) { SAY("%d\\n", 7); }'
        write("say.h", "#define JOIN(a, b) a##b\n#define SAY JOIN(pri, ntf)\n")
        cases = [
            ('#include "say.h"\n', []),
            ("", ["-DSAY=printf"]),
            ("#undef printf\n#define SAY pri\\\nntf\n", []),
        ]
        for head, options in cases:
            done = taskctl("submit", write("k.cl", head + body), *options, "--out=o=1", "--json")
            self.assertIn(b'"7\\n"', done.stdout, head)

    def test_a_mention_of_printf_is_not_a_call(self):
        source = """#define TRACE(x) printf("%d", x) // printf
            kernel void k(global int *printf_count) {
            #ifdef DEBUG
                TRACE(*printf_count); printf("printf");
            #endif
            }"""
        self.assertFalse(stored_traits(write("k.cl", source))[0])
        self.assertTrue(stored_traits("k.cl", "-DDEBUG")[0])
        self.assertEqual(
            as_json("inspect", "k.cl", "-DDEBUG")["signature"], "tensor printf_count: i32"
        )

    def test_a_build_error_speaks_only_of_the_source(self):
        source = write("k.cl", 'kernel void k(global int *o) { printf("%d", *o);')
        log = taskctl("inspect", source, status=3).stderr.decode()
        self.assertRegex(log, r"k\.cl:1:.*expected '}'")
        self.assertNotIn("chipd_", log)

    def test_an_older_device_binary_is_not_believed_to_be_silent(self):
        stored_traits(write("k.cl", 'kernel void k(global int *o) { printf("%d\\n", 7); }'))
        forget_traits("device.call")
        self.assertEqual(as_json("submit", "device.call", "--out=o=1")["printed"], "7\n")


class Types(Case):
    def test_a_struct_in_a_header_for_c_and_cpp_is_typed_by_its_members(self):
        source = """#ifdef __cplusplus\nextern "C" {\n#endif
            typedef struct { float dt; int min; } P;
            kernel void k(P p, global float *o) { *o = p.dt * p.min; }
            #ifdef __cplusplus\n}\n#endif"""
        run = [write("k.cl", source), "--out=o=1"]
        self.assertEqual(values(*run, "--set=p=0.5,4"), {"o": [2]})
        self.assertEqual(values(*run, "--set=p=min=6,dt=0.5"), {"o": [3]})

    def test_each_image_is_read_as_the_kernels_calls_on_it_need(self):
        source = """#define READ(kind, image) read_image##kind((image), (int2)(0, 0)).x
            float inner(int2 unused, read_only image2d_t b) { return READ(f, b); }
            float outer(read_only image2d_t i) { return inner((int2)(0, 0), i); }
            kernel void k(read_only image2d_t a, read_only image2d_t b, global float *o) {
                o[0] = outer(a); o[1] = READ(ui, b) * get_image_width(b); }"""
        np.save("i.npy", np.full((1, 1, 4), 255, "u1"))
        run = [write("k.cl", source), "--in=a=i.npy", "--in=b=i.npy", "--out=o=2", "--grid=1"]
        self.assertEqual(values(*run), {"o": [1, 255]})


class Limits(Case):
    def test_large_private_arrays_fit_in_the_default_block(self):
        source = """kernel void k(global int *x) {
                int own[4096], i = get_global_id(0);
                for (int j = 0; j < 4096; j++) own[j] = i + j;
                barrier(CLK_GLOBAL_MEM_FENCE);
                x[i] = own[(x[i] + i) % 4096]; }"""
        taskctl("submit", write("k.cl", source), "--out=x=8192", "--save=x=x.npy")
        ids = np.arange(8192, dtype="i4")
        self.same(np.load("x.npy"), ids + ids % 4096)

    def test_an_image_of_two_channels_works_or_is_refused_by_its_format(self):
        source = """kernel void k(read_only image2d_t i, global float *o) {
                *o = read_imagef(i, (int2)(0, 0)).y; }"""
        run = [write("k.cl", source), "--in=i=i.npy", "--out=o=1", "--grid=1"]
        np.save("i.npy", np.array([[[1, 2]]], "f4"))
        done = taskctl("submit", *run, status=None)
        if done.returncode:
            self.assertIn(b"has no 2D images with 2 channels of f32", done.stderr)
        else:
            self.assertEqual(values(*run)["o"], [2])


if __name__ == "__main__":
    unittest.main()
