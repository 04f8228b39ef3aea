"""A real cluster of two processes, each with its own chipd."""

import chipd
import chipd.dask
import dask
import dask.array as da
import distributed
import numpy as np
import pytest
from helpers import ADD, BUILD, CRASH, MOODY, THROUGH_BYTES, eventually, floats, same

PRODUCT = chipd.Kernel(
    """kernel void product(global const float *a, global const float *b, global float *c,
                        int K, int N) {
        size_t row = get_global_id(0) / N, column = get_global_id(0) % N;
        for (int k = 0; k < K; k++) c[row * N + column] += a[row * K + k] * b[k * N + column]; }""",
    signature="in a: f32[M,K], in b: f32[K,N], out c: f32[M,N]",
)
RANDOM = np.random.default_rng(5)
# Whole numbers, so that the order of the sums does not matter.
A, B = (RANDOM.integers(-9, 9, shape).astype("f4") for shape in [(100, 37), (37, 90)])


@pytest.fixture(scope="module")
def client(daemons):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        with distributed.Client(cluster, set_as_default=False) as made:
            early = chipd.dask.Function(chipd.Kernel(ADD)).submit(made, a=[1], b=[2], c=chipd.out())
            made.register_plugin(chipd.dask.Plugin(daemons[0].path.parents[1] / "{name}/w.sock"))
            assert early.result(60) == 3
            yield made


def resources(client):
    workers = client.cluster.scheduler.workers.values()
    return {each.name: each.resources.get("chipd") for each in workers}


def counters(client, name):
    def ask(address):
        return client.submit(
            lambda: getattr(chipd.dask.worker().status(), name), workers=[address], pure=False
        ).result()

    return np.array([ask(at) for at in range(2)])


def product(left=A):
    a, b = da.from_array(left, (11, 10)), da.from_array(B, (16, 9))
    return chipd.dask.Function(PRODUCT).blockwise("ij", a=(a, "ik"), b=(b, "kj"), c=chipd.out())


def test_a_blocked_product_is_numpys_and_compiles_once_on_each(client):
    assert resources(client) == {0: 1, 1: 1}
    built = lambda: counters(client, "compilations") + counters(client, "cache_hits")  # noqa: E731
    before, runs = built(), counters(client, "runs_done")
    same(client.compute(product()).result(), A @ B)
    same(client.compute(product() + 1).result(), A @ B + 1)
    assert (built() - before).tolist() == [1, 1]
    assert (counters(client, "runs_done") - runs).sum() == 200


@pytest.mark.parametrize("fuses", [True, False])
def test_it_is_numpys_also_when_one_chipd_is_killed_halfway(client, daemons, fuses):
    before = counters(client, "runs_done")
    with dask.config.set({"optimization.fuse.active": fuses}):
        result = client.persist(product(np.concatenate([A] * 4)))
    with chipd.connect(daemons[1].path) as victim:
        eventually(lambda: victim.status().runs_done > before[1] + 40)
    daemons[1].kill()
    try:
        same(client.compute(result).result(120), np.concatenate([A] * 4) @ B)
        assert resources(client) == {0: 1, 1: 0}
    finally:
        daemons[1].start()
    eventually(lambda: resources(client) == {0: 1, 1: 1})


def test_with_no_chipd_left_tasks_fail_and_do_not_wait(client, daemons):
    add = chipd.dask.Function(chipd.Kernel(ADD))
    for each in daemons:
        each.kill()
    try:
        for future in [add.submit(client, a=[i], b=[7], c=chipd.out()) for i in range(6)]:
            assert isinstance(future.exception(60), chipd.UnreachableError)
    finally:
        for each in daemons:
            each.start()
    eventually(lambda: resources(client) == {0: 1, 1: 1})
    assert add.submit(client, a=[1], b=[8], c=chipd.out()).result(60) == 9


