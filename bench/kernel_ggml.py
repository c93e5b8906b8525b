"""ggml's matmuls as peers, from a build that the user points to."""

from __future__ import annotations

import ctypes
import sys
import weakref
from ctypes import c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import torch
from kernel_module import Call

# Of enum ggml_type.
F32, Q4_0, MXFP4 = 0, 2, 39
_CONTEXT_BYTES = 1 << 20


class _Parameters(ctypes.Structure):
    _fields_ = [("bytes", c_size_t), ("buffer", c_void_p), ("no_alloc", ctypes.c_bool)]


def blocks(scales: torch.Tensor, packed: torch.Tensor) -> torch.Tensor:
    """A block is its scale, and 16 bytes with columns 0 to 15 in their low halves."""
    codes = torch.stack((packed & 15, packed >> 4), 2).view(-1, 32)
    heads = scales.reshape(-1, 1).view(torch.uint8)
    return torch.cat((heads, codes[:, :16] | codes[:, 16:] << 4), 1)


class Ggml:
    def __init__(self, folder: Path, threads: int, only_avx2: bool) -> None:
        found = [next(folder.rglob(f"libggml-{part}.so"), None) for part in ("base", "cpu")]
        if None in found:
            sys.exit(f"{folder} lacks libggml-base.so or libggml-cpu.so")
        *_, self._library = (ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL) for path in found)
        if not self._library.ggml_cpu_has_avx2():
            sys.exit("that ggml is built without AVX2, so it is no peer; build it with GGML_NATIVE")
        if only_avx2 and self._library.ggml_cpu_has_avx512():
            sys.exit("that ggml uses AVX-512, and --avx2 needs one that does not")
        self._quiet = ctypes.CFUNCTYPE(None)(lambda: None)
        self._call("log_set", self._quiet, None)
        self.version = ctypes.string_at(self._call("version")).decode()
        self._backend = self._call("backend_cpu_init")
        self._call("backend_cpu_set_n_threads", self._backend, c_int(threads))
        registry = self._call("backend_cpu_reg")
        name = b"ggml_backend_dev_get_extra_bufts"
        address = self._call("backend_reg_get_proc_address", registry, name)
        extras = ctypes.CFUNCTYPE(ctypes.POINTER(c_void_p), c_void_p)(address.value or 0)(
            self._call("backend_reg_dev_get", registry, c_size_t(0))
        )
        self._repacked = None
        for extra in map(c_void_p, iter(iter(extras).__next__, None)):
            if ctypes.string_at(self._call("backend_buft_name", extra)) == b"CPU_REPACK":
                self._repacked = extra
        if self._repacked is None:
            sys.exit("that ggml cannot repack its weights, so it is no peer")

    def _call(self, name: str, *arguments: Any) -> c_void_p:
        function = getattr(self._library, f"ggml_{name}")
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    def _context(self) -> c_void_p:
        return self._call("init", _Parameters(_CONTEXT_BYTES, None, True))

    def _tensor(self, context: c_void_p, kind: int, rows: int, cols: int) -> c_void_p:
        return self._call("new_tensor_2d", context, c_int(kind), c_int64(cols), c_int64(rows))

    def _fill(self, tensor: c_void_p, data: torch.Tensor) -> None:
        place = c_void_p(data.data_ptr()), c_size_t(0), c_size_t(data.nbytes)
        self._call("backend_tensor_set", tensor, *place)

    def matmul(self, kind: int, data: torch.Tensor, n: int, layers: int, a: torch.Tensor) -> Call:
        """One graph, with a node and a repacked copy of the weights for each layer."""
        held, work = self._context(), self._context()
        weights = [self._tensor(held, kind, n, a.shape[1]) for _ in range(layers)]
        buffers = [self._call("backend_alloc_ctx_tensors_from_buft", held, self._repacked)]
        activations, graph = self._tensor(work, F32, *a.shape), self._call("new_graph", work)
        for tensor in weights:
            self._fill(tensor, data)
            result = self._call("mul_mat", work, tensor, activations)
            self._call("build_forward_expand", graph, result)
        buffers.append(self._call("backend_alloc_ctx_tensors", work, self._backend))
        self._fill(activations, a)
        memory = (ctypes.c_float * (len(a) * n)).from_address(
            self._call("get_data", result).value or 0
        )
        out = torch.frombuffer(memory, dtype=torch.float32).view(len(a), n)

        def call() -> torch.Tensor:
            self._call("backend_graph_compute", self._backend, graph)
            return out

        for buffer in buffers:
            weakref.finalize(call, self._call, "backend_buffer_free", buffer)
        return call
