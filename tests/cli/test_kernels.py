"""Kernels as people write them, from the shell."""

import os
import unittest
from pathlib import Path

import numpy as np
from support.shell import (
    DEVICE,
    RANDOM,
    Case,
    as_json,
    enter_scratch_folder,
    taskctl,
    values,
    write,
)


def setUpModule():
    enter_scratch_folder()


class Parameters(Case):
    def test_a_scalar_fills_its_real_type_or_is_refused(self):
        source = """typedef float DATA_TYPE;\n#define BYTE uchar\nenum mode { A, B = -2 };
            __kernel void k(float f, double d, long l, DATA_TYPE t, BYTE b, int i, enum mode m,
                            __global double *out) {
                out[0] = f; out[1] = d; out[2] = l; out[3] = t;
                out[4] = b; out[5] = i; out[6] = m; }"""
        run = [write("k.cl", source), "--out=out=7", "--grid=1", *(f"--set={n}=3" for n in "fdlt")]
        got = values(*run, "--set=b=3", "--set=i=3", "--set=m=-2")
        self.assertEqual(got["out"], [3, 3, 3, 3, 3, 3, -2])
        run = ["submit", *run, "--set=m=0"]
        self.refused("--set b: 300 does not fit in u8", *run, "--set=b=300", "--set=i=3")
        self.refused("--set i: 2.5 does not fit in i32", *run, "--set=b=3", "--set=i=2.5")

    def test_vectors_by_value(self):
        source = """typedef int2 pair;
            kernel void k(float4 v, uchar3 u, pair p, float2 z, global float *o) {
                vstore4(v, 0, o); o[4] = u.x + 10 * u.z; o[5] = p.x + p.y; o[6] = z.y; }"""
        run = [write("k.cl", source), "--out=o=7", "--grid=1", "--set=p=-4", "--set=z=1-2j"]
        got = values(*run, "--set=v=[1, 2, 3, 4.5]", "--set=u=(1,2,3)")
        self.assertEqual(got["o"], [1, 2, 3, 4.5, 31, -8, -2])
        run = ["submit", *run, "--set=v=0"]
        self.refused("got 2 numbers, and a uchar3 takes 3", *run, "--set=u=1,2")
        self.refused("256 does not fit in u8", *run, "--set=u=1,2,256")

    def test_numbers_may_have_the_suffixes_of_c(self):
        source = """kernel void k(float f, uint u, long l, int h, float2 v, global float *o) {
                o[0] = f; o[1] = u; o[2] = l; o[3] = h; o[4] = v.y; }"""
        run = [write("k.cl", source), "--out=o=5", "--set=u=7u", "--set=l=-3LL", "--set=h=0x1f"]
        got = values(*run, "--set=f=0.5f", "--set=v=inf,2.F")
        self.assertEqual(got["o"], [0.5, 7, -3, 31, 2])
        self.refused("'1ff' is not a number", "submit", *run, "--set=f=1ff", "--set=v=0")

    def test_a_struct_by_value_is_typed_as_in_c(self):
        source = """typedef struct { float3 at; struct { uchar n; short m[2]; } in; double dt; } P;
            kernel void k(P p, global float *o) {
                o[0] = p.at.z; o[1] = p.in.n; o[2] = p.in.m[1]; o[3] = p.dt; }"""
        run = [write("k.cl", source), "--out=o=4"]
        forms = ["1,2,3,4,5,6,0.5", "{1,2,3},{4,{5,6}},.5f", "{ {1, 2, 3}, 4, [5, 6], 0.5, }"]
        forms += ["dt=0.5,at=1,2,3,in={m=5,6,n=4}", "{.in = {4,5,6}, 0.5, .at = (1,2,3)}"]
        for form in forms:
            self.assertEqual(values(*run, f"--set=p={form}", "--record=r")["o"], [3, 4, 6, 0.5])
            self.assertEqual(as_json("replay", "r")["as_recorded"], {"o": True})
        mistakes = {
            "1,2,3,256,5,6,0": "member 'n': 256 does not fit in u8",
            "1,2,3,4,5,6": "a value for 'dt' is missing",
            "dt=1": "a value for 'at' is missing",
            "1,2,3,4,5,6,7,8": "too many values",
            "dt=1,dt=2": "'dt' is given twice",
            "dx=1": "no member 'dx'",
            "f32:8": "give its members' values",
        }
        for form, text in mistakes.items():
            self.refused(text, "submit", *run, f"--set=p={form}")

    def test_a_struct_with_hidden_members_takes_an_array_of_its_size(self):
        source = """#define COMPLEX(T) typedef union { struct { T x, y; }; T parts[2]; } c##T##_t;
            COMPLEX(float) kernel void k(cfloat_t a, global float *o) { *o = a.y; }"""
        run = [write("k.cl", source), "--out=o=1"]
        np.save("a.npy", np.array(1 + 2j, ">c8"))
        self.assertEqual(values(*run, "--set=a=a.npy", "--record=r")["o"], [2])
        self.assertEqual(as_json("replay", "r")["as_recorded"], {"o": True})
        for wrong in "1,2", "1+2j", "c128:":
            self.refused("give an array of exactly its 8 bytes", "submit", *run, f"--set=a={wrong}")

    def test_pointers_of_every_kind(self):
        source = """kernel void k(global float *plain, __constant short *table,
                                  global const void *any, global char *raw, global half *halves,
                                  global float *none, __local float4 *scratch, global float4 *out) {
                scratch[0] = (float4)(plain[1], table[1], ((global const int *)any)[1],
                                      ((global float *)raw)[1]);
                out[0] = scratch[0]; out[1] = (float4)(vload_half(1, halves), none == 0, 0, 0); }"""
        np.savez("a.npz", i=np.array([0, 3], "i4"), f=np.array([0, 4], "f4"))
        words = ["--in=plain=[0,1]", "--in=table=[0,2]", "--in=any=a.npz:i", "--in=raw=a.npz:f"]
        words += ["--in=halves=[0,5]", "--in=none=null", "--local=scratch=16", "--out=out=8"]
        self.assertEqual(
            values(write("k.cl", source), *words, "--grid=1")["out"], [1, 2, 3, 4, 5, 1, 0, 0]
        )

    def test_a_signature_gives_a_pointer_to_bytes_any_type(self):
        source = """kernel void k(global const uchar *s, int offset, global uchar *d) {
                int at = 4 * get_global_id(0);
                *(global float *)(d + at) = 2 * *(global const float *)(s + offset + at); }"""
        np.save("s.npy", np.array([1, 2.5, 300], "f4"))
        run = [write("k.cl", source), "--in=s=s.npy", "--set=offset=4", "--out=d=2", "--grid=2"]
        self.refused("unconverted, declare 'in s: f32' in a signature", "submit", *run)
        run.append("--signature=in s: f32, out d: f32")
        self.assertEqual(values(*run)["d"], [5, 600])
        taskctl("pack", "k.cl", run[-1], "--for-device", "-o", "k.call")
        self.assertEqual(values("k.call", *run[1:-1])["d"], [5, 600])
        run[1] = "--in=s=f64:3"
        self.refused("to convert its values, give --cast", "submit", *run)

    def test_a_pointer_to_arrays_keeps_its_type(self):
        source = """typedef short T; typedef float row[4]; typedef struct { int n; } item;
            kernel void k(global const float a[][4], constant T b[][2][3], global row *c,
                          global const int2 (*d)[2], global const item e[][2]) {
                int i = get_global_id(0); c[i][3] = a[i][1] + b[0][1][2]; }"""
        self.assertEqual(
            as_json("inspect", write("k.cl", source))["signature"],
            "in a: f32, in b: i16, tensor c: f32, in d: i32, in e: {n: i32}",
        )
        run = ["k.cl", "--in=b=[0,0,0,0,0,10]", "--out=c", "--in=d=null", "--in=e=null", "--grid=2"]
        got = values(*run, "--in=a=[[1,2,3,4],[5,6,7,8]]", "--check")
        self.assertEqual(got["c"], [[0, 0, 0, 12], [0, 0, 0, 16]])
        self.refused("got in f64[2,4], wanted in f32", "submit", *run, "--in=a=f64:2x4")
        self.refused("a multiple of 4 elements", "submit", *run, "--in=a=f32:6")

    def test_names_of_built_in_functions_stay_as_written(self):
        source = """typedef struct { int min; } range; kernel void other(int x) {}
            kernel void dot(global range *any, int step) { any->min = step; }"""
        run = [write("k.cl", source), "--kernel=dot", "--out=any=1", "--set=step=4"]
        self.assertEqual([values(*run), values(*run, "--private")], 2 * [{"any": [{"min": 4}]}])

    def test_one_tensor_for_two_parameters(self):
        source = """kernel void k(global const int *a, volatile global int *b,
                                  volatile global int *c) {
                b[0] += 1; c[0] *= 10; c[1] = (global const int *)c == a; }"""
        run = [write("k.cl", source), "--grid=1", "--same=a=b"]
        self.assertEqual(values(*run, "--inout=b=[4,0]", "--same=c=b"), {"b": [50, 1]})
        self.assertEqual(values(*run, "--inout=b=[4,0]", "--same=c=b", "--check"), {"b": [50, 1]})
        self.refused(
            "the same as 'd', which is not given", "submit", *run, "--out=b=2", "--same=c=d"
        )
        self.refused(
            "only as a tensor that is given itself", "submit", *run, "--out=b=2", "--same=c=a"
        )

    def test_grids_of_three_axes_with_offsets_and_a_required_block(self):
        source = """__attribute__((reqd_work_group_size(2, 1, 1))) kernel void k(global int *o) {
                o[(get_global_id(2) - 30) * 4 + (get_global_id(1) - 20) * 2 + get_local_id(0)] =
                    get_global_id(0) + get_global_id(1) + get_global_id(2); }"""
        run = [write("k.cl", source), "--out=o=8", "--grid=2,2,2", "--offset=10,20,30"]
        self.assertEqual(values(*run)["o"], [60, 61, 61, 62, 61, 62, 62, 63])
        self.refused("the kernel requires 2,1,1", "submit", *run, "--block=1")

    def test_a_signature_supplies_sizes_and_takes_them(self):
        source = """kernel void k(int M, ulong N, uchar K, global const int *a, global int *o) {
                o[get_global_id(0)] = 100 * M + 10 * N + K; }"""
        run = [write("k.cl", source), "--signature=in a: i32[M,N], out o: i32[M,K]", "--out=o"]
        self.assertEqual(values(*run, "--in=a=i32:2x3", "--set=K=1")["o"], [[231], [231]])
        run = ["submit", *run, "--set=K=1"]
        self.refused("'N': got 4, but N = 3 in 'a'", *run, "--in=a=i32:2x3", "--set=N=4")
        self.refused("'K': 300 does not fit in u8", *run[:3], "--in=a=i32:2x3", "--out=o=2x300")

    def test_mistakes_are_listed_and_names_suggested(self):
        source = "kernel void blur(global float *image, float4 weights, global int *out) {}"
        run = ["submit", write("k.cl", source + "kernel void other(int x) {}"), "--kernel"]
        missing = "no argument for 'image' (tensor f32), 'weights' (scalar f32, a float4)"
        self.refused(missing, *run, "blur", "--out=out")
        self.refused("did you mean 'weights'?", *run, "blur", "--set=wieghts=1")
        self.refused("did you mean 'blur'?", *run, "Blurr")
        self.refused("give it with --in", *run, "blur", "--set=image=1")
        self.refused("did you mean '--expect'?", *run, "blur", "--expcet=x=1")
        self.refused("did you mean 'submit'?", "sumbit")


