"""Arguments, outputs, settings and errors of a call."""

import os
import pickle
import sys

import chipd
import numpy as np
import pytest
from helpers import ADD, BUILD, CRASH, DEVICE, ENDLESS, floats, same

KEEP = "kernel void keep(T value, global T *kept) { *kept = value; }"
STRUCT = """typedef struct { short id; float at[2]; } item;
kernel void k(item one, global item *all) { all[get_global_id(0)].id += one.id;
                                            all[get_global_id(0)].at[1] *= one.at[1]; }"""


def test_with_no_service_a_private_worker_serves_and_goes():
    a, c = floats(1, 2), floats(0, 0)
    with chipd.connect(device=DEVICE) as worker:
        assert worker.kernel(ADD)(a=a, b=a, c=chipd.out(c)) is c
        assert worker.info.is_private
        pid = worker.status().supervisor_pid
    same(c, floats(2, 4))
    assert not os.path.exists(f"/proc/{pid}")
    assert "closed" in repr(worker)
    with pytest.raises(chipd.UnreachableError, match="closed"):
        worker.status()
    with pytest.raises(ConnectionError, match="no worker is listening"):
        chipd.connect(private=False)


def test_arguments_go_by_position_by_name_or_as_a_list(add):
    a, b, wanted = floats(1, 2), floats(10, 20), floats(11, 22)
    same(add(a, b, chipd.out()), wanted)
    same(add(a, c=chipd.out(), b=[10, 20]), wanted)
    listed = chipd.Args(a, b=a).append(chipd.in_(b))
    del listed.named["b"]
    listed["c"] = chipd.out(dtype="f32")
    assert repr(listed) == "chipd.Args(float32[2], chipd.in_(float32[2]), c=chipd.out(dtype=f32))"
    same(add(listed), wanted)
    same(add.submit(listed).result(), wanted)


@pytest.mark.parametrize(
    "call, text",
    [
        (lambda add, a: add(a, a, a), "'c' may be written"),
        (lambda add, a: add(a, a, chipd.out(a), a=a), "'a' is given by position and by name"),
        (lambda add, a: add(a, [1, 2], chipd.out(), a=a), "'a' is given by position and by name"),
        (lambda add, a: add(a, a, chipd.out(), a), "4 arguments are too many"),
        (lambda add, a: add(a=a, bb=a, c=chipd.out(a)), "bb"),
        (lambda add, a: add(a, a.astype("f8"), chipd.out()), "'b'.*f64"),
        (lambda add, a: add(a, "text", chipd.out()), "'b': this str is no tensor"),
        (lambda add, a: add(a, object(), chipd.out()), "'b': this object is no tensor"),
        (lambda add, a: add(a, [[1], [2, 3]], chipd.out()), "'b': its rows differ in length"),
        (lambda add, a: add(a, [1e39, 1], chipd.out()), "'b': 1e.39 does not fit in f32"),
        (lambda add, a: add(a, a.astype("m8[s]"), chipd.out()), "'b'.*timedelta"),
        (lambda add, a: add(a, a, chipd.out([0, 0])), "'c': it is read-only"),
        (lambda add, a: add(a, a, chipd.out(np.broadcast_to(a, 2))), "'c': it is read-only"),
        (lambda add, a: add(a, a, chipd.out(shape=-1)), "no shape"),
        (lambda add, a: add(a, 1.5, chipd.out(a)), "'b'"),
    ],
)
def test_a_mistake_is_named_and_nothing_runs(add, call, text):
    before, a = add.worker.status().runs_done, floats(1, 2)
    for way in add, add.submit:
        with pytest.raises(chipd.ArgumentError, match=text):
            call(way, a)
    assert add.worker.status().runs_done == before


def test_declared_outputs_are_made_and_come_in_the_parameters_order(worker):
    function = worker.kernel(
        """kernel void k(global const int *x, int n, global int *sums, global long *count) {
            for (int i = 0; i < n; i++) sums[get_global_id(0)] += x[get_global_id(0) * n + i];
            *count = n; }""",
        signature="in x: i32[m,n], out sums: i32[m], out count: i64[]",
    )
    x = np.arange(6, dtype="i4").reshape(2, 3)
    sums, count = function(x)
    same(sums, np.array([3, 12], "i4"))
    same(count, np.array(3))
    got = function(count=count, sums=sums, x=x + 1)
    assert got[0] is sums and got[1] is count and sums.tolist() == [6, 15]
    assert function.signature["x"].shape == ("m", "n")
    assert [each.direction for each in function.signature] == ["in", "scalar", "out", "out"]
    with pytest.raises(chipd.ArgumentError, match="'x'"):
        function([[1.5]])


