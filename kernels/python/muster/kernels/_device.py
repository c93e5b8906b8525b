"""The memory and the launches of a case, as kernels/binding/caller_device.h asks for them."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import pytest
import torch

from . import _library
from ._library import Tensor
from ._types import dtype_of, host_bytes

_ALIGNMENT = 256
# Some tens of milliseconds, in which work on any other stream overtakes.
_PAUSE_CYCLES = 50_000_000


class Device:
    def __init__(self, name: str) -> None:
        self._device = torch.device(name)
        self._allocations: dict[int, Any] = {}
        self._launch: Callable[[Callable[[], None]], None] | None = None
        self._late_copies: list[tuple[Any, Any]] = []

    def view(self, tensor: Tensor) -> Any:
        dtype = dtype_of(tensor.type.decode())
        shape = (tensor.rows, tensor.cols)
        if 0 in shape:
            return torch.empty(shape, dtype=dtype, device=self._device)
        strides = (tensor.row_stride, tensor.col_stride)
        elements = 1 + (shape[0] - 1) * strides[0] + (shape[1] - 1) * strides[1]
        size = torch.empty(0, dtype=dtype, device="cpu").element_size()
        for start, memory in self._allocations.items():
            if 0 <= (offset := tensor.data - start) < len(memory):
                return (
                    memory[offset : offset + elements * size].view(dtype).as_strided(shape, strides)
                )
        raise RuntimeError(f"{tensor.name.decode()} is not in the device's memory")

    def launch(self, work: Callable[[], None]) -> None:
        """Does the work in the way that was last asked for, and the next plainly."""
        __tracebackhide__ = True
        launch, self._launch = self._launch, None
        if launch is None:
            work()
        else:
            launch(work)

    def allocate(self, memory: Tensor) -> None:
        try:
            padded = torch.empty(memory.cols + _ALIGNMENT, dtype=torch.uint8, device=self._device)
        except torch.cuda.OutOfMemoryError:
            # Only rows that are far apart take so much.
            if memory.cols < 1 << 31:
                raise
            pytest.skip(f"{self._device} has no room for {memory.cols >> 30} GiB more")
        aligned = padded[-padded.data_ptr() % _ALIGNMENT :]
        memory.data = aligned.data_ptr()
        self._allocations[memory.data] = aligned

    def adopt(self, memory: Tensor, share: Tensor) -> None:
        owner = (ctypes.c_char * memory.cols).from_address(memory.data)
        weakref.finalize(owner, _library.release, share.data)
        self._allocations[memory.data] = torch.frombuffer(owner, dtype=torch.uint8)

    def free(self, memory: Tensor) -> None:
        del self._allocations[memory.data]

    def copy_in(self, to: Tensor, host: Tensor) -> None:
        self.view(to)[0].copy_(host_bytes(host.data, host.cols))

    def copy_out(self, host: Tensor, source: Tensor) -> None:
        host_bytes(host.data, host.cols).copy_(self.view(source)[0])

    def synchronize(self) -> None:
        if self._device.type != "cpu":
            getattr(torch, self._device.type).synchronize(self._device)

    def other_stream(self, *pairs: Tensor) -> None:
        self._prepare(self._on_other_stream, pairs)

    def graph(self, *pairs: Tensor) -> None:
        self._prepare(self._in_graph, pairs)

    def _prepare(
        self, launch: Callable[[Callable[[], None]], None], pairs: tuple[Tensor, ...]
    ) -> None:
        views = [self.view(each) for each in pairs]
        self._launch, self._late_copies = launch, list(zip(views[::2], views[1::2]))

    def _copy_late(self) -> None:
        for to, source in self._late_copies:
            to.copy_(source)

    def _on_other_stream(self, work: Callable[[], None]) -> None:
        __tracebackhide__ = True
        self.synchronize()
        with torch.cuda.device(self._device), torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(_PAUSE_CYCLES)
            self._copy_late()
            work()
        self.synchronize()

    def _in_graph(self, work: Callable[[], None]) -> None:
        __tracebackhide__ = True
        with torch.cuda.device(self._device):
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                work()
            self.synchronize()
            for _ in range(2):
                self._copy_late()
                graph.replay()
            self.synchronize()
