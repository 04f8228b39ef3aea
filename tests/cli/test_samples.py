"""The sample kernels, against NumPy."""

import re
import shlex
import unittest

import numpy as np
from support.shell import RANDOM, ROOT, Case, enter_scratch_folder, taskctl, write

GEMM = "in a: f32[M,K], in b: f32[K,N], inout c: f32[M,N]"


def setUpModule():
    enter_scratch_folder()


def run(sample, inputs, expected, *words):
    for option, arrays in ("--in", inputs), ("--expect", expected):
        for name, array in arrays.items():
            np.save(f"{option[2:]}-{name}.npy", array)
            words += (option, f"{name}={option[2:]}-{name}.npy")
    taskctl("submit", ROOT / "kernels" / sample, "--check", *words)


def floats(*shape):
    return RANDOM.random(shape, "f4")


class Samples(Case):
    def test_vector_add(self):
        a, b = floats(7, 143), floats(7, 143)
        run("vector_add.cl", {"a": a, "b": b}, {"c": a + b}, "--out", "c", "--rtol=0", "--atol=0")

    def test_gemm_with_sizes_that_no_tile_divides(self):
        a, b, c = floats(37, 50), floats(50, 21), floats(37, 21)
        np.save("c.npy", c)
        words = ["--signature", GEMM, "--inout=c=c.npy", "--set=alpha=1.5", "--set=beta=-2"]
        expected = {"c": 1.5 * a.astype("f8") @ b - 2 * c}
        run("gemm.cl", {"a": a, "b": b}, expected, *words, "--grid=32,48", "--sweep=TILE=4,16")

    def test_reduce_with_any_block(self):
        x = floats(10007)
        for groups, block in (1, 64), (3, 7):
            parts = np.bincount(np.arange(x.size) // block % groups, x)
            words = [f"--block-dim={groups}", f"--block={block}", f"--local=partial={4 * block}"]
            words += ["--signature", "in x: f32[n]", f"--out=sums={groups}"]
            run("reduce.cl", {"x": x}, {"sums": parts}, *words)

    def test_stencil(self):
        u = floats(19, 23)
        p = np.pad(u.astype("f8"), 1, "edge")
        wanted = u + 0.2 * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u)
        words = ["--signature", "in u: f32[H,W]", "--set=rate=0.2", "--out=next", "--atol=1e-6"]
        run("stencil.cl", {"u": u}, {"next": wanted}, *words)

    def test_divmod_has_pythons_signs_in_every_integer_type(self):
        for size, name in zip("1248", ["char", "short", "int", "long"], strict=True):
            for dtype, spelled in (f"i{size}", name), (f"u{size}", f"u{name}"):
                least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
                edges = [v for v in (least, least + 1, -7, -2, -1, 0, 1, 2, 7, most) if v >= least]
                x = np.append(RANDOM.integers(least, most, 64, dtype), np.array(edges, dtype))
                for by in set(edges):
                    with np.errstate(all="ignore"):
                        whole, rest = np.divmod(x, np.array(by, dtype))
                    words = [
                        f"-DT={spelled}",
                        f"--set=by={by}",
                        "--out=quotient",
                        "--out=remainder",
                    ]
                    run("divmod.cl", {"x": x}, {"quotient": whole, "remainder": rest}, *words)

    def test_the_command_at_the_top_of_each_tells_it_from_a_kernel_that_does_nothing(self):
        def passes(command):
            done = taskctl(*shlex.split(command, comments=True), status=None)
            self.assertIn(done.returncode, (0, 1), done)
            return not done.returncode and command.partition("# prints ")[2] in done.stdout.decode()

        commands = {}
        for path in sorted((ROOT / "kernels").glob("*.cl")):
            text = path.read_text()
            if found := re.search(r"taskctl (submit .*?)(?: \*/|\n)", text.replace("\\\n *", "")):
                commands[f"kernels/{path.name}"] = text, found[1]
        self.assertEqual(len(commands), 6)
        for name, (text, command) in commands.items():
            write(name, text)
            self.assertTrue(passes(command), command)
            write(name, re.sub(r"(kernel void [^{]*\{)", r"\1 return;", text))
            self.assertFalse(passes(command), command)


if __name__ == "__main__":
    unittest.main()
