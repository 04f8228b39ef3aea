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
from ._options import command_line, preprocessor_flags
from ._signatures import Signature, describe_signature
from ._text import check_options, safe_line

PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = str | bytes | os.PathLike[str]

_FORMATS = dict(
    enumerate(["opencl_c", "shared_object", "spirv", "device_binary", "cuda_c", "cuda_binary"], 1)
)
_SUFFIXES = ".cl", ".cu", ".spv", ".ptx", ".cubin", ".fatbin", ".c", ".so"


def encode_path(path: PathLike) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ArgumentError(f"the path {path!r} holds a zero byte")
    return encoded


def _as_path(source: Source) -> Path | None:
    """A string is a path if it cannot hold a function, and names a file or ends as one does."""
    if isinstance(source, str):
        if set(source) & set("\n{"):
            return None
        is_path = source.lower().endswith(_SUFFIXES) or os.path.isfile(source)
        return Path(source) if is_path else None
    return Path(source) if isinstance(source, os.PathLike) else None


def _as_bytes(source: Source) -> bytes:
    if isinstance(source, str):
        return source.encode()
    assert not isinstance(source, os.PathLike)
    return bytes(memoryview(source))


class Callable:
    """An immutable program, named by the hash of its content. It pickles as its bytes."""

    def __init__(self, handle: _native._Callable) -> None:
        self._handle = handle
        digest, format = _native.callable_identity(handle)
        self.hash = digest.hex()
        self.format = _FORMATS.get(format, "unknown")

    @staticmethod
    def _wrap(handle: _native._Callable) -> Kernel | Composite:
        is_composite = _FORMATS.get(_native.callable_identity(handle)[1]) == "shared_object"
        made = Composite.__new__(Composite) if is_composite else Kernel.__new__(Kernel)
        Callable.__init__(made, handle)
        return made

    @functools.cached_property
    def _info(self) -> _native._Inspected:
        return _native.callable_inspect(self._handle)

    @property
    def binary(self) -> bytes:
        return self._info[0]

    @property
    def name(self) -> str:
        return self._info[1]

    @property
    def entry(self) -> str:
        return self._info[2]

    @property
    def backend(self) -> str | None:
        """One of "opencl" or "cuda", if it runs on only one of them."""
        return self._info[5] or None

    @property
    def signature(self) -> Signature | None:
        """As declared. A `Function`'s has what the compiler found, too."""
        return describe_signature(self._info[6])

    def save(self, path: PathLike) -> None:
        """The file appears whole or not at all."""
        _native.callable_save(self._handle, encode_path(path))

    def __bytes__(self) -> bytes:
        return _native.callable_bytes(self._handle)

    def __reduce__(self) -> tuple[object, ...]:
        return loads, (bytes(self),)

    def __dask_tokenize__(self) -> str:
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
    entry: str | None
    """Default: the only kernel."""
    signature: str | None
    """Adds directions and shapes to what the compiled kernel reveals."""
    defines: Mapping[str, object] | None
    """Macros. A value is a number, a bool, or C as a string."""
    include: Sequence[PathLike]
    """Folders of headers."""
    headers: Mapping[str, str]
    """Their texts, by name."""
    options: str | Sequence[str]
    """More for the compiler: a command line, or a list of its words."""
    name: str | None
    """For messages."""
    format: str | None
    """Default: by the content."""


class Kernel(Callable):
    """From a source or a binary for either backend, or the path of one."""

    def __init__(self, source: Source, /, **options: Unpack[KernelOptions]) -> None:
        check_options("a kernel", options, KernelOptions.__optional_keys__)
        codes = {None: 0} | {name: code for code, name in _FORMATS.items()}
        if options.get("format") not in codes:
            raise ArgumentError(f"a format is one of {', '.join(_FORMATS.values())}")
        path = _as_path(source)
        flags = preprocessor_flags(options.get("defines"), options.get("include"))
        handle = _native.kernel_create(
            None if path else _as_bytes(source),
            encode_path(path) if path else None,
            codes[options.get("format")],
            options.get("name"),
            options.get("entry"),
            f"{shlex.join(flags)} {command_line(options.get('options'))}".strip(),
            options.get("signature"),
            tuple((options.get("headers") or {}).items()),
        )
        super().__init__(handle)

    @property
    def options(self) -> str:
        return self._info[3]

    @property
    def device(self) -> str | None:
        """That a device binary is for, with its driver."""
        return self._info[4] or None

    @property
    def headers(self) -> tuple[str, ...]:
        """The names of those that are in the source."""
        return tuple(self._info[8])

    @property
    def alternative(self) -> Kernel | None:
        """The one for the other backend."""
        return _load_kernel(self._info[9]) if self._info[9] else None

    def combine(self, other: Kernel) -> Self:
        """One kernel that runs on both backends, from one for each."""
        made = type(self).__new__(type(self))
        Callable.__init__(made, _native.kernel_combine(self._handle, other._handle))
        return made


class Child(NamedTuple):
    id: int
    name: str | None
    """Default: the kernel's entry, else its name."""
    kernel: Kernel


def include_dir() -> Path:
    """The folder that holds <chipd/orchestration.h>."""
    return Path(__file__).parent / "include"


def _compile(source: Path | bytes, flags: list[str]) -> bytes:
    """As `taskctl pack` does."""
    fixed = "-shared -fPIC -O2 -s -Wl,--build-id=none -Werror=implicit-function-declaration"
    with tempfile.TemporaryDirectory(prefix="chipd-") as folder:
        made = Path(folder, "orchestration.so")
        if isinstance(source, bytes):
            (path := Path(folder, "orchestration.c")).write_bytes(source)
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
    """An orchestration and its children.

    The first is C, which $CC compiles, a shared object, or the path of either. A child with no id
    gets the one after the last.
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
        """By rising id."""
        return tuple(Child(id, name, _load_kernel(data)) for id, name, data in self._info[7])


def _load_kernel(data: bytes) -> Kernel:
    kernel = loads(data)
    assert isinstance(kernel, Kernel)
    return kernel


def loads(data: bytes) -> Kernel | Composite:
    """From `bytes(callable)`."""
    return Callable._wrap(_native.callable_parse(_as_bytes(data)))


def load(path: PathLike) -> Kernel | Composite:
    """From a file that `save` or `taskctl pack` has written."""
    return Callable._wrap(_native.callable_load(encode_path(path)))
