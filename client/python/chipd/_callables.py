"""Kernels and composites: building, storing and inspecting them. None of it needs a worker."""

from __future__ import annotations

import functools
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias, TypedDict, Unpack

from . import _native
from ._errors import ArgumentError, BuildError, FileError
from ._help import show_keywords
from ._options import command_line, preprocessor_flags
from ._signatures import Signature, describe_signature
from ._text import check_options, safe_line

PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = str | bytes | os.PathLike[str]

# The names of the values of chipd_format.
_FORMATS = dict(
    enumerate(["opencl_c", "shared_object", "spirv", "device_binary", "cuda_c", "cuda_binary"], 1)
)
_FORMAT_CODES = {None: 0} | {name: code for code, name in _FORMATS.items()}
_SUFFIXES = ".cl", ".cu", ".spv", ".ptx", ".cubin", ".fatbin", ".c", ".so"


def encode_path(path: PathLike) -> bytes:
    """Returns a path as the bytes of a C string."""
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ArgumentError(f"the path {path!r} holds a zero byte")
    return encoded


def _as_path(source: Source) -> Path | None:
    """Returns the path that a source names, or None if the source is the code itself.

    A string is a path if it cannot hold a function, and it names a file or ends as a file's name
    does.
    """
    if isinstance(source, str):
        if set(source) & set("\n{"):
            return None
        is_path = source.lower().endswith(_SUFFIXES) or os.path.isfile(source)
        return Path(source) if is_path else None
    return Path(source) if isinstance(source, os.PathLike) else None


def _as_bytes(source: Source) -> bytes:
    """Returns the bytes of a source that is no path."""
    if isinstance(source, str):
        return source.encode()
    assert not isinstance(source, os.PathLike)
    return bytes(memoryview(source))


class _Info(NamedTuple):
    """What `_native.callable_inspect` returns. A text that is absent is empty."""

    binary: bytes
    name: str
    entry: str
    options: str
    device: str
    backend: str
    signature: _native._Signature | None
    children: list[tuple[int, str, bytes]]
    headers: list[str]
    alternative: bytes | None


class Callable:
    """A program that a worker can run: a `Kernel` or a `Composite`.

    A callable never changes, and needs no worker until it is run. It can be pickled. Two callables
    are equal if their contents are.

    Attributes:
        hash: The hash of its content, in hexadecimal. Workers know it by this.
        format: One of "opencl_c", "spirv", "device_binary", "cuda_c" and "cuda_binary" for a
            kernel, and "shared_object" for a composite.
    """

    def __init__(self, handle: _native._Callable) -> None:
        """Is for chipd's own use. Call `Kernel`, `Composite`, `load` or `loads`."""
        self._handle = handle
        digest, format = _native.callable_identity(handle)
        self.hash = digest.hex()
        self.format = _FORMATS.get(format, "unknown")

    @staticmethod
    def _wrap(handle: _native._Callable) -> Kernel | Composite:
        """Returns an object of the class that suits the handle's format."""
        is_composite = _FORMATS.get(_native.callable_identity(handle)[1]) == "shared_object"
        made = Composite.__new__(Composite) if is_composite else Kernel.__new__(Kernel)
        Callable.__init__(made, handle)
        return made

    @functools.cached_property
    def _info(self) -> _Info:
        return _Info(*_native.callable_inspect(self._handle))

    @property
    def binary(self) -> bytes:
        """The source or the binary of a kernel, or the shared object of a composite."""
        return self._info.binary

    @property
    def name(self) -> str:
        """The name by which messages call it, or "" if it has none."""
        return self._info.name

    @property
    def entry(self) -> str:
        """The name of the function that a run starts in, or "" if none was chosen."""
        return self._info.entry

    @property
    def backend(self) -> str | None:
        """The only backend that it runs on, "opencl" or "cuda". It is None if both will do."""
        return self._info.backend or None

    @property
    def signature(self) -> Signature | None:
        """The signature that was declared, or None.

        `Function.signature` also has what the compiler has found.
        """
        return describe_signature(self._info.signature)

    def save(self, path: PathLike) -> None:
        """Writes a file that `load` and taskctl read. The file appears whole or not at all."""
        _native.callable_save(self._handle, encode_path(path))

    def __bytes__(self) -> bytes:
        """Returns the bytes that `save` would write. `loads` reads them."""
        return _native.callable_bytes(self._handle)

    def __reduce__(self) -> tuple[object, ...]:
        return loads, (bytes(self),)

    def __dask_tokenize__(self) -> str:
        """Returns the hash, by which Dask tells callables apart."""
        return self.hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Callable) and other.hash == self.hash

    def __hash__(self) -> int:
        return hash(self.hash)

    def __repr__(self) -> str:
        label = ":".join(filter(None, [self.name, self.entry])) or self.format
        declared = "" if self.signature is None else f" ({self.signature})"
        return f"<chipd.{type(self).__name__} {safe_line(label)}{declared} {self.hash[:12]}>"


