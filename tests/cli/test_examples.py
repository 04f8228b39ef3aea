"""The example composites against NumPy."""

import unittest

import numpy as np
from support.shell import BUILD, RANDOM, Case, as_json, enter_scratch_folder, taskctl


def setUpModule():
    enter_scratch_folder()


def command(name, inputs):
    np.savez("in.npz", **inputs)
    return ["submit", BUILD / f"examples/{name}.call", *(f"--in={k}=in.npz:{k}" for k in inputs)]


def as_bf16(array):
    """Floats that a cast to bf16 leaves as they are."""
    return (array.astype("f4").view("u4") & 0xFFFF0000).view("f4")


class Examples(Case):
    def test_bgemm_for_sizes_that_are_no_multiples_of_the_tile(self):
        for batch, m, k, n in [
            (2, 70, 130, 134),
            (1, 1, 1, 1),
            (3, 64, 64, 64),
            (2, 6, 0, 6),
            (0, 6, 6, 6),
        ]:
            a, b = RANDOM.normal(size=(batch, m, k)), RANDOM.normal(size=(batch, k, n))
            inputs = {"a": a.astype("f4"), "b": b.astype("f4")}
            taskctl(*command("bgemm", inputs), "--out=c", "--save=c=c.npy")
            np.testing.assert_allclose(np.load("c.npy"), a @ b, atol=1e-4)
            self.assertEqual(np.load("c.npy").shape, (batch, m, n))

    def test_paged_attention_follows_its_tables(self):
        heads, depth, pages, tokens = 3, 20, 11, 5
        q = as_bf16(RANDOM.normal(size=(5, heads, depth)))
        k, v = (as_bf16(RANDOM.normal(size=(pages, tokens, depth))) for _ in "kv")
        table, lens = RANDOM.integers(0, pages, (5, 6), "i4"), np.array([30, 1, 0, 17, 10], "i4")
        table[1, 1:] = -1
        inputs = {"q": q, "k": k, "v": v, "block_table": table, "context_lens": lens}
        rest = ["--cast", "--out=out", "--save=out=out.npy"]
        # The second would overflow without the running peak.
        for scale in (0.25, 40):
            wanted = np.zeros(q.shape)
            for i in np.flatnonzero(lens):
                keys, values = (
                    x[table[i]].reshape(-1, depth)[: lens[i]].astype("f8") for x in (k, v)
                )
                scores = scale * q[i] @ keys.T
                weights = np.exp(scores - scores.max(1, keepdims=True))
                wanted[i] = weights / weights.sum(1, keepdims=True) @ values
            taskctl(*command("paged_attention", inputs), f"--set=scale={scale}", *rest)
            np.testing.assert_allclose(np.load("out.npy"), wanted, atol=3e-4)
        for array, at, value, text in [
            (table, (3, 3), pages, "block_table[3,3] is 11, and there are 11 pages"),
            (table, (0, 2), -1, "block_table[0,2] is -1"),
            (lens, 0, 31, "context_lens[0] is 31"),
        ]:
            array[at] = value
            self.refused(
                text, *command("paged_attention", inputs), "--set=scale=1", *rest, status=4
            )

    def test_jacobi_sweeps_until_it_settles_or_may_not_go_on(self):
        for shape, tol, most in [
            ((19, 23), 1e-3, 999),
            ((19, 23), 0, 7),
            ((19, 23), 1, 0),
            ((2, 5), 1, 9),
        ]:
            u, steps = RANDOM.random(shape, "f4"), 0
            np.save("u.npy", u)
            for steps in range(1, most + 1):  # noqa: B007
                inner = np.float32(0.25) * (
                    (u[:-2, 1:-1] + u[2:, 1:-1]) + (u[1:-1, :-2] + u[1:-1, 2:])
                )
                change = np.abs(inner - u[1:-1, 1:-1]).max(initial=0)
                u[1:-1, 1:-1] = inner
                if change < np.float32(tol):
                    break
            words = [
                "--inout=u=u.npy",
                f"--set=tol={tol}",
                f"--set=max_steps={most}",
                "--out=steps",
            ]
            got = as_json(*command("jacobi", {}), *words, "--save=u=got.npy")
            self.assertEqual(got["results"]["steps"]["values"], [steps])
            self.assertEqual("after 7 steps" in got.get("printed", ""), most == 7)
            self.same(np.load("got.npy"), u)


if __name__ == "__main__":
    unittest.main()
