"""A CPU's matmuls as a model runs them: at its shapes, and with the activations still to quantise.

Each side has several layers with weights of their own, so that a call is long enough to time.
"""

from __future__ import annotations

from functools import cached_property, lru_cache, partial
from typing import Callable, Iterator, NamedTuple, Sequence

import kernel_block_contests as block
import kernel_ggml
import kernel_onnx
import torch
from kernel_contests import Contest, Int4Weights
from kernel_module import Call, Module
from kernel_onednn import OneDnn

# (N, K) of Llama 3 8B's projections.
SHAPES = ((6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336))
ROWS = (1, 4, 16, 64, 512)
GROUPS = (32, 128)
# Up to so many rows, the layers have about this many weights together. Beyond that, there is one.
FEW_ROWS, WEIGHTS_IN_CALL = 16, 1 << 26


class Sides(NamedTuple):
    module: Module
    threads: int
    onednn: OneDnn
    ggml: kernel_ggml.Ggml | None
    has_onnx: bool


def _in_turn(calls: Sequence[Call]) -> Call:
    return lambda: [call() for call in calls][-1]


def _copy(tensors: Sequence[torch.Tensor | None]) -> list[torch.Tensor | None]:
    return [None if tensor is None else tensor.clone() for tensor in tensors]


class _Matmul:
    """One kernel at one shape. Its weights are made when a row first needs them."""

    name: str
    tolerance = 2.0**-6

    def __init__(self, sides: Sides, values: Callable[[], torch.Tensor]) -> None:
        self._sides, self._module, self._values = sides, sides.module, values

    def size(self) -> int:
        """Of one layer's weights, in bytes."""
        raise NotImplementedError

    def race(self, m: int, layers: int) -> tuple[Call, dict[str, Call]]:
        raise NotImplementedError

    def _decoded_peers(self, a: torch.Tensor, b: torch.Tensor, layers: int) -> dict[str, Call]:
        """They neither quantise nor convert anything."""
        peers = {}
        for name, wide in ("f32", torch.float32), ("bf16", torch.bfloat16):
            out, own = torch.empty(len(a), len(b), dtype=wide), a.to(wide)
            copies = (b.to(wide, copy=layer > 0).t() for layer in range(layers))
            calls = [partial(torch.mm, own, copy, out=out) for copy in copies]
            peers[f"torch, decoded to {name}"] = _in_turn(calls)
        return peers


class _Int4(_Matmul):
    with_zero_points: bool

    def __init__(self, sides: Sides, values: Callable[[], torch.Tensor], group: int) -> None:
        super().__init__(sides, values)
        self.name, self._group = f"{self.name}_g{group}", group
        self._onnx: dict[int, kernel_onnx.MatMulNBits] = {}

    @cached_property
    def _b(self) -> Int4Weights:
        return Int4Weights(self._module, self._values(), self._group, self.with_zero_points)

    def size(self) -> int:
        return sum(part.nbytes for part in self._b.ours if part is not None)

    def _onnx_peer(self, accuracy: int, a: torch.Tensor, layers: int) -> dict[str, Call]:
        if not self._sides.has_onnx:
            return {}
        if layers not in self._onnx:
            threads = self._sides.threads
            self._onnx[layers] = kernel_onnx.MatMulNBits(self._b, accuracy, layers, threads)
        return {"ONNX Runtime": self._onnx[layers].bind(a.float())}

    def _onednn_peer(self, layers: int, *arguments: int | str | torch.Tensor | None) -> list[Call]:
        """Empty if it has no tuned kernel for these types on this CPU."""
        return list(filter(None, (self._sides.onednn.matmul(*arguments) for _ in range(layers))))


class _W4a16(_Int4):
    """Beside peers that do not quantise their activations."""

    name, with_zero_points = "w4a16_matmul", True

    @cached_property
    def _for_torch(self) -> tuple[torch.Tensor, int, torch.Tensor]:
        return self._b.for_torch()

    @cached_property
    def _decoded(self) -> torch.Tensor:
        b = self._b
        steps = b.codes.view(*b.scales.shape, -1).float().sub_(b.zero_points[..., None])
        return steps.mul_(b.scales[..., None]).view(b.codes.shape)

    def race(self, m: int, layers: int) -> tuple[Call, dict[str, Call]]:
        b, (n, k) = self._b, self._b.codes.shape
        a, out = torch.randn(m, k).bfloat16(), torch.empty(m, n, dtype=torch.bfloat16)
        ours = [self._module.bind("w4a16_matmul", a, *_copy(b.ours), out) for _ in range(layers)]
        peers = self._decoded_peers(a, self._decoded, layers)
        peers.update(self._onnx_peer(kernel_onnx.IN_F32, a, layers))
        packed, group, grids = self._for_torch
        multiply = torch._weight_int4pack_mm_for_cpu
        calls: list[Call] = [
            partial(multiply, a, packed.clone(), group, grids.clone()) for _ in range(layers)
        ]
        peers["torch._weight_int4pack_mm_for_cpu"] = _in_turn(calls)
        factors = (b.scales.float().t().contiguous(), b.zero_points.t().contiguous())
        operands = ("bf16", a, None, "u4", b.packed, *factors, "bf16", torch.empty_like(out))
        if calls := self._onednn_peer(layers, m, n, k, group, *operands):
            peers["oneDNN"] = _in_turn(calls)
        return _in_turn(ours), peers