@pytest.mark.parametrize(
    "spelled, given, wanted",
    [
        ("ulong", 2**64 - 1, 2**64 - 1),
        ("long", -(2**63), -(2**63)),
        ("long", -(2**63) - 1, None),
        ("ulong", 2**64, None),
        ("uchar", True, 1),
        ("uchar", 300, None),
        ("uchar", np.int64(300), None),
        ("uchar", np.array(7, ">i4"), 7),
        ("long", 2.5, None),
        ("float", 2**70, 2.0**70),
        ("float", 2**24 + 1, None),
        ("float", np.int64(2**24 + 1), None),
        ("float", 2**70 + 1, None),
        ("float", 2**70 + 2**20, None),
        pytest.param("float", 10**5000, None, id="huge"),
        ("float", np.int64(3), 3),
        ("float", np.float16(1.5), 1.5),
        ("float", np.float64(0.1), np.float32(0.1)),
        ("float", chipd.word(0x40000000), 2),
        ("float2", 1 + 2j, [1, 2]),
        ("float2", (3, 4.5), [3, 4.5]),
        ("float2", 7, [7, 7]),
        ("float2", (0.5, 2**24 + 1), None),
        ("float2", np.array([1, 2**24 + 1]), None),
        ("float2", (1e39, 0), None),
        ("ulong2", (2**63 + 1, 1), [2**63 + 1, 1]),
        ("long2", (2**62 + 1, 1.0), [2**62 + 1, 1]),
        ("long2", (1, 2.5), None),
    ],
)
def test_a_scalar_is_converted_by_value_or_refused(worker, spelled, given, wanted):
    keep = worker.kernel(KEEP, defines={"T": spelled})
    kept = chipd.out(shape=2 if spelled.endswith("2") else ())
    if wanted is None:
        with pytest.raises(chipd.ArgumentError, match="'value'"):
            keep(given, kept)
    else:
        assert keep(given, kept).tolist() == wanted


def pyopencl_vector(element, *lanes):
    """What pyopencl's make_float3 and its siblings return."""
    names = [f"s{at}" for at in range(len(lanes))] + ["padding0"] * (len(lanes) == 3)
    titles = [*"xyzw"[: len(lanes)], *[None] * 16][: len(names)]
    dtype = np.dtype({"names": names, "formats": [element] * len(names), "titles": titles})
    return np.array((*lanes, 0)[: len(names)], dtype)


@pytest.mark.parametrize(
    "spelled, element, count", [("float3", "f4", 3), ("int2", "i4", 2), ("uchar16", "u1", 16)]
)
def test_pyopencls_vectors_go_by_value(worker, spelled, element, count):
    keep, lanes = worker.kernel(KEEP, defines={"T": spelled}), range(1, count + 1)
    vector = pyopencl_vector(element, *lanes)
    for given in vector, vector[()]:
        assert keep(given, chipd.out(np.zeros(1, vector.dtype)))[0].tolist()[:count] == (*lanes,)
    for wrong in pyopencl_vector(element, 1, 2, 3, 4), np.zeros((), [("id", element)]):
        with pytest.raises(chipd.ArgumentError, match="'value'"):
            keep(wrong, chipd.out(np.zeros(1, vector.dtype)))


def test_a_misspelt_name_gets_a_short_suggestion(worker):
    parameters = ", ".join(f"float {name}_{at}" for at in range(38) for name in ("gain", "offset"))
    function = worker.kernel(f"kernel void k({parameters}) {{}}")
    for way in function, function.submit:
        with pytest.raises(chipd.ArgumentError) as raised:
            way(ofset_37=1)
        assert str(raised.value) == "there is no parameter 'ofset_37'; did you mean 'offset_37'?"
    with pytest.raises(chipd.ArgumentError, match="'gain_0', .* and 64 more$"):
        function(zzz=1)
    with pytest.raises(TypeError, match="did you mean 'grid'"):
        function.configure(gird=1)


def test_structs_by_value_and_as_arrays(worker):
    function = worker.kernel(STRUCT)
    items = np.array([(1, (0, 2)), (2, (0, 3))], function.signature["all"].dtype.numpy)
    for one in {"at": [0, 2], "id": 10}, (10, (0, 2)), np.array((10, (0, 2)), items.dtype)[()]:
        function(one, chipd.inout(items))
    assert items["id"].tolist() == [31, 32] and items["at"][:, 1].tolist() == [16, 24]
    for one in {"id": 1}, (1.5, (0, 2)), (1 << 20, (0, 2)):
        with pytest.raises(chipd.ArgumentError, match="'one'"):
            function(one, chipd.inout(items))