class KernelOptions(TypedDict, total=False):
    """The keywords of the functions that make a kernel.

    Keyword Args:
        entry: The name of the kernel to run. It may be left out if the source has only one.
        signature: Directions and shapes to add to what the compiler reveals, such as "in a: f32[N],
            out b: f32[N]".
        defines: Macros, by name. A value is a number, a bool, or a string of C.
        include: The folders in which to look for headers.
        headers: The texts of headers, by the names that `#include` uses.
        options: More options for the compiler, as a command line or as a list of its words.
        name: The name by which messages call the kernel.
        format: One of the names that `Callable.format` lists. By default, the content decides.
    """

    entry: str | None
    signature: str | None
    defines: Mapping[str, object] | None
    include: Sequence[PathLike] | None
    headers: Mapping[str, str] | None
    options: str | Sequence[str] | None
    name: str | None
    format: str | None


class Kernel(Callable):
    """One function that runs on a device, written in OpenCL C or CUDA C++ or already compiled.

    The headers that its source includes become part of it. A worker compiles it when it is
    registered.
    """

    @show_keywords(KernelOptions)
    def __init__(self, source: Source, /, **options: Unpack[KernelOptions]) -> None:
        """Makes a kernel from a source, from the bytes of a binary, or from the path of either."""
        check_options("a kernel", options, KernelOptions.__optional_keys__)
        if options.get("format") not in _FORMAT_CODES:
            raise ArgumentError(f"a format is one of {', '.join(_FORMATS.values())}")
        path = _as_path(source)
        flags = preprocessor_flags(options.get("defines"), options.get("include"))
        handle = _native.kernel_create(
            None if path else _as_bytes(source),
            encode_path(path) if path else None,
            _FORMAT_CODES[options.get("format")],
            options.get("name"),
            options.get("entry"),
            f"{shlex.join(flags)} {command_line(options.get('options'))}".strip(),
            options.get("signature"),
            tuple((options.get("headers") or {}).items()),
        )
        super().__init__(handle)

    @property
    def options(self) -> str:
        """The options for the compiler, as one command line."""
        return self._info.options

    @property
    def device(self) -> str | None:
        """The device and driver that a device binary is for. It is None for other formats."""
        return self._info.device or None

    @property
    def headers(self) -> tuple[str, ...]:
        """The names of the headers that have become part of the source."""
        return tuple(self._info.headers)

    @property
    def alternative(self) -> Kernel | None:
        """The kernel for the other backend, if `combine` has made this one. Otherwise None."""
        return _load_kernel(self._info.alternative) if self._info.alternative else None

    def combine(self, other: Kernel) -> Self:
        """Returns one kernel that runs on both backends.

        `other` is the kernel for the backend that this one is not for. The two should take the same
        arguments.
        """
        made = type(self).__new__(type(self))
        Callable.__init__(made, _native.kernel_combine(self._handle, other._handle))
        return made


class Child(NamedTuple):
    """A kernel that a composite's orchestration can launch.

    Attributes:
        id: The number by which the orchestration refers to it.
        name: The name by which the orchestration and profiles refer to it. If it is None, the
            kernel's entry is used, or else the kernel's name.
        kernel: The kernel itself.
    """

    id: int
    name: str | None
    kernel: Kernel


def include_dir() -> Path:
    """Returns the folder to give a C compiler with -I, for <chipd/orchestration.h>."""
    return Path(__file__).parent / "include"


