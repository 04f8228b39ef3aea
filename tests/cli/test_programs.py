"""Seeded random programs over overlapping views give the bytes that running them in order gives.

A program is a list of words for support/interpreter.c. NumPy runs it as it is made: a view is a
flat array together with an array of indices into it.
"""

import math
import os
import shutil
import unittest

import numpy as np
from support.shell import (
    BUILD,
    DEVICE,
    Case,
    as_json,
    enter_scratch_folder,
    start_worker,
    taskctl,
    write,
)

PROGRAMS = int(os.environ.get("CHIPD_TEST_PROGRAMS", 8))
STIR, SPRINKLE, COPY, FILL, READ_ONE, READ_ALL, WRITE_ONE, WRITE_ALL, BEGIN, ALLOC, CLOSE = range(
    1, 12
)
DONE, SLICE, TRANSPOSE, RESHAPE = range(4)
KERNELS = """#define PARAMETERS \\
    global uint *to, global const uint *a, global const uint *b, int n, int na, int nb, uint salt
kernel void stir(PARAMETERS) {
    for (int i = 0; i < n; i++) to[i] = 3 * to[i] + 5 * a[i % na] + b[(n - 1 - i) % nb] + salt; }
kernel void sprinkle(PARAMETERS) {
    for (int i = 0; i < n; i += 2) to[i] = 7 * a[i % na] + b[i % nb] + salt; }"""


def setUpModule():
    assert PROGRAMS >= 2, "with fewer, some loops would be empty"
    enter_scratch_folder(one_cache=True)
    write("k.cl", KERNELS)
    in_cuda = KERNELS.replace("global ", "").replace("kernel", "__global__")
    write("k.cu", in_cuda.replace("uint", "unsigned"))
    pack("k")


def pack(name):
    shutil.copy(BUILD / "tests/interpreter.so", f"{name}.so")
    children = ["k.cl+k.cu:stir", "k.cl+k.cu:sprinkle"]
    taskctl("pack", "-o", f"{name}.call", f"{name}.so", *children)
    return f"{name}.call"


class Program:
    def __init__(self, seed, other_data=0):
        self.random = np.random.default_rng(seed)
        shapes = [(6, 10), (24, 32), (4, 6, 16)]
        self.tensors = [self.random.integers(0, 2**32, shape, "u4") for shape in shapes]
        self.tensors[1] += other_data
        self.before = [tensor.copy() for tensor in self.tensors]
        self.scopes, self.words, self.salt = [], [], 0
        # Reads drain the graph, so some programs have none.
        waits = seed % 2 * (0.3 if other_data else 1)
        ops = [
            STIR,
            SPRINKLE,
            COPY,
            FILL,
            WRITE_ONE,
            BEGIN,
            ALLOC,
            CLOSE,
            READ_ONE,
            READ_ALL,
            WRITE_ALL,
        ]
        weights = np.array([24, 3, 3, 1, 1, 2, 2, 2, waits, waits, waits])
        for op in self.random.choice(ops, 400, p=weights / weights.sum()):
            (self.change_scopes if op >= BEGIN else self.act)(op)

    def below(self, limit):
        return int(self.random.integers(limit))

    def slice_of(self, indices):
        keys, words = [], []
        for size in indices.shape[: 1 + self.below(indices.ndim)]:
            start, step = self.below(size), self.random.choice([0, 1, 1, 1, 1, 2, 3, -1, -2])
            stop = max(start + np.sign(step) * (1 + self.below(size)), -1)
            keys.append(slice(start, None if stop < 0 else stop, step) if step else start)
            words += [start, stop, step]
        return np.asarray(indices[tuple(keys)]), [SLICE, len(keys), *words]

    def view(self, writes=False):
        which = writes + self.below(len(self.tensors) - writes)
        tensor, words = self.tensors[which], [which]
        indices = np.arange(tensor.size).reshape(tensor.shape)
        for step in self.random.choice([SLICE] * 4 + [TRANSPOSE, RESHAPE], self.below(4)):
            if step == SLICE and indices.ndim:
                indices, more = self.slice_of(indices)
            elif step == TRANSPOSE:
                axes = self.random.permutation(indices.ndim)
                indices, more = indices.transpose(axes), [TRANSPOSE, len(axes), *axes]
            else:
                rows = math.gcd(indices.size, 1 + self.below(12))
                indices, more = indices.reshape(rows, -1), [RESHAPE, 2, rows, -1]
            words += more
        return tensor.reshape(-1), indices, words

    def source_like(self, wanted):
        while True:
            memory, indices, words = self.view()
            if indices.size >= wanted.size:
                start = self.below(indices.size - wanted.size + 1)
                self.words += [*words, RESHAPE, 1, -1, SLICE, 1, start, start + wanted.size, 1]
                self.words += [RESHAPE, wanted.ndim, *wanted.shape, DONE]
                return memory[indices.ravel()[start : start + wanted.size]]

    def input_for(self, to, to_indices):
        """The very same view would be one piece of memory, which these kernels cannot take."""
        while True:
            memory, indices, words = self.view()
            if not np.shares_memory(memory, to) or not np.array_equal(indices.ravel(), to_indices):
                self.words += [*words, DONE]
                return memory[indices.ravel()]

    def act(self, op):
        memory, shaped, words = self.view(writes=op not in (READ_ONE, READ_ALL))
        self.words += [op, *words, DONE]
        at, i, salt = shaped.ravel(), np.arange(shaped.size), np.uint32(self.salt)
        if op in (READ_ONE, WRITE_ONE):
            self.words.append(self.below(at.size))
            at, i = at[self.words[-1:]], i[:1]
        if op in (STIR, SPRINKLE):
            a, b = self.input_for(memory, at), self.input_for(memory, at)
            if op == STIR:
                memory[at] = 3 * memory[at] + 5 * a[i % a.size] + b[i[::-1] % b.size] + salt
            else:
                memory[at[::2]] = (7 * a[i % a.size] + b[i % b.size] + salt)[::2]
        elif op == COPY:
            memory[at] = self.source_like(shaped)
        elif op in (READ_ONE, READ_ALL):
            self.salt += int(((i + 1) * memory[at]).sum())
        else:
            memory[at] = i.astype("u4") * (op == WRITE_ALL) + salt
        self.salt = (self.salt + 1) % 2**32

    def change_scopes(self, op):
        if op == BEGIN:
            self.scopes.append(len(self.tensors))
            self.words.append(BEGIN)
        elif op == CLOSE and self.scopes:
            del self.tensors[self.scopes.pop() :]
            self.words.append(CLOSE)
        elif op == ALLOC and self.scopes and len(self.tensors) < 7:
            shape = (1 + self.below(16), 1 + self.below(40))
            self.words += [ALLOC, len(self.tensors), *shape]
            self.tensors.append(np.zeros(shape, "u4"))