def test_dependent_tasks_leave_their_inputs_alone(client):
    moody = chipd.dask.Function(chipd.Kernel(MOODY))
    vector = chipd.dask.Function(BUILD / "examples/vector.call")
    two = moody.submit(client, x=chipd.inout(floats(1, 1)), how=0)
    three = moody.submit(client, x=chipd.inout(two), how=0)
    same(vector.submit(client, a=two, b=three).result(), floats(47, 47))
    same(two.result(), floats(2, 2))
    later = moody.delayed(x=chipd.inout(vector.delayed(a=floats(2), b=floats(3))), how=0)
    assert client.compute(later).result() == 48
    assert isinstance(
        moody.submit(client, x=chipd.inout(two), how=CRASH).exception(), chipd.RunError
    )


def test_blocks_are_mapped_with_casts_and_a_large_callable(client):
    large = chipd.dask.Function(chipd.Kernel(ADD + " " * 100_000))
    a, b = da.from_array(A.astype("f8"), 30), da.from_array(A, 25)
    sums = large.map_blocks(a=chipd.in_(a, "f32"), b=b, c=chipd.out(dtype="f32"))
    assert sums.dtype == np.float32
    more = chipd.dask.Function(chipd.Kernel(MOODY)).map_blocks(x=chipd.inout(sums), how=0)
    same(client.compute(more).result(), 2 * A + 1)
    assert large.submit(client, a=[1], b=[1], c=chipd.out()).result() == 2


def test_mistakes_come_out_before_any_task():
    add, a = chipd.dask.Function(chipd.Kernel(ADD)), da.ones(4, dtype="f4", chunks=2)
    for make, text in [
        (lambda: add.map_blocks(a=a, b=a), "one argument must be"),
        (lambda: add.map_blocks(a=a, b=a, c=chipd.out(a)), "makes its own outputs"),
        (lambda: add.blockwise("i", a=a, b=(a, "i"), c=chipd.out()), "'a': it needs 1"),
        (lambda: add.blockwise("j", a=(a, "i"), b=(a, "i"), c=chipd.out()), "each axis"),
    ]:
        with pytest.raises(chipd.ArgumentError, match=text):
            make()


def test_a_task_takes_literals_exactly_and_refuses_masked_arrays(client):
    moody = chipd.dask.Function(chipd.Kernel(MOODY))
    same(moody.submit(client, x=chipd.inout([1, 2]), how=0).result(), floats(2, 3))
    for wrong in [2**24 + 1], np.ma.array(floats(1, 2), mask=[0, 1]):
        future = moody.submit(client, x=chipd.inout(wrong), how=0)
        assert isinstance(future.exception(), chipd.ArgumentError)


def test_a_bare_output_block_has_the_type_that_the_kernel_writes(client):
    source = """kernel void k(global const float *x, global Y *y) {
        y[get_global_id(0)] = x[get_global_id(0)]; }"""
    to_floats, to_bytes = (
        chipd.dask.Function(chipd.Kernel(source, defines={"Y": y})) for y in ("float", "char")
    )
    x = chipd.in_(da.from_array(A.astype("f8"), 50), "f32")
    same(client.compute(to_floats.map_blocks(x=x, y=chipd.out())).result(), A)
    wrong = client.compute(to_bytes.map_blocks(x=x, y=chipd.out()))
    with pytest.raises(chipd.ArgumentError, match="the kernel writes i8"):
        wrong.result()
    right = to_bytes.map_blocks(x=x, y=chipd.out(dtype="int8"))
    same(client.compute(right).result(), A.astype("i1"))


def test_blocks_for_pointers_to_bytes_need_a_signature(client):
    def copied(signature):
        kernel = chipd.Kernel(THROUGH_BYTES, defines={"Y": "char"}, signature=signature)
        blocks = chipd.dask.Function(kernel).map_blocks(x=da.from_array(A, 60), y=chipd.out())
        return client.compute(blocks).result()

    with pytest.raises(chipd.ArgumentError, match="points to bytes.*in a signature"):
        copied(None)
    same(copied("in x: f32, out y: f32"), A)


def test_a_masked_dask_array_is_no_tensor():
    with pytest.raises(chipd.ArgumentError, match="masked"):
        chipd.tensor(da.ma.masked_less(da.arange(3), 1))


def test_without_a_cluster_threads_share_a_connection(daemons, monkeypatch):
    monkeypatch.setenv("CHIPD_WORKER", str(daemons[0].path))
    same(product().compute(scheduler="threads"), A @ B)
