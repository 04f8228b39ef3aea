"""Arrays as they come, and memory on the worker."""

import array
import ctypes
import gc
import mmap
import operator
import pickle
import warnings

import chipd
import ml_dtypes
import numpy as np
import pytest
from helpers import ADD, CRASH, eventually, floats, same

BITS = """kernel void k(global const ushort *x, global ushort *y) {
    y[get_global_id(0)] = x[get_global_id(0)]; }"""
GRID = np.arange(24, dtype="f4").reshape(4, 6)


class OnlyDLPack:
    def __init__(self, source, is_old=False, code=None, device=None):
        self.source, self.is_old, self.patches = source, is_old, {20: code, 8: device}

    def __dlpack__(self, **options):
        if self.is_old and options:
            raise TypeError("an old one takes none")
        capsule = self.source.__dlpack__(**options)
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        start = (
            pointer(capsule, b"dltensor")
            if self.is_old
            else pointer(capsule, b"dltensor_versioned") + 32
        )
        for offset, value in self.patches.items():
            if value is not None:
                ctypes.c_uint8.from_address(start + offset).value = value
        return capsule


def unaligned():
    made = np.ndarray(GRID.shape, "f4", bytearray(100), offset=1)
    made[...] = GRID
    return made


def in_records():
    made = np.zeros(GRID.shape, "u1,f4")
    made["f1"] = GRID
    return made["f1"]


