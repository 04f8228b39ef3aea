"""Building, storing and inspecting callables, and the operator's calls."""

import enum
import json
import pickle
import subprocess
from fractions import Fraction

import chipd
import numpy as np
import pytest
from helpers import ADD, BUILD, ENDLESS, MOODY, ROOT, eventually, floats, same

VECTOR = ROOT / "examples/vector"


def test_a_kernel_with_headers_is_saved_loaded_and_pickled(worker, tmp_path):
    (folder := tmp_path / "my \"headers' é").mkdir()
    (folder / "a.h").write_text("#define A 1")
    (path := tmp_path / "k.cl").write_text(
        '#include "a.h"\n#include "b.h"\nkernel void other() {}\n'
        "kernel void k(global int *x) { *x = A + B + C + D; }"
    )
    options = {"include": [folder], "headers": {"b.h": "#define B 2"}, "defines": {"C": "(2 + 2)"}}
    kernel = chipd.Kernel(
        str(path), entry="k", signature="out x: i32[]", options="-DD=8", **options
    )
    kernel.save(tmp_path / "k.call")
    loaded = chipd.load(tmp_path / "k.call")
    assert loaded == kernel == pickle.loads(pickle.dumps(kernel)) == chipd.loads(bytes(kernel))
    assert (loaded.name, loaded.format, loaded.backend) == ("k.cl", "opencl_c", "opencl")
    assert len(loaded.headers) == 2
    assert repr(loaded) == f"<chipd.Kernel k.cl:k (out x: i32[]) {kernel.hash[:12]}>"
    assert worker.register(loaded)() == 15
    built = worker.compile_for_device(loaded)
    assert worker.info.device.name in built.device and worker.register(built)() == 15


class Mode(str, enum.Enum):
    FAST = "7"


@pytest.mark.parametrize(
    "value, condition",
    [
        (True, "V == 1"),
        (np.False_, "V == 0"),
        (np.uint8(200), "V == 200"),
        (-(2**63), "V == LONG_MIN && V < 0 && sizeof(V) == 8"),
        (2**64 - 1, "V == ULONG_MAX"),
        (1e-3, "V == 1e-3"),
        (np.float32(0.1), "V == 0.1f && sizeof(V) == 4"),
        (float("inf"), "V == INFINITY"),
        (-np.inf, "1 - V == INFINITY"),
        (np.float32("nan"), "isnan(V)"),
        ('"it\'s a" " b"', "sizeof(V) == 9"),
        ("", "V 1"),
        (Mode.FAST, "V == 7"),
    ],
)
def test_a_macro_has_the_value_that_python_has(worker, value, condition):
    source = f"kernel void k(global int *x) {{ *x = {condition}; }}"
    assert worker.kernel(source, defines={"V": value})(chipd.out(shape=())) == 1


@pytest.mark.parametrize(
    "defines",
    [{"V": each} for each in (None, (1, 2), Fraction(1, 2), 2**64, b"1", "1\n2", "1 \\")]
    + [{"V=1": 2}],
    ids=repr,
)
def test_a_macro_that_c_would_misread_is_refused(defines):
    for make in chipd.Kernel, chipd.Composite:
        with pytest.raises(chipd.ArgumentError, match="macro"):
            make("int run() {}", defines=defines)