def _compile(source: Path | bytes, flags: list[str]) -> bytes:
    """Compiles an orchestration into a shared object, as `taskctl pack` does."""
    fixed = "-shared -fPIC -O2 -s -Wl,--build-id=none -Werror=implicit-function-declaration"
    with tempfile.TemporaryDirectory(prefix="chipd-") as folder:
        made = Path(folder, "orchestration.so")
        if isinstance(source, bytes):
            path = Path(folder, "orchestration.c")
            path.write_bytes(source)
        else:
            path = source.absolute()
        compiler = shlex.split(os.environ.get("CC") or "cc")
        command = [
            *compiler,
            *flags,
            *fixed.split(),
            f"-I{include_dir()}",
            f"-o{made}",
            # A compiler takes a name that ends in a capital .C for C++.
            *(["-xc"] if path.suffix == ".C" else []),
            str(path),
            "-lm",
        ]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise BuildError(f"cannot run {compiler[0]}: {error.strerror}; set $CC") from error
        if done.returncode:
            raise BuildError(f"{safe_line(path.name)}: the build failed:\n{done.stderr.strip()}")
        return made.read_bytes()


def _children(given: Iterable[Kernel | Child] | Mapping[str, Kernel]) -> list[Child]:
    """Returns the children of a composite, each with its id."""
    if isinstance(given, Mapping):
        given = [Child(at, name, kernel) for at, (name, kernel) in enumerate(given.items())]
    children: list[Child] = []
    for each in given:
        if isinstance(each, Callable):
            each = Child(children[-1].id + 1 if children else 0, None, each)
        if not isinstance(each, Child) or not isinstance(each.kernel, Kernel):
            raise ArgumentError(f"a child is a chipd.Kernel or a chipd.Child, not {each!r}")
        stem = None if each.kernel.entry else Path(each.kernel.name).stem
        children.append(each._replace(name=each.name or stem))
    return children


class Composite(Callable):
    """A program of several kernels.

    Its orchestration is C code that runs on the worker's host and launches the kernels, which are
    its children.
    """

    def __init__(
        self,
        orchestration: Source,
        children: Iterable[Kernel | Child] | Mapping[str, Kernel] = (),
        *,
        entry: str | None = None,
        signature: str | None = None,
        defines: Mapping[str, object] | None = None,
        include: Sequence[PathLike] = (),
        name: str | None = None,
    ) -> None:
        """Makes a composite, as `taskctl pack` does.

        Args:
            orchestration: C source, the bytes of a shared object, or the path of either. The
                compiler that $CC names compiles a source.
            children: A list of kernels or of `Child`, or a dict of kernels by name. A kernel
                without an id gets the one after that of the child before it.
            entry: The orchestration's function. The default is "run".
            signature: The composite's parameters. The default is the entry's CHIPD_SIGNATURE. With
                neither, arguments are not checked.
            defines: Macros for the orchestration's source, by name.
            include: The folders in which to look for the orchestration's headers.
            name: The name by which messages call the composite.
        """
        listed = tuple((each.id, each.name, each.kernel._handle) for each in _children(children))
        path = _as_path(orchestration)
        try:
            binary = path.read_bytes() if path else _as_bytes(orchestration)
        except OSError as error:
            raise FileError(f"cannot read {safe_line(path)}: {error.strerror}") from error
        if not binary.startswith(b"\x7fELF"):
            binary = _compile(path or binary, preprocessor_flags(defines, include))
        elif defines:
            raise ArgumentError("the orchestration is compiled already, so it takes no defines")
        name = name or (path.name if path else None)
        super().__init__(_native.composite_create(binary, name, entry, signature, listed))

    @functools.cached_property
    def children(self) -> tuple[Child, ...]:
        """The children, in the order of their ids."""
        return tuple(Child(id, name, _load_kernel(data)) for id, name, data in self._info.children)


def _load_kernel(data: bytes) -> Kernel:
    kernel = loads(data)
    assert isinstance(kernel, Kernel)
    return kernel


def loads(data: bytes) -> Kernel | Composite:
    """Returns the callable that these bytes hold. `bytes(callable)` gives such bytes."""
    return Callable._wrap(_native.callable_parse(_as_bytes(data)))


def load(path: PathLike) -> Kernel | Composite:
    """Reads a callable from a file that `Callable.save` or `taskctl pack` has written."""
    return Callable._wrap(_native.callable_load(encode_path(path)))
