"""Numbers, sizes and type names as people type them: each means one thing, or is refused."""

import unittest
from fractions import Fraction

import numpy as np
from support.shell import RANDOM, Case, as_json, enter_scratch_folder, taskctl, values, write

SCALARS = """typedef struct { ulong n; float f; } pair;
kernel void k(global ulong *whole, global float *real, ulong n, float f, long2 v, pair p) {
    whole[0] = n; whole[1] = v.x; whole[2] = p.n; real[0] = f; real[1] = p.f; }"""
COUNT = "kernel void k(global long *x) { x[0] = get_global_size(0); x[1] = get_global_size(1); }"
ODD = 2**53 + 1


def setUpModule():
    enter_scratch_folder()
    write("scalars.cl", SCALARS)
    write("count.cl", COUNT)


def set_scalars(**changes):
    given = {"n": "0", "f": "0", "v": "0,0", "p": "0,0"} | changes
    words = [f"--set={name}={value}" for name, value in given.items()]
    return ["scalars.cl", "--out=whole=3", "--out=real=2", "--grid=1", *words]


class Numbers(Case):
    def test_a_large_integer_is_exact_however_it_is_written(self):
        texts = [f"{2**63 + 1}", f"{2**63 + 1}.0", "9.223372036854775809e18", "0x8000000000000001"]
        got = self.copied(f"[{','.join(texts)}]", "--dtype=u64")
        self.same(got, np.full(4, 2**63 + 1, "u8"))
        got = values(*set_scalars(n=f"{ODD}.0", v=f"{ODD}+1j", p=f"n={ODD}.,f=1"))
        self.assertEqual(got["whole"], [ODD] * 3)

    def test_an_integer_type_takes_no_fraction_however_small(self):
        for text in "1.00000000000000000000001", "1e-5000", f"{2**64}", "-1", "nan":
            self.refused("does not fit in u64", "copy", text, "got.npy", "--dtype=u64")

    def test_an_integer_that_a_float_would_change_is_refused_everywhere(self):
        taskctl("copy", "f32:2", "@x")
        number = 2**24 + 1
        for words in (
            ["copy", f"[{number}]", "got.npy", "--dtype=f32"],
            ["copy", f"[{number}+1j]", "got.npy", "--dtype=c64"],
            ["copy", f"{number}", "@x[1:]", "--cast"],
            ["submit", *set_scalars(f=number)],
            ["submit", *set_scalars(p=f"0,{number}")],
            ["submit", *set_scalars(), f"--expect=real=[{number},0]"],
            ["submit", *set_scalars(), f"--sweep=f={number}"],
        ):
            self.refused(f"nearest value is {2**24}; to round it, write {number}.0", *words)
        self.refused("nearest value is 256", "copy", "257", "got.safetensors", "--dtype=bf16")
        self.refused("does not fit in f64", "copy", f"{10**30}", "got.npy", "--dtype=f64")
        self.assertEqual(
            self.copied(f"[{number}.0,{2**100}]", "--dtype=f32").tolist(), [2**24, 2**100]
        )

    def test_a_float_is_rounded_once(self):
        below = RANDOM.integers(0x3C00, 0x4000, 50, "u2")
        low, high = below.view("f2"), (below + 1).view("f2")
        ties = [
            int((Fraction(float(a)) + Fraction(float(b))) / 2 * 10**30)
            for a, b in zip(low, high, strict=True)
        ]
        for nudge, wanted in (1, high), (-1, low):
            texts = ",".join(f"{tie + nudge}e-30" for tie in ties)
            self.same(self.copied(f"[{texts}]", "--dtype=f16"), wanted)
        for text, dtype in ("65520.0", "f16"), ("1e39", "f32"), ("1e999", "f64"), ("1e9999", "f32"):
            self.refused("does not fit", "copy", text, "got.npy", "--dtype", dtype)

    def test_a_number_that_c_would_read_as_octal_is_refused(self):
        self.refused("octal", "submit", *set_scalars(n="0755"))
        self.assertEqual(self.copied("[007,08,00]", "--dtype=i32").tolist(), [7, 8, 0])

    def test_a_number_fills_a_tensor_and_never_replaces_it(self):
        taskctl("copy", "f32:2x2", "@x")
        taskctl("copy", "3", "@x", "--dtype=f32")
        self.refused("which is f32 and not i32", "copy", "4", "@x", "--dtype=i32")
        self.same(self.copied("@x"), np.full((2, 2), 3, "f4"))


class Sizes(Case):
    def test_a_size_that_can_be_read_in_two_ways_is_refused(self):
        run = ["submit", "count.cl", "--out=x=2"]
        for size in "0x2", "4,0x2", "2*0x10", "1,024":
            for option in "--grid", "--block", "--offset":
                self.refused("is ambiguous", *run, f"{option}={size}")
        self.refused("is ambiguous", *run, "--sweep=grid=0x2")
        self.refused("overflows", *run, f"--grid={10**20}/{2**64 - 1}")
        for shape in "f32:0x10", "f32:1,000":
            self.refused("is ambiguous", "copy", shape, "got.npy")

    def test_a_macro_has_the_value_that_the_compiler_sees(self):
        got = values("count.cl", "--out=x=2", "-DA=0x10", "-DB=010", "--grid=A,B")
        self.assertEqual(got["x"], [16, 8])

    def test_a_shape_may_have_commas(self):
        for text, shape in ("2,2", (2, 2)), ("0, 3", (0, 3)), ("3x0x2", (3, 0, 2)):
            self.same(self.copied(f"f64:{text}"), np.zeros(shape))


class TypeNames(Case):
    def test_numpys_and_pytorchs_names_are_taken(self):
        for name in "float32", "float16", "int8", "uint8", "int64", "complex64", "f4", "u2":
            self.same(self.copied("[1,2]", "--dtype", name), np.array([1, 2], name))
        got = as_json("copy", "bfloat16:2", "got.safetensors", "--dtype=torch.float8_e4m3fn")
        self.assertEqual(got["dtype"], "f8e4m3")
        self.refused("write f64 for NumPy's", "copy", "[1]", "got.npy", "--dtype=f8")

    def test_i8_and_u8_never_narrow_what_numpy_would_keep(self):
        np.save("wide.npy", np.array([1, 300], "i8"))
        np.savez_compressed("real.npz", np.array([1.5, 300]))
        np.save("record.npy", np.array([(300,)], [("n", "i4")]))
        cases = [("wide.npy", "i8"), ("wide.npy[:1]", "i8"), ("real.npz", "i8")]
        for source, dtype in [*cases, ("record.npy", "{n: i8}")]:
            self.refused("write int8 or int64", "copy", source, "got.npy", "--dtype", dtype)
        self.refused("write uint8 or uint64", "copy", "wide.npy", "@x", "--dtype=u8")
        self.refused("write int8 or int64", "submit", "count.cl", "--out=x=i8:2", "--cast")
        self.same(self.copied("wide.npy", "--dtype=int8"), np.array([1, 44], "i1"))
        self.same(self.copied("real.npz[:1]", "--dtype=i8"), np.array([1], "i1"))


if __name__ == "__main__":
    unittest.main()
