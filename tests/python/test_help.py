"""help(chipd) is the reference, so every name has a docstring and shows its real keywords."""

import ast
import dataclasses
import enum
import functools
import importlib
import inspect
import pkgutil
import pydoc
import re
import textwrap
from pathlib import Path

import chipd
import chipd.dask
import pytest
from chipd import _native
from helpers import ADD, run_script, same

PACKAGE = Path(chipd.__file__).parent
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (chipd, chipd.dask)
    for name in module.__all__
    if callable(getattr(module, name))
}
CLASSES = {name: each for name, each in PUBLIC.items() if inspect.isclass(each)}
# Their variable arguments are the kernel's, or a list of axes.
VARIADIC = {
    "Args.__init__",
    "Function.submit",
    "Function.delayed",
    "Function.map_blocks",
    "Function.blockwise",
    "Tensor.reshape",
    "Tensor.transpose",
}


def own_classes(kind):
    return [each for each in kind.__mro__ if each.__module__.split(".")[0] == "chipd"]


def written_functions(kind):
    """The methods and properties that chipd's source defines, and no decorator has generated."""
    for member in (each for base in own_classes(kind) for each in vars(base).values()):
        if isinstance(member, property):
            member = member.fget
        elif isinstance(member, functools.cached_property):
            member = member.func
        if inspect.isfunction(member) and Path(member.__code__.co_filename).parent == PACKAGE:
            if not re.fullmatch("_[^_].*", member.__name__):
                yield member


FUNCTIONS = {each for each in PUBLIC.values() if inspect.isfunction(each)}
FUNCTIONS.update(*map(written_functions, CLASSES.values()))


def attributes_of(kind):
    """The public names that a class declares, or that its __init__ sets."""
    if issubclass(kind, enum.Enum):
        return set(kind.__members__)
    (source,) = ast.parse(textwrap.dedent(source_of(kind))).body
    names = {each.target.id for each in source.body if isinstance(each, ast.AnnAssign)}
    for node in ast.walk(source):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            if getattr(node.value, "id", None) == "self":
                names.add(node.attr)
    return {name for name in names if not name.startswith("_")}


def source_of(kind):
    """inspect looks in the module that a class names, and that is `chipd` for all of them."""
    files = [PACKAGE / "dask.py"] if kind.__module__ == "chipd.dask" else PACKAGE.glob("_*.py")
    pattern = rf"^class {kind.__name__}\b.*\n(?:(?: .*)?\n)*"
    return re.search(pattern, "".join(file.read_text() for file in files), re.M)[0]


def is_prose(text):
    return bool(text) and bool(re.match(r"[A-Z].*[.:]$", text.split("\n\n")[0], re.DOTALL))


def test_every_module_class_and_function_has_a_docstring():
    names = [each.name for each in pkgutil.iter_modules(chipd.__path__)]
    modules = [chipd, *(importlib.import_module(f"chipd.{name}") for name in names)]
    # What every object has, such as __repr__, needs no words of its own.
    functions = [
        each for each in FUNCTIONS if each.__name__ not in vars(object).keys() - {"__init__"}
    ]
    assert len(functions) > 100
    everything = [*modules, *CLASSES.values(), *functions]
    assert [each for each in everything if not is_prose(each.__doc__)] == []


@pytest.mark.parametrize("kind", CLASSES.values(), ids=CLASSES)
def test_a_class_describes_exactly_its_attributes(kind):
    described = set(re.findall(r"^    (\w+): \S", inspect.cleandoc(kind.__doc__), re.M))
    constants = {name for name, value in vars(kind).items() if isinstance(value, str)}
    attributes = attributes_of(kind)
    assert attributes <= described <= attributes | constants
    if dataclasses.is_dataclass(kind) and kind is not chipd.Resident:
        assert {each.name for each in dataclasses.fields(kind) if each.name[0] != "_"} == described


def test_signatures_hide_no_keywords():
    variadic = {
        function.__qualname__
        for function in FUNCTIONS
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    assert variadic == VARIADIC


def defaults_of(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.kind == each.KEYWORD_ONLY}


def test_the_keywords_that_are_shown_are_described_and_work_with_their_defaults(daemons):
    for function in chipd.connect, chipd.Worker.kernel, chipd.Function.configure:
        described = re.findall(r"^    (\w+): \S", function.__doc__, re.M)
        assert described == list(defaults_of(function))
    settings = defaults_of(chipd.dask.Function)
    assert settings == dataclasses.asdict(chipd.Config())
    with chipd.connect(daemons[0].path, **defaults_of(chipd.connect)) as worker:
        add = worker.kernel(ADD, **defaults_of(worker.kernel))
        same(add.configure(**settings)([1], [2], chipd.out()), [3])


def test_help_shows_keywords_and_fields():
    text = pydoc.render_doc(chipd, renderer=pydoc.plaintext)
    assert re.search(r"^    connect\(url.*, \*, device.*tls_dir", text, re.M | re.DOTALL)
    for unhelpful in "Unpack", "**options", "**settings", "Alias for field":
        assert unhelpful not in text


def test_the_example_in_the_packages_docstring_runs(daemons, monkeypatch):
    monkeypatch.setenv("CHIPD_WORKER", str(daemons[0].path))
    example = re.search(r"    import chipd.*?\n\n(?=\S)", chipd.__doc__, re.DOTALL)[0]
    assert run_script(example) == "[0. 2. 4. 6.]\n"


def test_the_compiled_functions_have_docstrings_and_the_parameters_of_their_stubs():
    stubs = ast.parse((PACKAGE / "_native.pyi").read_text()).body
    declared = {
        each.name: [parameter.arg for parameter in each.args.posonlyargs]
        for each in stubs
        if isinstance(each, ast.FunctionDef)
    }
    compiled = dict(inspect.getmembers(_native, inspect.isbuiltin))
    assert {
        name: list(inspect.signature(each).parameters) for name, each in compiled.items()
    } == declared
    assert [name for name, each in compiled.items() if not is_prose(each.__doc__)] == []
