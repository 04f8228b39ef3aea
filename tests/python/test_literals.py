"""A number that a person typed is exact or refused, by every way into a tensor."""

import collections
import functools

import chipd
import numpy as np
import pytest
from helpers import same

MOVE = """kernel void k(global const void *x, global uchar *y) {
    y[get_global_id(0)] = ((global const uchar *)x)[get_global_id(0)]; }"""


def uploaded(worker, numbers, dtype):
    return worker.upload(numbers, dtype).numpy()


def assigned(worker, numbers, dtype, durable=False):
    resident = worker.zeros(len(numbers), dtype, durable=durable)
    resident[:] = numbers
    return resident.numpy()


def assigned_one_by_one(worker, numbers, dtype):
    resident = worker.zeros(len(numbers), dtype)
    for at, number in enumerate(numbers):
        resident[at] = number
    return resident.numpy()


def filled(worker, numbers, dtype):
    shared = worker.shared(len(numbers), dtype)
    for at, number in enumerate(numbers):
        chipd.fill(shared[at : at + 1], number)
    return np.array(shared)


def copied(worker, numbers, dtype):
    result = np.zeros((1, len(numbers)), chipd.dtype(dtype).numpy)
    chipd.copy(result, [numbers])
    return result[0]


def submitted(worker, numbers, dtype):
    return worker.submit_copy(worker.zeros(len(numbers), dtype), numbers).result().numpy()


def passed(worker, numbers, dtype):
    result = np.zeros(len(numbers), chipd.dtype(dtype).numpy)
    move = worker.kernel(MOVE).configure(grid=result.nbytes)
    move(chipd.in_(numbers, dtype), chipd.out(result.view("u1")))
    return result


assigned_durably = functools.partial(assigned, durable=True)
WAYS = uploaded, assigned, assigned_durably, assigned_one_by_one, filled, copied, submitted, passed


@pytest.mark.parametrize(
    "dtype, numbers",
    [
        ("u64", [2**63 + 1, 1, 2**64 - 1]),
        ("i64", [2**62 + 1, 2.0, True, -(2**63), np.uint64(2**53 + 1)]),
        ("uint8", range(254, 256)),
        ("bool", (1, 0.0, True)),
        ("f32", [2**100, -(2**24), float("inf"), np.float16(1.5)]),
        ("f64", [2**53, 0.1, 2**1023]),
        ("bf16", [256, -0.5]),
        ("c64", [1, 2.5, 3j]),
    ],
)
def test_numbers_that_fit_arrive_unchanged(worker, dtype, numbers):
    wanted = [each.item() if isinstance(each, np.generic) else each for each in numbers]
    for way in WAYS:
        assert way(worker, numbers, dtype).tolist() == wanted, way


def test_a_float_becomes_the_nearest_value(worker):
    numbers = np.random.default_rng(1).normal(size=20) * 10.0 ** np.arange(-16, 4)
    for way in WAYS:
        for dtype in "f2", "f4":
            same(way(worker, numbers.tolist(), dtype), numbers.astype(dtype))


@pytest.mark.parametrize(
    "dtype, number",
    [
        ("uint8", 300),
        ("uint8", -1),
        ("uint8", np.int64(300)),
        ("i32", 2.5),
        ("i32", float("nan")),
        ("i64", 2**63),
        ("u64", 2**64),
        ("bool", 2),
        ("f16", 65520.0),
        ("f8e4m3", float("inf")),
        ("bf16", 257),
        ("f32", 1e39),
        ("f32", 2**24 + 1),
        ("f32", 1j),
        ("f64", 2**53 + 1),
        ("f64", 2**80 + 1),
        pytest.param("f64", 10**5000, id="huge"),
        ("c64", 2**24 + 1),
        ("c64", 1e39j),
    ],
)
def test_a_number_that_would_change_is_refused(worker, dtype, number):
    for way in WAYS:
        with pytest.raises(chipd.ArgumentError, match=f"does not fit in {chipd.dtype(dtype)}"):
            way(worker, [1, number], dtype)


def test_a_refused_assignment_changes_nothing(worker):
    resident = worker.upload([1, 2], "u8")
    for wrong in [3, 300], [3, "4"], [3, None], [3, [4]]:
        with pytest.raises(chipd.ArgumentError):
            resident[:] = wrong
    assert resident.tolist() == [1, 2]


def test_without_a_type_a_literal_gets_one_that_holds_it(worker):
    for given in [1, 2], [[1.5], [2]], [True], 3j, [], [np.float32(1)], [np.ones(2, "i2")] * 3:
        same(worker.upload(given).numpy(), np.array(given))
    same(worker.upload([2**63 + 1, 1]).numpy(), np.array([2**63 + 1, 1], "uint64"))
    for given in [2**63 + 1, -1], [2**53 + 1, 0.5], 2**64 + 1:
        with pytest.raises(chipd.ArgumentError, match="does not fit"):
            worker.upload(given)
    endless = []
    endless.append(endless)
    with pytest.raises(chipd.ArgumentError, match="nest"):
        worker.upload(endless)


RECORD = "{id: u64, at: f32x3, m: >i16[2,2], tag: text[3], range: {low: u8, high: u8}[2]}"
GOOD = {
    "id": 2**63 + 1,
    "at": (0.5, 1, 2),
    "m": [[1, 2], [3, -4]],
    "tag": b"ab",
    "range": [(1, 2), {"high": 4, "low": 3}],
}


def test_records_come_from_dicts_and_tuples(worker):
    numpy_type = chipd.dtype(RECORD).numpy
    one = (*list(GOOD.values())[:4], [(1, 2), (3, 4)])
    backwards = collections.namedtuple("Backwards", reversed(GOOD))(**GOOD)
    wanted = np.array([one] * 4, numpy_type)
    for way in uploaded, assigned, assigned_one_by_one, filled, copied, submitted:
        got = way(worker, [GOOD, one, backwards, wanted[0]], RECORD)
        assert (got == wanted).all(), way


def test_a_tuple_has_numpys_order_of_fields():
    both = np.zeros(1, [("a", "i4"), ("b", "i4")])
    chipd.fill(both[["b", "a"]], (1, 2))
    assert both.tolist() == [(2, 1)]


@pytest.mark.parametrize(
    "given, text",
    [
        (GOOD | {"id": -1}, "field 'id': -1 does not fit"),
        (GOOD | {"at": (1e39, 0, 0)}, "field 'at'"),
        (GOOD | {"at": (1,)}, "field 'at'"),
        (GOOD | {"m": [1, 2]}, "field 'm'"),
        (GOOD | {"tag": b"abcd"}, "field 'tag'"),
        (GOOD | {"range": [(1, 2), (3, 256)]}, "field 'range': field 'high'"),
        (GOOD | {"other": 1}, "other"),
        ((1, 2), "2 members"),
        (7, "a dict or a tuple"),
    ],
)
def test_a_record_that_would_change_is_refused(worker, given, text):
    with pytest.raises(chipd.ArgumentError, match=text):
        worker.upload([given], RECORD)


def test_a_list_of_numbers_does_not_become_records(worker):
    function = worker.kernel(
        """typedef struct { int a, b; } pair;
        kernel void k(global const pair *x, global int *y) { *y = x->a - x->b; }"""
    )
    assert function([{"a": 5, "b": 3}], chipd.out()) == 2
    with pytest.raises(chipd.ArgumentError, match="'x'"):
        function([5, 3], chipd.out())
