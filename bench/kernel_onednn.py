"""oneDNN's kernels as peers, through onednn_peer.cc."""

from __future__ import annotations

import ctypes
import weakref
from typing import Union

import torch
from kernel_module import Call

Argument = Union[int, str, torch.Tensor, None]


class OneDnn:
    """With no library, as on a GPU, it has no peers."""

    def __init__(self, path: str | None = None) -> None:
        self._library = ctypes.CDLL(path) if path else None
        self.version = f"{self._library.onednn_version() / 100:.2f}" if self._library else ""

    def cast(self, *arguments: Argument) -> dict[str, Call]:
        peer = self._make("cast", *arguments)
        return {"oneDNN": peer} if peer else {}

    def matmul(self, *arguments: Argument) -> Call | None:
        return self._make("matmul", *arguments)

    def _make(self, name: str, *arguments: Argument) -> Call | None:
        """The last argument is the output. A plain reference implementation counts as none."""
        library = self._library
        if library is None:
            return None
        make = getattr(library, f"onednn_{name}")
        make.restype = ctypes.c_void_p
        library.onednn_implementation.restype = ctypes.c_char_p
        peer = ctypes.c_void_p(make(*map(_to_c, arguments)))
        if not peer or library.onednn_implementation(peer).startswith(b"ref"):
            return None

        def call() -> torch.Tensor:
            library.onednn_run(peer)
            return arguments[-1]

        weakref.finalize(call, library.onednn_free, peer)
        return call


def _to_c(argument: Argument) -> object:
    if isinstance(argument, int):
        return ctypes.c_int64(argument)
    if isinstance(argument, str):
        return argument.encode()
    return None if argument is None else ctypes.c_void_p(argument.data_ptr())
