"""The type and the shape of an output that a call makes."""

import chipd
import ml_dtypes
import numpy as np
import pytest
from helpers import THROUGH_BYTES, same

SOURCE = """typedef struct { float a, b; } pair;
kernel void k(global const X *xs, global Y *ys) {
    X x = xs[get_global_id(0)];
    ys[get_global_id(0)] = VALUE; }"""
COMPLEX = np.array([1 + 2j, 3 + 4j, 5 + 6j, 7 + 8j], "c8")
FLOATS = COMPLEX.view("f4")
PAIRS = FLOATS.view([("re", "f4"), ("im", "f4")])
HALVES = FLOATS.astype(ml_dtypes.bfloat16)

CASES = {
    "complex stays": ("float2", "float2", "x", COMPLEX, COMPLEX),
    "complex in two axes": ("float2", "float2", "x", *[COMPLEX.reshape(2, 2)] * 2),
    "floats stay": ("float2", "float2", "x", FLOATS, FLOATS),
    "records stay": ("pair", "pair", "x", PAIRS, PAIRS),
    "records for vectors": ("float2", "float2", "x", PAIRS, PAIRS),
    "floats for structs": ("pair", "pair", "x", FLOATS, FLOATS),
    "bits stay": ("ushort", "ushort", "x", HALVES, HALVES),
    "records for floats": ("float", "float", "x", PAIRS, PAIRS),
    "records to integers": ("float", "int", "x", PAIRS, FLOATS.astype("i4")),
    "complex to real": ("float2", "float", "x.y", COMPLEX, COMPLEX.imag),
    "real to vector": ("float", "float2", "(float2)x", FLOATS, np.stack([FLOATS] * 2, 1)),
    "vectors to real": ("float4", "float", "x.w", FLOATS, FLOATS[3::4]),
    "rows to real": ("float3", "float", "x.z", FLOATS.reshape(2, 4), FLOATS[2::4]),
    "wider vectors": ("float2", "float4", "x.xyxy", COMPLEX, np.stack([COMPLEX] * 2, 1)),
    "structs to real": ("pair", "float", "x.b", FLOATS, COMPLEX.imag),
    "a mask of floats": ("float", "char", "x > 4", FLOATS, (FLOATS > 4).astype("i1")),
    "counts of bools": ("uchar", "uchar", "x * 9", FLOATS > 4, (FLOATS > 4).astype("u1") * 9),
}


@pytest.mark.parametrize("x, y, value, given, wanted", CASES.values(), ids=CASES)
def test_it_has_as_many_of_the_kernels_elements_as_the_input(worker, x, y, value, given, wanted):
    function = worker.kernel(SOURCE, defines={"X": x, "Y": y, "VALUE": value})
    same(function(given, chipd.out()), wanted)
    same(function.submit(worker.upload(given), chipd.out()).result(), wanted)


def test_a_pointer_to_void_has_the_elements_of_its_tensor_and_takes_no_bare_list(worker):
    for y in "void", "float":
        function = worker.kernel(THROUGH_BYTES.replace("char", "void"), defines={"Y": y})
        same(function(FLOATS, chipd.out()), FLOATS)
    with pytest.raises(chipd.ArgumentError, match="argument 'x'.*what type a list is to get"):
        function([1.5, 2], chipd.out())
    same(function(list(FLOATS), chipd.out()), FLOATS)
    same(function(chipd.in_([1.5, 2], "f32"), chipd.out()), np.float32([1.5, 2]))


@pytest.mark.parametrize("y", ["char", "float"])
def test_wider_elements_behind_a_pointer_to_bytes_need_a_grid_or_a_signature(worker, y):
    function = worker.kernel(THROUGH_BYTES, defines={"Y": y})
    with pytest.raises(chipd.ArgumentError, match="32 bytes or its 8 elements.*grid.*signature"):
        function(FLOATS, chipd.out())
    same(function.configure(grid=8)(FLOATS, chipd.out()), FLOATS)
    declared = worker.kernel(
        THROUGH_BYTES, defines={"Y": "char"}, signature="in x: f32, out y: f32"
    )
    same(declared(FLOATS, chipd.out()), FLOATS)


def test_an_image_has_one_element_for_each_pixel(worker):
    function = worker.kernel(
        """kernel void k(read_only image2d_t image, global float *y) {
            y[get_global_id(0)] = read_imagef(image, (int2)(get_global_id(0), 0)).w; }"""
    )
    same(function(FLOATS.reshape(1, 2, 4), chipd.out()), FLOATS[None, 3::4])


def test_a_type_or_a_shape_that_is_given_is_kept(worker):
    function = worker.kernel(SOURCE, defines={"X": "float2", "Y": "float2", "VALUE": "x"})
    same(function(COMPLEX, chipd.out(dtype="f32")), FLOATS.reshape(4, 2))
    same(function(FLOATS, chipd.out(dtype="c64")), COMPLEX)
    same(function(COMPLEX, chipd.out(shape=8)), FLOATS)
    same(function(chipd.in_(COMPLEX.astype("c16"), "c64"), chipd.out()), COMPLEX)
