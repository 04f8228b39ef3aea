"""What PyTorch's tensors need besides DLPack. This module never imports PyTorch."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from ._errors import ArgumentError


def is_tensor(source: object) -> bool:
    """Says whether the object is a PyTorch tensor."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(source, torch.Tensor)


def _check(source: Any) -> None:
    """Refuses a tensor whose memory does not hold its values."""
    torch = sys.modules["torch"]
    if source.is_meta:
        raise ArgumentError("it is a meta tensor, which has no values")
    if source.is_quantized:
        raise ArgumentError("it is a quantized tensor; give its dequantize() or its int_repr()")
    if source.is_nested:
        raise ArgumentError("it is a nested tensor; give its parts, or pad it")
    if source.layout != torch.strided:
        raise ArgumentError(f"its layout is {source.layout}; give its to_dense()")
    if type(source).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise ArgumentError(
            f"the memory of a {type(source).__name__} does not hold its values; give a plain tensor"
        )
    if source.device.type != "cpu":
        raise ArgumentError(f"it is on the device {source.device}; move it to the CPU")


def resolve(source: Any) -> tuple[object, Callable[[], object] | None]:
    """Returns a tensor that DLPack can export, and the function to call after writing to it.

    That function tells autograd, which then refuses to use values that it saved before the write.
    It is None if the tensor must not be written.
    """
    _check(source)
    # PyTorch may keep a conjugation or a negation as a flag, which takes a copy to apply.
    if source.requires_grad or source.is_conj() or source.is_neg():
        return source.detach().resolve_conj().resolve_neg(), None
    if source.is_inference():
        return source, lambda: None  # Autograd cannot have saved it.
    return source, functools.partial(sys.modules["torch"].autograd.graph.increment_version, source)


def watch_memory(source: Any) -> Callable[[], None]:
    """Returns a function that raises `ArgumentError` once the tensor's memory has been freed.

    A DLPack capsule keeps the tensor alive, but not its memory: `resize_` and `share_memory_` move
    that, and `set_` drops it. The function keeps the storage, so only a move is left to detect.
    """
    storage = source.untyped_storage()
    address, size = storage.data_ptr(), storage.nbytes()

    def check_memory() -> None:
        if storage.data_ptr() != address or storage.nbytes() < size:
            raise ArgumentError(
                "PyTorch has moved the tensor's memory since this view was made, as resize_() "
                "does; make a new view with chipd.tensor()"
            )

    return check_memory