LAYOUTS = {
    "transposed": lambda: GRID.T.copy().T,
    "reversed": lambda: GRID[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda: GRID.astype(">f4"),
    "unaligned": unaligned,
    "a field": in_records,
    "memoryview": lambda: memoryview(GRID.copy()),
    "ctypes": lambda: (ctypes.c_float * 6 * 4).from_buffer(GRID.copy()),
    "DLPack": lambda: OnlyDLPack(GRID.T.copy().T),
    "old DLPack": lambda: OnlyDLPack(GRID[::-1].copy()[::-1], is_old=True),
}


@pytest.mark.parametrize("make", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_goes_both_ways(add, make):
    result = make()
    assert add(make(), GRID, chipd.out(result)) is result
    same(np.asarray(getattr(result, "source", result), "f4"), 2 * GRID)
    same(chipd.tensor(result).numpy(), 2 * GRID)


def test_what_is_read_only_is_an_input(add):
    fixed = floats(1, 2)
    fixed.flags.writeable = False
    for given in fixed, memoryview(fixed.tobytes()).cast("f"), OnlyDLPack(fixed):
        same(add(given, array.array("f", [1, 1]), chipd.out()), floats(2, 3))
        with pytest.raises(chipd.ArgumentError, match="read-only"):
            add(fixed, fixed, chipd.out(given))
    same(add(np.broadcast_to(fixed[0], 3), [1, 2, 3], chipd.out()), floats(2, 3, 4))
    same(add(GRID[:0], GRID[:0], chipd.out()), GRID[:0])


def test_bytes_and_mappings(worker):
    negate = worker.kernel(BITS.replace("ushort", "uchar").replace("= x", "= ~x"))
    with mmap.mmap(-1, 2) as mapped:
        negate(b"\0\xfe", chipd.out(mapped))
        assert mapped[:] == b"\xff\1"


def test_bf16_and_the_f8s(worker, add):
    halves = np.array([3.14, -2], ml_dtypes.bfloat16)
    bits = worker.kernel(BITS)
    assert bits(halves, chipd.out(dtype="u16")).tolist() == [0x4049, 0xC000]
    same(bits(OnlyDLPack(halves.view("u2"), code=4), chipd.out(dtype="bf16")), halves)
    for small in ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2:
        result = np.zeros(2, small)
        add(chipd.in_(np.array([1, 2], small), "f32"), [1, 1], chipd.out(result, np.float32))
        assert result.tolist() == [2, 3] and chipd.dtype(small).numpy == small
    keep = worker.kernel("kernel void k(float f, global float *x) { *x = f; }")
    assert keep(halves[0], chipd.out(shape=())) == 3.140625


class WithUnit(np.ndarray):
    def __array_ufunc__(self, *arguments, **options):
        return NotImplemented


class GivesMasked:
    def __array__(self, dtype=None, copy=None):
        return np.ma.array(floats(1, 2), mask=[0, 1])


@pytest.mark.parametrize(
    "given, text",
    [
        (np.ma.array(floats(1, 2), mask=[0, 1]), "masked"),
        ([np.ma.array(np.float32(1), mask=True), 2], "masked"),
        ([1, np.ma.masked], "masked"),
        (GivesMasked(), "masked"),
        (floats(1, 2).view(WithUnit), "WithUnit may mean more"),
        (np.datetime64("2020-01-01"), "datetime"),
        ([np.timedelta64(1, "ns"), np.timedelta64(2, "ns")], "timedelta"),
    ],
)
def test_what_means_more_than_its_bytes_is_refused(worker, add, given, text):
    anything = worker.kernel("kernel void k(global const void *x) {}").configure(grid=1)
    for use in (
        lambda: anything(given),
        lambda: add(floats(1, 2), given, chipd.out()),
        lambda: add.submit(floats(1, 2), floats(1, 2), chipd.inout(given)),
        lambda: worker.upload(given),
        lambda: worker.zeros(2).__setitem__(..., given),
        lambda: chipd.copy(floats(0, 0), given),
    ):
        with pytest.raises(chipd.ArgumentError, match=text):
            use()


def test_subclasses_that_are_their_elements_go_both_ways(add, tmp_path):
    mapped = np.memmap(tmp_path / "x", "f4", "w+", shape=2)
    assert add(floats(1, 2).view(np.recarray), [1, 1], chipd.out(mapped)) is mapped
    assert mapped.tolist() == [2, 3]


@pytest.mark.filterwarnings("ignore:A builtin ctypes object")
def test_a_packed_ctypes_struct_is_not_taken_for_an_integer(worker):
    class Packed(ctypes.Structure):
        _pack_, _fields_ = 1, [("a", ctypes.c_float), ("b", ctypes.c_int32)]

    longs = worker.kernel(BITS.replace("ushort", "ulong"))
    with pytest.raises(chipd.ArgumentError, match="'x'"):
        longs((Packed * 2)(), chipd.out(np.zeros(2, "uint64")))


QUESTIONS = {
    "bool": bool,
    "== 0": lambda x: x == 0,
    "!= 0": lambda x: x != 0,
    "reflected ==": lambda x: 0 == x,
    "== itself": lambda x: x == x[...],
    "== an array": lambda x: np.zeros(x.shape) == x,
    "<": lambda x: x < 1,
    "<=": lambda x: x <= 0,
    ">": lambda x: x > 0,
    ">=": lambda x: x >= 1,
    "in": lambda x: 0 in x,
    "len": len,
    "iter": lambda x: [each.tolist() for each in x],
    "complex": lambda x: complex(x[(0,) * x.ndim]),
    "float": lambda x: float(x[(0,) * x.ndim]),
    "int": lambda x: int(x[(0,) * x.ndim]),
    "index": operator.index,
    "hash": hash,
    "item": lambda x: x.item(),
    "tolist": lambda x: x.tolist(),
    "dtype": lambda x: (x.dtype == np.float32, x.dtype == "int32", x.dtype != "f4"),
}


@pytest.mark.parametrize("ask", QUESTIONS.values(), ids=QUESTIONS)
def test_a_resident_tensor_gives_numpys_answers(worker, ask):
    for given in floats(0), floats(np.nan), floats(), GRID, np.array(0, "i4"), np.array(2.5):
        resident = worker.upload(given)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                wanted = ask(given)
        except (TypeError, ValueError, IndexError, DeprecationWarning):
            with pytest.raises((TypeError, ValueError, IndexError)):
                ask(resident)
        else:
            np.testing.assert_equal(ask(resident), wanted)
            assert np.shape(ask(resident)) == np.shape(wanted)


def test_no_cast_of_a_view_is_dropped(worker):
    whole = worker.upload(floats(1.5, -2.5)).astype("i32")
    same(worker.upload(whole, "f32").numpy(), floats(1, -2))
    chipd.copy(result := floats(0, 0), whole)
    same(result, floats(1, -2))
    for use in lambda: whole.astype("f32"), lambda: worker.submit_copy(result, whole):
        with pytest.raises(chipd.ArgumentError, match="i32"):
            use()
    records = chipd.tensor(np.array([(1.5,)], [("a", "f4")])).astype("{a: i32}")
    same(records["a"].numpy(), np.array([1], "i4"))


def test_dlpack_of_another_device_or_type_is_refused():
    with pytest.raises(chipd.ArgumentError, match="move it to the CPU"):
        chipd.tensor(OnlyDLPack(GRID, device=2))
    with pytest.raises(chipd.ArgumentError, match="no type like"):
        chipd.tensor(OnlyDLPack(GRID, code=3))


def test_records():
    inner = np.dtype([("low", "u1"), ("high", ">i4")], align=True)
    outer = np.dtype([("tag", "S3"), ("m", "f8", (2, 2)), ("a range", inner)])
    own = chipd.dtype(outer)
    assert own.numpy == outer and pickle.loads(pickle.dumps(own)) == own
    assert [(each.name, each.offset) for each in own.fields] == [
        ("tag", 0),
        ("m", 3),
        ("a range", 35),
    ]
    vectors = chipd.dtype("{id: i16, at: f32x3}")
    assert (vectors.itemsize, vectors.numpy["at"].shape, vectors.fields[1].lanes) == (32, (3,), 3)
    records = np.array([(b"ab", 1, (2, 3)), (b"c", 4, (5, 6))], outer)
    assert chipd.tensor(records)["a range"]["high"].numpy().tolist() == [3, 6]
    same(chipd.tensor(records)[::-1]["m"].numpy(), records[::-1]["m"])


INDICES = [
    1,
    -1,
    np.int8(2),
    (1, 2),
    ...,
    (..., 1),
    (None, slice(None, None, -2), None, slice(1, 9, 3)),
]
INDICES += [slice(3, 1), (slice(9, None), 2), (slice(None, None, 1 << 70), slice(-2, None, -1)), ()]


@pytest.mark.parametrize("index", INDICES, ids=str)
def test_views_of_a_resident_tensor_are_numpys(worker, index):
    resident, wanted = worker.upload(GRID), GRID.copy()
    same(resident[index].numpy(), np.array(wanted[index]))
    same(np.asarray(resident[index].T), np.array(wanted[index].T))
    resident[index] = wanted[index] = 7
    same(resident.reshape(-1, 8).numpy(), wanted.reshape(-1, 8))


def test_a_view_cannot_reach_outside():
    whole = chipd.tensor(GRID)
    for index in 4, -5, (0, 0, 0), [0], True, (..., ...), 0.5:
        with pytest.raises(IndexError):
            whole[index]
    for make in (
        lambda: whole.reshape(25),
        lambda: whole.T.reshape(24),
        lambda: whole.transpose(0, 0),
    ):
        with pytest.raises(chipd.ArgumentError):
            make()
    with pytest.raises(TypeError, match="cannot leave"):
        pickle.dumps(whole)


def test_resident_tensors_in_runs_and_by_name(worker, add, daemons):
    with worker.upload(GRID.astype("f8"), "f32", name="grid") as grid, worker.zeros((6, 4)) as sums:
        assert add(grid.T, GRID.T, chipd.out(sums)) is sums
        assert repr(grid[0]) == "<chipd.Tensor f32[6] in <chipd.Resident @grid f32[4, 6]>>"
        assert grid.address() != sums.address()
        same(worker.submit_copy(np.zeros((6, 4)), sums).result(), 2 * GRID.T.astype("f8"))
    with pytest.raises(chipd.ArgumentError, match="closed"):
        add(grid[0], GRID[0], chipd.out())
    with chipd.connect(daemons[0].path) as again, chipd.connect(daemons[1].path) as other:
        assert [(each.name, each.shape) for each in again.residents()] == [("grid", (4, 6))]
        moved = other.upload(again.open("grid"), "f16")
        same(moved.numpy(), GRID.astype("f2"))
        with pytest.raises(chipd.ArgumentError, match="on another"):
            again.submit_copy(moved, GRID)
    with pytest.raises(chipd.UnreachableError, match="closed"):
        moved.numpy()
    worker.remove("grid")
    with pytest.raises(LookupError, match="grid"):
        worker.open("grid")


def test_a_resident_tensor_goes_when_it_is_collected(worker):
    before = worker.status().device_bytes
    for _ in range(20):
        worker.zeros(4 << 20, "u8")[0] = 1
    assert worker.status().device_bytes - before < 40 << 20


def test_marks_and_durable_tensors(worker, moody):
    kept, lost = worker.upload(floats(5), durable=True), worker.upload(floats(5))
    with pytest.raises(chipd.RunError):
        moody(chipd.inout(floats(0)), CRASH)
    assert kept.is_durable and kept.numpy() == 5
    with pytest.raises(chipd.DataLostError):
        lost.numpy()
    worker.clear_mark(lost)
    assert lost.numpy() == 0


def test_a_shared_array_lives_as_long_as_its_views_and_longer_than_the_connection(daemons):
    with chipd.connect(daemons[0].path) as worker:
        row = worker.shared((2, 1 << 18))[1]
        assert worker.shared(0, "{a: i8}").shape == (0,)
        gc.collect()
        eventually(lambda: worker.status().shared_bytes == 2 << 20)
        row += 1
        worker.kernel(ADD)(row, row, chipd.out(row))
    row += 1
    assert set(row) == {3}
    assert "chipd-shared" in open("/proc/self/maps").read()
    del row
    assert "chipd-shared" not in open("/proc/self/maps").read()


def test_copy_and_fill_on_the_host():
    result = np.zeros(5, "u1")
    chipd.copy(result, np.array([60025, -3.9, np.nan, 1e30, 2.9]))
    assert result.tolist() == [255, 0, 0, 255, 2]
    chipd.fill(result[::2], 9)
    assert result.tolist() == [9, 0, 9, 255, 9]