class Images(Case):
    def test_an_image_is_sampled_as_asked(self):
        source = """typedef sampler_t how;
            kernel void k(read_only image2d_t from, sampler_t s, float2 at, global float4 *o) {
                *o = read_imagef(from, s, at); }"""
        np.save("i.npy", np.array([[0, 51], [102, 255]], "u1")[..., None].repeat(4, 2))
        run = [write("k.cl", source), "--in=from=i.npy", "--out=o=4", "--grid=1"]
        repeat = "CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST"
        cases = [
            ("nearest", "9,0", 0.2),
            ("clamp", "9,0", 0),
            ("linear", "0.5,1", 0.2),
            (repeat, "1.25,0.75", 0.4),
        ]
        for sampler, at, wanted in cases:
            got = values(*run, f"--set=s={sampler}", f"--set=at={at}")["o"][0]
            self.assertAlmostEqual(got, wanted, delta=0.005)
        run = ["submit", "k.cl", "--out=o=4", "--set=at=0", "--grid=1"]
        self.refused("needs normalized", *run, "--in=from=i.npy", "--set=s=repeat")
        self.refused("not 'cubic'", *run, "--in=from=i.npy", "--set=s=cubic")
        self.refused("1, 2 or 4 channels", *run, "--in=from=i.npy[...,:3]", "--set=s=nearest")
        self.refused("cannot deal in that type", *run, "--in=from=i32:2x2", "--set=s=nearest")
        if DEVICE == "cpu":
            self.refused(
                "write sampler_t", "inspect", write("k.cl", source.replace("sampler_t s", "how s"))
            )

    def test_images_of_two_and_three_axes_are_read_and_written(self):
        source = """constant sampler_t S = CLK_ADDRESS_CLAMP_TO_EDGE;
            kernel void flip(__read_only image2d_t a, __write_only image2d_t b) {
                int x = get_global_id(0), y = get_global_id(1);
                write_imageui(b, (int2)(x, y),
                              read_imageui(a, S, (int2)(get_image_width(a) - 1 - x, y))); }
            kernel void plane(read_only image3d_t a, int z, write_only image2d_t b) {
                int x = get_global_id(0), y = get_global_id(1);
                write_imagef(b, (int2)(x, y), read_imagef(a, S, (int4)(x, y, z, 0))); }"""
        run = ["submit", write("k.cl", source), "--in=a=a.npy", "--save=b=b.npy", "--kernel"]
        np.save("a.npy", pixels := RANDOM.integers(0, 256, (5, 7, 4), "u1"))
        taskctl(*run, "flip", "--out=b", "--repeat=2")
        self.same(np.load("b.npy"), pixels[:, ::-1])
        np.save("a.npy", volume := RANDOM.random((3, 5, 7), "f4"))
        taskctl(*run, "plane", "--out=b=5x7", "--set=z=2", "--grid=7,5")
        self.same(np.load("b.npy"), volume[2])


