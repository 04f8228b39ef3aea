"""A kernel's write to an argument without a tag is never dropped in silence."""

import chipd
import numpy as np
import pytest

SOURCE = """kernel void both(global float *a, global float *b, int writes) {
    size_t i = get_global_id(0);
    b[i] += a[i];
    if (writes) a[i] += 1;
}"""


def places(worker, count):
    """The same values in each kind of memory, at the start of an allocation and inside one."""
    values = np.arange(count + 1, dtype=np.float32)
    shared = worker.shared(count + 1)
    shared[:] = values
    for whole in values.copy(), shared, worker.upload(values):
        yield whole[:count], values[:count]
        yield whole[1:], values[1:]


@pytest.mark.parametrize("count", [4, 100_000])
def test_a_write_to_an_untagged_argument_fails_the_call_wherever_it_lives(worker, count):
    both = worker.kernel(SOURCE)
    for a, values in places(worker, count):
        b = np.zeros(count, np.float32)
        with pytest.raises(chipd.RunError, match="wrote to its copy of the input 'a'"):
            both(a, chipd.inout(b), 1)
        assert not b.any()
        both(a, chipd.inout(b), 0)
        both(chipd.in_(a), chipd.inout(b), 1)
        np.testing.assert_array_equal(np.asarray(a), values)
        np.testing.assert_array_equal(b, 2 * values)
        both(chipd.inout(a), chipd.inout(b), 1)
        np.testing.assert_array_equal(np.asarray(a), values + 1)
        chipd.copy(a, values)


def test_so_it_does_for_a_future_and_for_what_the_package_has_to_prepare(worker):
    both = worker.kernel(SOURCE)
    with pytest.raises(chipd.RunError, match="the input 'a'"):
        both.submit(a=[1, 2], b=chipd.out(), writes=1).result()


# With no signature, it takes its arguments by position.
PASSES_ON = """#include <chipd/orchestration.h>
int run(chipd_orch *orch) {
    chipd_orch_tensor a = chipd_orch_tensor_at(orch, 0), b = chipd_orch_tensor_at(orch, 1);
    int32_t writes, is_reshaped;
    chipd_orch_scalar_at(orch, 0, CHIPD_I32, &writes);
    chipd_orch_scalar_at(orch, 1, CHIPD_I32, &is_reshaped);
    if (is_reshaped) {
        a = chipd_orch_reshape(orch, &a, 2, (int64_t[]){2, a.count / 2});
        a = chipd_orch_transpose(orch, &a, NULL);
        a = chipd_orch_reshape(orch, &a, 1, (int64_t[]){a.count});
    }
    for (int i = 0; i < 40; i++)
        CHIPD_SUBMIT(orch, 0, NULL, chipd_in(&a), chipd_inout(&b), chipd_int(writes && i == 20));
    return 0;
}"""


@pytest.mark.parametrize("count", [4, 100_000])
def test_so_it_does_when_a_task_of_a_composite_writes_it(worker, count):
    composite = worker.register(chipd.Composite(PASSES_ON, [chipd.Kernel(SOURCE)]))
    for a, values in places(worker, count):
        b = np.zeros(count, np.float32)
        for is_reshaped in 0, 1:
            with pytest.raises(chipd.RunError, match="wrote to its copy of the input 1"):
                composite(a, chipd.inout(b), 1, is_reshaped)
        assert not b.any()
        composite(a, chipd.inout(b), 0, 0)
        composite(chipd.in_(a), chipd.inout(b), 1, 0)
        np.testing.assert_array_equal(np.asarray(a), values)
        np.testing.assert_array_equal(b, 80 * values)
