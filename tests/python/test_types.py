"""How types are spelled."""

import pickle

import chipd
import numpy as np
import pytest
from helpers import floats, same

BYTES = "kernel void k(global const T *x, global T *y) { *(global char *)y = *(global char *)x; }"


def test_numpys_spellings_are_taken():
    for text in "f4", "<i4", ">u2", "f8", "c8", "c16", "<i8", "=u8", "i1", "?", "float16", "double":
        assert chipd.dtype(text).numpy == np.dtype(text).newbyteorder("=")
    assert [str(chipd.dtype(text)) for text in ("bfloat16", "i8", "f16")] == ["bf16", "i8", "f16"]
    for wrong in "float", "int", "i8,u8", "U4", "f33", "(", np.longdouble, object(), "{a: what}":
        with pytest.raises(chipd.ArgumentError):
            chipd.dtype(wrong)


@pytest.mark.parametrize("text, narrow, wide", [("i8", "int8", "int64"), ("u8", "uint8", "uint64")])
def test_i8_and_u8_are_refused_where_their_two_meanings_differ(worker, text, narrow, wide):
    small, large = np.array([1, 2], wide), np.array([1, 300], "i4")
    chars, anything = (worker.kernel(BYTES, defines={"T": each}) for each in ("char", "void"))
    for use in (
        lambda: worker.upload(small, text),
        lambda: worker.upload(small, pickle.loads(pickle.dumps(chipd.dtype(text)))),
        lambda: worker.upload(large, text),
        lambda: worker.upload(worker.upload(floats(1e6)), text),
        lambda: worker.zeros(2, text).__setitem__(..., large),
        lambda: worker.submit_copy(worker.zeros(2, text), large),
        lambda: worker.upload(small).astype(text),
        lambda: worker.upload(large).astype(text).numpy(),
        lambda: worker.shared(2, text),
        lambda: worker.upload(small.view([("a", wide)]), f"{{a: {text}}}"),
        lambda: chars(chipd.in_(small, text), chipd.out()),
        lambda: chars([1, 2], chipd.out(small, text)),
        lambda: anything(small, chipd.out(dtype=text)),
    ):
        with pytest.raises(chipd.ArgumentError, match=f'ambiguous.*"{narrow}".*"{wide}"'):
            use()
    for spelling in narrow, pickle.loads(pickle.dumps(chipd.dtype(narrow))):
        same(worker.upload(large, spelling).numpy(), large.astype(narrow))
    assert worker.upload(small.view([("a", wide)]), f"{{a: {narrow}}}").dtype.itemsize == 1
    same(worker.upload(large, wide).numpy(), large.astype(wide))


def test_elsewhere_they_are_one_byte(worker):
    wanted = np.array([0, 255], "u1")
    for given in wanted, floats(0.5, 255.5), [0, 255]:
        same(worker.upload(given, "u8").numpy(), wanted)
    resident = worker.zeros(2, "u8")
    resident[:] = np.array([0, 255])
    same(resident.numpy(), wanted)
    function = worker.kernel(BYTES, defines={"T": "uchar"})
    assert function(chipd.in_(floats(300), "u8"), chipd.out(dtype="u8")) == 255


def test_a_sub_array_of_sub_arrays_keeps_its_type(worker):
    nested = np.dtype([("m", np.dtype((np.dtype((">i4", 3)), 2))), ("t", ("S2", 2), 3)])
    field, text = chipd.dtype(nested).fields
    assert (str(field.dtype), field.shape, field.is_big_endian) == ("i32", (2, 3), True)
    assert (text.shape, text.is_text) == ((3, 2, 2), True)
    records = np.zeros(1, nested)
    records["m"] = np.arange(6).reshape(2, 3)
    assert worker.upload(records)["m"].tolist() == [[[0, 1, 2], [3, 4, 5]]]