def test_local_memory_null_the_same_memory_and_the_launch(worker):
    function = worker.kernel(
        """kernel void k(global int *x, global int *y, global int *z, local int *tile) {
            tile[get_local_id(0)] = x[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            y[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)] + !z; }"""
    ).configure(grid=4, block=2, offset=2)
    for tile in 8, np.int8(8), chipd.local(8):
        got = function(chipd.inout([0, 1, 2, 3, 4, 5]), chipd.same("x"), None, tile)
        assert got.tolist() == [0, 1, 4, 3, 6, 5]
    with pytest.raises(chipd.ArgumentError, match="no order"):
        function.configure(grid={4, 2})
    assert function.configure(priority=1).config.grid == 4
    for wrong in {"grid": (1, 1, 1, 1)}, {"block": -1}, {"timeout": 0}, {"queues": 1 << 32}:
        with pytest.raises(chipd.ArgumentError, match=next(iter(wrong))):
            function.configure(**wrong)


def test_a_sampler(worker):
    function = worker.kernel(
        """kernel void k(read_only image2d_t image, sampler_t how, global float *x) {
            *x = read_imagef(image, how, (float2)(1, 0.5f)).x; }"""
    )
    image = floats(2, 0, 0, 0, 4, 0, 0, 0).reshape(1, 2, 4)
    how = chipd.Sampler.LINEAR | chipd.Sampler.CLAMP_TO_EDGE
    assert function.configure(grid=1)(image, how, chipd.out(shape=())) == 3


def test_what_a_kernel_prints_is_printed_and_reported(worker, capsys):
    function = worker.kernel('kernel void k(int n) { printf("n is %d\\n", n); }').configure(grid=1)
    assert function(1) is None
    assert function.submit(2).report.printed == "n is 2\n"
    assert capsys.readouterr().out == "n is 1\nn is 2\n"


def test_printed_text_and_names_cannot_command_a_terminal(worker, capsys, tmp_path):
    source = r'kernel void k() { printf("\033[2J\r\342\200\256é\t.\n"); }'
    function = worker.kernel(source).configure(grid=1)
    function()
    assert function.submit().report.printed == "\x1b[2J\r\u202eé\t.\n"
    assert capsys.readouterr().out == 2 * "\\x1b[2J\\r\\u202eé\t.\n"
    assert repr(chipd.Args(**{"a\n\x1b": 1})) == "chipd.Args(a\\n\\x1b=1)"
    for fail in (
        lambda: chipd.Composite(tmp_path / "\x1b\u202e.c"),
        lambda: chipd.Composite("#error \x1b\u202e\n"),
        lambda: chipd.Group([tmp_path / "\x1b\u202e.sock"]),
    ):
        with pytest.raises(chipd.Error) as raised:
            fail()
        assert not set(str(raised.value)) & set("\x1b\u202e")


def test_a_profile_has_the_graph(worker):
    vector = worker.register(BUILD / "examples/vector.call").configure(profile=2)
    future = vector.submit(a=floats(2, 2), b=floats(3, 3))
    same(future.result(), floats(47, 47))
    profile = future.report.profile
    assert [span.name for span in profile.spans if span.kind == "kernel"].count("add") == 2
    assert {(0, 1), (0, 2), (3, 4)} <= set(profile.edges)
    assert profile.critical_path[0] == 0 and 0 < profile.critical_ns <= profile.total_ns
    assert "level 2" in repr(future.report)


def test_failures_carry_the_workers_message_and_the_worker_goes_on(worker, moody):
    with pytest.raises(chipd.BuildError, match=r"bad.cl[:(]2[:)].*nonsense"):
        worker.kernel("\nkernel void k() { nonsense; }", name="bad.cl")
    x = floats(0)
    with pytest.raises(chipd.RunError, match="moody.cl") as raised:
        moody(chipd.inout(x), CRASH)
    copied = pickle.loads(pickle.dumps(raised.value))
    assert (type(copied), str(copied)) == (raised.type, str(raised.value))
    with pytest.raises(chipd.DeadlineError) as raised:
        moody.configure(timeout=0.1)(chipd.inout(x), ENDLESS)
    assert raised.value.code == "deadline"
    assert moody(chipd.inout(x), 0) == 1


def test_calls_keep_no_reference(add):
    a, c = floats(1, 2), floats(0, 0)
    counts = sys.getrefcount(a), sys.getrefcount(c)
    for _ in range(50):
        add(a, chipd.in_(a, "f32"), chipd.out(c))
        add(a=a, b=a, c=chipd.out(c))
        with pytest.raises(chipd.ArgumentError):
            add(a=a, c=chipd.out(c), d=1)
    assert (sys.getrefcount(a), sys.getrefcount(c)) == counts