class _W4a8(_Int4):
    """Beside peers that quantise their activations, each in its own way."""

    name, with_zero_points, tolerance = "w4a8_matmul", False, 2.0**-5

    @cached_property
    def _for_ggml(self) -> torch.Tensor:
        return kernel_ggml.blocks(self._b.scales.half(), self._b.packed)

    def race(self, m: int, layers: int) -> tuple[Call, dict[str, Call]]:
        b, (n, k), bind = self._b, self._b.codes.shape, self._module.bind
        a, codes, out = torch.randn(m, k), torch.empty(m, k, dtype=torch.int8), torch.empty(m, n)
        scales, one_scale = torch.empty(m), torch.empty(1)
        ours: list[Call] = []
        for _ in range(layers):
            ours.append(bind("quantize_int8", a, codes, scales))
            ours.append(bind("w4a8_matmul", codes, scales, *_copy(b.ours), out))
        peers = self._onnx_peer(kernel_onnx.IN_INT8, a, layers)
        if self._sides.ggml and b.group == 32:
            peers["ggml"] = self._sides.ggml.matmul(kernel_ggml.Q4_0, self._for_ggml, n, layers, a)
        factors = (b.scales.float().t().contiguous(), None)
        operands = ("s8", codes, one_scale, "s4", b.packed ^ 0x88, *factors, "f32", out.clone())
        if calls := self._onednn_peer(layers, m, n, k, b.group, *operands):
            quantize = bind("quantize_int8", a, codes, one_scale)  # It has none of its own.
            peers["oneDNN"] = _in_turn([step for call in calls for step in (quantize, call)])
        return _in_turn(ours), peers


class _Fp8(_Matmul):
    name = "fp8_matmul_e4m3fn"

    def _quantized(self, values: torch.Tensor) -> tuple[Call, torch.Tensor, torch.Tensor]:
        codes, scales = torch.empty_like(values, dtype=block.E4M3), torch.empty(len(values), 1)
        quantize = self._module.bind("quantize_fp8", values, codes, scales)
        quantize()
        return quantize, codes, scales

    @cached_property
    def _b(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        _, codes, scales = self._quantized(self._values())
        return codes, scales, codes.float().mul_(scales)

    def size(self) -> int:
        return int(self._b[0].nbytes)

    def race(self, m: int, layers: int) -> tuple[Call, dict[str, Call]]:
        *b, wide = self._b
        quantize, codes, scales = self._quantized(torch.randn(m, wide.shape[1]).bfloat16())
        out = torch.empty(m, len(wide))
        ours = []
        for _ in range(layers):
            ours += [quantize, self._module.bind("fp8_matmul", codes, scales, *_copy(b), out)]
        return _in_turn(ours), self._decoded_peers(codes.float() * scales, wide, layers)


class _Blocks(_Matmul):
    def __init__(
        self, sides: Sides, values: Callable[[], torch.Tensor], a: block.Recipe, b: block.Recipe
    ) -> None:
        super().__init__(sides, values)
        self.name, self._a_recipe, self._b_recipe = f"block_matmul_{b.name}", a, b

    @cached_property
    def _b(self) -> tuple[block.Blocks, torch.Tensor]:
        blocks = block.Blocks(self._module, self._b_recipe, self._values())
        return blocks, blocks.decoded()

    @cached_property
    def _for_ggml(self) -> torch.Tensor:
        return kernel_ggml.blocks(self._b[0].scales, self._b[0].codes)

    def size(self) -> int:
        return self._b[0].size()

    def race(self, m: int, layers: int) -> tuple[Call, dict[str, Call]]:
        b, wide = self._b
        n, k = wide.shape
        a = block.Blocks(self._module, self._a_recipe, torch.randn(m, k).bfloat16())
        out = torch.empty(m, n)
        ours = []
        for _ in range(layers):
            ours += [a.quantize, self._module.bind("block_matmul", *a.ours, *_copy(b.ours), out)]
        peers = self._decoded_peers(a.decoded(), wide, layers)
        if (ggml := self._sides.ggml) and self._b_recipe == block.MXFP4:
            peers["ggml"] = ggml.matmul(kernel_ggml.MXFP4, self._for_ggml, n, layers, a.decoded())
        return _in_turn(ours), peers


def _kernels(sides: Sides, values: Callable[[], torch.Tensor]) -> Iterator[_Matmul]:
    for kind in _W4a8, _W4a16:
        for group in GROUPS:
            yield kind(sides, values, group)
    yield _Fp8(sides, values)
    yield _Blocks(sides, values, block.FP8_ROWS, block.FP8_TILES)
    for recipe in block.MXFP8, block.MXFP4, block.NVFP4:
        yield _Blocks(sides, values, recipe, recipe)


def matmuls(sides: Sides, only: str) -> Iterator[Contest]:
    """Those with `only` in "KERNEL SHAPE"."""
    for n, k in SHAPES:
        values = lru_cache(partial(torch.randn, n, k, dtype=torch.bfloat16))
        for kernel in _kernels(sides, values):
            for m in (m for m in ROWS if only in f"{kernel.name} {m}x{n}x{k}"):
                layers = max(WEIGHTS_IN_CALL // (n * k), 1) if m <= FEW_ROWS else 1
                ours, peers = kernel.race(m, layers)
                if not peers:
                    print(f"{kernel.name} {m}x{n}x{k} has no peer here")
                    continue
                work = (layers * kernel.size(), 0, layers * m * n * k, kernel.tolerance, layers)
                yield Contest(kernel.name, f"{m}x{n}x{k}", ours, peers, *work)
