"""Arrays as they come, and memory on the worker."""

import array
import ctypes
import gc
import mmap
import pickle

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
    assert bits(halves, chipd.out()).tolist() == [0x4049, 0xC000]
    same(bits(OnlyDLPack(halves.view("u2"), code=4), chipd.out(dtype="bf16")), halves)
    for small in ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2:
        result = np.zeros(2, small)
        add(chipd.in_(np.array([1, 2], small), "f32"), [1, 1], chipd.out(result, np.float32))
        assert result.tolist() == [2, 3] and chipd.dtype(small).numpy == small
    keep = worker.kernel("kernel void k(float f, global float *x) { *x = f; }")
    assert keep(halves[0], chipd.out(shape=())) == 3.140625


def test_dlpack_of_another_device_or_type_is_refused():
    with pytest.raises(chipd.ArgumentError, match="move it to the CPU"):
        chipd.tensor(OnlyDLPack(GRID, device=2))
    with pytest.raises(chipd.ArgumentError, match="no type like"):
        chipd.tensor(OnlyDLPack(GRID, code=3))


def test_pytorch(worker, add):
    torch = pytest.importorskip("torch")
    x = torch.arange(6.0).reshape(2, 3)
    result = torch.zeros(2, 3, dtype=torch.bfloat16).T
    add(
        x.clone().requires_grad_().T,
        chipd.in_(x.T.bfloat16(), "f32"),
        chipd.out(result, torch.float32),
    )
    assert torch.equal(result.float(), 2 * x.T)
    same(chipd.tensor(torch.tensor([1 + 2j]).conj().imag).numpy(), floats(-2))
    assert chipd.tensor(x.to(torch.float8_e4m3fn)).dtype == chipd.dtype("f8e4m3")
    with pytest.raises(chipd.ArgumentError, match="read-only"):
        add(x, x, chipd.out(x.clone().requires_grad_()))


def test_types_and_records():
    assert chipd.dtype("i8").numpy == np.int8 and chipd.dtype("float16") is chipd.dtype(np.half)
    for wrong in "f4", np.longdouble, object(), "{a: what}":
        with pytest.raises(chipd.ArgumentError):
            chipd.dtype(wrong)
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
    del row
    assert "chipd-shared" not in open("/proc/self/maps").read()


def test_copy_and_fill_on_the_host():
    result = np.zeros(5, "u1")
    chipd.copy(result, [60025, -3.9, np.nan, 1e30, 2.9])
    assert result.tolist() == [255, 0, 0, 255, 2]
    chipd.fill(result[::2], 9)
    assert result.tolist() == [9, 0, 9, 255, 9]