class Sources(Case):
    def test_headers_travel_and_a_changed_one_counts(self):
        write(
            "src/k.cl",
            '\ufeff#include "a.h"\r\n#include <lib/b.h>\r\n'
            "kernel void k(global T *o) { *o = A + B; }",
        )
        write("src/a.h", "\ufeff#define A 1")
        write("my [in]c:é/lib/b.h", '#pragma once\n#include "../c.h"\n')
        write("my [in]c:é/c.h", "#define B 10\n")
        build = ["src/k.cl", "-I", "my [in]c:é", "-D", "T=unsigned int"]
        self.assertEqual(values(*build, "--out=o=1")["o"], [11])
        taskctl("pack", *build, "-o", "k.call")
        write("my [in]c:é/c.h", "#define B 20\n")
        self.assertEqual(values(*build, "--out=o=1")["o"], [21])
        os.rename("my [in]c:é", "moved")
        self.assertEqual(values("k.call", "--out=o=1")["o"], [11])
        self.assertEqual(as_json("inspect", "k.call")["headers"], "a.h, lib/b.h, lib/../c.h")
        write("moved/c.h", "#define B 10\n")
        taskctl(
            "pack",
            os.path.abspath("src/k.cl"),
            "--options",
            "-Imoved -D 'T=unsigned int'",
            "-o",
            "again.call",
        )
        self.assertEqual(Path("again.call").read_bytes(), Path("k.call").read_bytes())
        self.refused('"lib/b.h" was not found', "inspect", "src/k.cl", "-DT=int", status=3)

    def test_has_include_looks_beside_the_source_and_in_the_folders(self):
        source = """#if __has_include("near.h") && __has_include(<far.h>)
            kernel void k(global int *o) { *o = 2; }\n#else
            kernel void k(global int *o) { *o = 99; }\n#endif"""
        write("has/near.h", "")
        write("elsewhere/far.h", "")
        run = [write("has/k.cl", source), "--out=o=1"]
        self.assertEqual([values(*run)["o"], values(*run, "-Ielsewhere")["o"]], [[99], [2]])

    def test_a_build_error_has_the_users_files_and_lines(self):
        write("long.h", "\n" * 40)
        write("bad.h", '// one\n#include "long.h"\nint f(void) { return in_header; }\n')
        source = '#if 0\n#include "long.h"\n#endif\n#include /* two\nlines */ "bad.h"\n\n'
        source += "kernel void k(int x) { in_source; }\n"
        log = taskctl("inspect", write("ö k.cl", source), "-D", "A=b c", status=3).stderr.decode()
        self.assertRegex(log, r"bad\.h:3:.*in_header")
        self.assertRegex(log, r"ö k\.cl:7:.*in_source")

    def test_each_kernel_is_described_and_one_is_named_after_a_colon(self):
        source = """kernel void one(global int *o) { *o = 1; }
            kernel void odd(read_only image1d_t i) {}
            kernel void two(global float *o, int n) { *o = n; }"""
        got = {k["name"]: k for k in as_json("inspect", write("k.cl", source))["kernels"]}
        self.assertEqual(got["one"]["signature"], "tensor o: i32")
        self.assertIn("cannot pass", got["odd"]["refused"])
        self.assertEqual(as_json("inspect", "k.cl:two")["signature"], got["two"]["signature"])
        self.assertEqual(values("k.cl:two", "--out=o=1", "--set=n=2")["o"], [2])
        self.refused("not both", "submit", "k.cl:two", "--kernel=one")

    def test_options_reach_the_compiler(self):
        source = (
            "kernel void k(global int *o) {\n#ifdef __FAST_RELAXED_MATH__\n*o = F(2);\n#endif\n}"
        )
        run = [write("k.cl", source), "--out=o=1", "-D", "F(x)=(x + 1)"]
        self.assertEqual(values(*run)["o"], [0])
        self.assertEqual(values(*run, "--options", "-cl-fast-relaxed-math")["o"], [3])
        self.assertEqual(values(*run, "-cl-fast-relaxed-math")["o"], [3])

    @unittest.skipIf(DEVICE != "cpu", "it is Debian 12's PoCL that lacks halves")
    def test_a_missing_feature_is_named(self):
        source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
        source += "kernel void k(global half *x) { half y = *x; *x = y * y; }"
        done = taskctl("inspect", write("k.cl", source), status=None)
        if not done.returncode:
            self.skipTest("this PoCL has cl_khr_fp16")
        self.assertEqual(done.returncode, 2)
        self.assertIn(b"the kernel needs cl_khr_fp16, which", done.stderr)


if __name__ == "__main__":
    unittest.main()