def test_options_as_a_list_and_names_in_capitals(worker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers/a.h").write_text("#define A 1")
    options = ["-cl-mad-enable", "-I", "my headers", "-DB=1 + 1", "-D C=4", "-DD=8 -DE=16"]
    for name in "K.CL", "k.ocl":
        (tmp_path / name).write_text(
            '#include "a.h"\nkernel void k(global int *x) { *x = A + B + C + D + E; }'
        )
        assert worker.kernel(name, options=options)(chipd.out(shape=())) == 31
    (tmp_path / "O.C").write_bytes((VECTOR / "vector.c").read_bytes())
    children = [chipd.Kernel(VECTOR / f"{name}.cl") for name in ("add", "add_scalar", "multiply")]
    same(worker.register(chipd.Composite("O.C", children))(floats(2), floats(3)), floats(47))


def test_a_composite_is_what_taskctl_packs(worker, tmp_path):
    sources = [VECTOR / f"{name}.cl" for name in ("add", "add_scalar", "multiply")]
    made = chipd.Composite(VECTOR / "vector.c", map(chipd.Kernel, sources))
    pack = [BUILD / "bin/taskctl", "pack", "-o", tmp_path / "v.call", VECTOR / "vector.c", *sources]
    subprocess.run(pack, check=True)
    assert made == chipd.load(tmp_path / "v.call")
    assert [(id, name) for id, name, _ in made.children] == list(enumerate(p.stem for p in sources))
    assert made.signature["a"].shape == ("S...",)
    same(worker.register(made)(floats(2), floats(3)), floats(47))
    example = chipd.load(BUILD / "examples/vector.call")
    assert example.backend is None and example.children[0].kernel.alternative.format == "cuda_c"


def test_a_composite_with_no_signature_takes_arguments_by_position(worker):
    source = """#include <chipd/orchestration.h>
        int run(chipd_orch *orch) {
            chipd_orch_tensor x = chipd_orch_tensor_at(orch, 0), y = chipd_orch_tensor_at(orch, 1);
            float n;
            chipd_orch_scalar_at(orch, 0, CHIPD_F32, &n);
            chipd_orch_fill(orch, &y, chipd_float(n));
            CHIPD_SUBMIT(orch, 40, &(chipd_launch){CHIPD_GRID(2)}, chipd_in(&x), chipd_in(&y),
                         chipd_inout(&y));
            return 0; }"""
    function = worker.register(chipd.Composite(source, [chipd.Child(40, "add", chipd.Kernel(ADD))]))
    assert function.signature is None
    for number in 5, np.float32(5):
        same(function(floats(1, 2), number, chipd.out()), floats(6, 7))


@pytest.mark.parametrize(
    "make, error, text",
    [
        (lambda: chipd.Kernel("missing.cl"), chipd.FileError, "missing.cl"),
        (lambda: chipd.Composite("missing.c"), OSError, "missing.c"),
        (lambda: chipd.load("a\0b"), chipd.ArgumentError, "zero byte"),
        (lambda: chipd.loads(bytes(chipd.Kernel(ADD))[:-1]), chipd.CallableError, "truncated"),
        (lambda: chipd.Kernel(ADD, signature="in a: what"), chipd.ArgumentError, "what"),
        (lambda: chipd.Kernel(ADD, entyr="add"), TypeError, "entyr"),
        (lambda: chipd.Kernel(ADD).combine(chipd.Kernel(ADD)), chipd.UsageError, "CUDA"),
        (lambda: chipd.Composite("int run( {"), chipd.BuildError, "orchestration.c:1"),
        (lambda: chipd.Composite("int run;", [ADD]), chipd.ArgumentError, "a child is"),
        (lambda: chipd.connect("a.sock", private=True), chipd.ArgumentError, "not both"),
        (lambda: chipd.connect(device="cpu:99"), chipd.NoDeviceError, "cpu:99"),
    ],
)
def test_what_is_wrong_is_named(make, error, text):
    with pytest.raises(error, match=text):
        make()


def test_unregistering(worker, add):
    before = worker.status().callables
    worker.unregister(add)
    assert worker.status().callables == before - 1
    with pytest.raises(chipd.NotFoundError):
        worker.unregister(add)
    assert add([1], [2], chipd.out()) == 3


def test_the_counters_are_taskctls(worker, add, daemons):
    worker.upload(add([1], [2], chipd.out()), name="counted")
    command = [BUILD / "bin/taskctl", "status", "--json", daemons[0].path]
    shown, own = json.loads(subprocess.check_output(command))["stats"], vars(worker.status())
    worker.remove("counted")
    assert own.pop("state") == "ready" and own.keys() == shown.keys()
    for name in own.keys() - {"uptime_ms", "connections", "spare_executors", "requests_in_flight"}:
        assert own[name] == shown[name], name


def test_the_operators_calls(daemons):
    with chipd.connect(daemons[1].path, tenant="own") as worker:
        moody = worker.kernel(MOODY, name="moody.cl")
        future = moody.submit(chipd.inout(floats(0)), ENDLESS)
        runs = eventually(lambda: [t.runs for t in worker.tenants() if t.label == "own"][0])
        assert runs[0].callable == "moody.cl"
        with pytest.raises(chipd.BusyError, match="future"):
            worker.bind()
        worker.cancel(all_tenants=True)
        assert isinstance(future.exception(), chipd.CancelledError)
        worker.zeros(1).publish("x")
        worker.reset()
        assert worker.residents() == []
        device = worker.info.device
        worker.release(drain=1)
        assert worker.status().state == "no device"
        with pytest.raises(chipd.NoDeviceError):
            moody(chipd.inout(floats(0)), 0)
        worker.bind()
        assert moody(chipd.inout(floats(0)), 0) == 1
        assert worker.info.device == device