class Programs(Case):
    def check_one(self, callable_file, seed, program, *options):
        np.savez("in.npz", np.array(program.words, "i8"), *program.before)
        words = ["--in=program=in.npz:arr_0", "--in=source=in.npz:arr_1", "--inout=x=in.npz:arr_2"]
        words += ["--inout=y=in.npz:arr_3", "--save=x=x.npy", "--save=y=y.npy"]
        words += [f"--queues={[8, 2, 32, 3, 1][seed % 5]}"]
        with self.subTest(seed=seed):
            taskctl("submit", callable_file, *words, *options)
            self.same(np.load("x.npy"), program.tensors[1])
            self.same(np.load("y.npy"), program.tensors[2])

    def check(self, first_seed, *options):
        for seed in range(first_seed, first_seed + PROGRAMS):
            self.check_one("k.call", seed, Program(seed), f"--profile={seed % 3}", *options)

    def test_on_the_device(self):
        self.check(0)

    @unittest.skipIf(DEVICE != "cpu", "it is PoCL that poses as a GPU")
    def test_with_memory_of_its_own(self):
        self.check(1000, "--worker", start_worker("discrete.sock", discrete=True))

    @unittest.skipIf(DEVICE != "cpu", "the order does not depend on the device")
    def test_in_awkward_orders(self):
        for seed in range(4):
            socket = start_worker(f"shuffled{seed}.sock", shuffle=seed, discrete=seed >= 2)
            self.check(2000 * (seed + 1), "--worker", socket)

    @unittest.skipIf(DEVICE != "cpu" and not DEVICE.startswith("cuda"), "OpenCL has no graphs")
    def test_replayed_with_other_data(self):
        options = []
        if DEVICE == "cpu":
            options = ["--worker", start_worker("graphs.sock", shuffle=2, discrete=True)]
        for seed in range(9000, 9000 + PROGRAMS // 2):
            callable_file = pack(f"again{seed}")
            for other_data in 1, 2, 3:
                self.check_one(callable_file, seed, Program(seed, other_data), *options)
        counters = as_json("status", *options)["stats"]
        self.assertGreater(counters["graph_tasks"], 100 * PROGRAMS)
        self.assertGreater(counters["graph_patches"], 0)


if __name__ == "__main__":
    unittest.main()
