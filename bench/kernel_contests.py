"""Pairs each of our kernels with its peers, on the same inputs and types, on the default device.

The matmuls here are a GPU's. kernel_model_contests.py has a CPU's.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import partial
from typing import Callable, Iterator

import torch
from kernel_module import FP8, WIDE, Call, Module
from kernel_onednn import OneDnn

N = K = 4096
GROUP = 128
_TINYGEMM = "torch._weight_int4pack_mm"


@dataclass(frozen=True)
class Contest:
    kernel: str
    shape: str
    ours: Call
    peers: dict[str, Call]
    # What any kernel must read, write and multiply.
    bytes_in: int
    bytes_out: int
    products: int = 0
    # The greatest difference allowed, as a share of the greatest result. 0 demands equal values.
    tolerance: float = 0
    # Each side does the work so many times in a call, on operands of its own each time.
    layers: int = 1

    def check_agreement(self) -> None:
        ours = self.ours().clone()
        for name, peer in self.peers.items():
            theirs = peer()
            if self.tolerance == 0:
                agree = ours.dtype == theirs.dtype and torch.equal(ours.float(), theirs.float())
            else:
                difference = (ours.float() - theirs.float()).abs().max()
                agree = bool(difference <= self.tolerance * theirs.float().abs().max())
            if not agree:
                sys.exit(f"{self.kernel} {self.shape}: the result is not that of {name}")


def _matmul(
    kernel: str, m: int, bits: int, ours: Call, peers: dict[str, Call], tolerance: float
) -> Contest:
    return Contest(kernel, f"{m}x{N}x{K}", ours, peers, N * K * bits // 8, 0, m * N * K, tolerance)


def fp8_matmuls(
    module: Module, rows: tuple[int, ...], name: str, out_type: str
) -> Iterator[Contest]:
    def quantize(values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        scale = values.abs().max() / torch.finfo(FP8[name]).max
        return (values / scale).to(FP8[name]), scale

    b, b_scale = quantize(torch.randn(N, K))
    for m in rows:
        a, a_scale = quantize(torch.randn(m, K))
        out = torch.empty(m, N, dtype=WIDE[out_type])
        theirs = partial(torch._scaled_mm, a, b.t(), a_scale, b_scale, out_dtype=out.dtype)
        yield _matmul(
            f"fp8_matmul_{name}",
            m,
            8,
            module.bind("fp8_matmul", a, a_scale, b, b_scale, out),
            {"torch._scaled_mm": theirs},
            1e-5 if out_type == "f32" else 2**-6,
        )


class Int4Weights:
    def __init__(
        self, module: Module, values: torch.Tensor, group: int, with_zero_points: bool
    ) -> None:
        n, k = values.shape
        self.values, self.group = values, group
        self.codes = torch.empty(n, k, dtype=torch.uint8)
        self.packed = torch.empty(n, k // 2, dtype=torch.uint8)
        self.scales = torch.empty(n, k // group, dtype=torch.bfloat16)
        self.zero_points = torch.full((n, k // group), 8, dtype=torch.uint8)
        grids = (self.scales, self.zero_points if with_zero_points else None)
        self.ours = (self.packed, *grids)
        self.quantize = module.bind("quantize_int4", self.values, self.codes, *grids, result=1)
        self.pack = module.bind("pack_int4", self.codes, self.packed)
        self.quantize()
        self.pack()

    def for_torch(self) -> tuple[torch.Tensor, int, torch.Tensor]:
        """PyTorch's weights are (code - 8) * scale + offset, in a layout of its own."""
        offsets = ((8 - self.zero_points.float()) * self.scales.float()).bfloat16()
        grids = torch.stack((self.scales.t(), offsets.t()), dim=2).contiguous()
        if self.codes.is_cuda:
            pairs = self.codes[:, 0::2] << 4 | self.codes[:, 1::2]
            return torch._convert_weight_to_int4pack(pairs, 8), self.group, grids
        return torch._convert_weight_to_int4pack_for_cpu(self.codes.int(), 1), self.group, grids


def w4a16_matmuls(module: Module, rows: tuple[int, ...]) -> Iterator[Contest]:
    b = Int4Weights(module, torch.randn(N, K).bfloat16(), GROUP, with_zero_points=True)
    for m in rows:
        a = torch.randn(m, K).bfloat16()
        theirs = partial(torch._weight_int4pack_mm, a, *b.for_torch())
        ours = module.bind("w4a16_matmul", a, *b.ours, torch.empty(m, N, dtype=torch.bfloat16))
        yield _matmul(f"w4a16_matmul_g{GROUP}", m, 4, ours, {_TINYGEMM: theirs}, 2**-6)


def w4a8_matmuls(module: Module, rows: tuple[int, ...]) -> Iterator[Contest]:
    """PyTorch has none, so it gets the same values in bf16, with the conversion not counted."""
    b = Int4Weights(module, torch.randn(N, K).bfloat16(), GROUP, with_zero_points=False)
    scale = torch.tensor(2.0**-5)
    for m in rows:
        a = (torch.randn(m, K) / scale).clamp(-127, 127).to(torch.int8)
        theirs = partial(torch._weight_int4pack_mm, (a * scale).bfloat16(), *b.for_torch())
        out = torch.empty(m, N, dtype=torch.bfloat16)
        ours = module.bind("w4a8_matmul", a, scale, *b.ours, out)
        yield _matmul(f"w4a8_matmul_g{GROUP}", m, 4, ours, {_TINYGEMM: theirs}, 2**-6)


def casts(module: Module, onednn: OneDnn, rows: int) -> Iterator[Contest]:
    """All sides write into memory that is already mapped."""
    normal = torch.randn(rows, K)
    for name, fp8 in FP8.items():
        for wide_name, wide in WIDE.items():
            # Libraries disagree on what e8m0fnu makes of zero and negatives.
            values = (normal.abs() + 1e-3 if name == "e8m0fnu" else normal).to(wide)
            codes = values.to(fp8)
            for function, source, source_name, like, like_name in (
                ("cast_to_fp8", values, wide_name, codes, name),
                ("cast_from_fp8", codes, name, values, wide_name),
            ):
                peers: dict[str, Call] = {
                    "torch.Tensor.copy_": partial(torch.empty_like(like).copy_, source)
                }
                # From f32, oneDNN does not always give the nearest code.
                if name in ("e4m3fn", "e5m2") and source_name != "f32":
                    operands = (source_name, source, like_name, torch.empty_like(like))
                    peers.update(onednn.cast(rows * K, *operands))
                ours = module.bind(function, source, torch.empty_like(like))
                kernel = f"cast_{source_name}_to_{like_name}"
                yield Contest(kernel, f"{rows}x{K}", ours, peers, source.nbytes, like.nbytes)


def compiled(function: Callable[[], torch.Tensor], like: torch.Tensor) -> dict[str, Call]:
    """It writes into memory that is already mapped, as our kernels do."""
    torch.compiler.reset()  # Or, after a few of these, it would fall back to eager operations.
    out = torch.empty_like(like)
    return {"torch.compile": torch.compile(lambda: out.copy_(function()), fullgraph=True)}


def quantizers(module: Module) -> Iterator[Contest]:
    """From bf16. PyTorch has no kernels of its own for these, so torch.compile makes them."""
    weights = Int4Weights(module, torch.randn(N, K).bfloat16(), GROUP, with_zero_points=False)
    values, fp8 = weights.values, FP8["e4m3fn"]
    codes, given = torch.empty(N, K, dtype=fp8), torch.tensor(0.02)
    # On a GPU, PyTorch divides by a Python number through its reciprocal.
    largest, seven = torch.tensor(448.0), torch.tensor(7.0)

    def scaled(size: int, power_of_two: bool = False) -> torch.Tensor:
        scopes = values.view(-1, size)
        most = scopes.abs().amax(1, keepdim=True).float()
        power = (most.view(torch.int32) & 0x7F800000).view(torch.float32) / 256
        scale = power if power_of_two else most / largest
        return (scopes / scale).clamp_(-448, 448).to(fp8).view(N, K)

    def transposed() -> torch.Tensor:
        return (values.float() / given).clamp_(-448, 448).to(fp8).t()

    def int4() -> torch.Tensor:
        groups = values.view(-1, GROUP)
        step = groups.abs().amax(1, keepdim=True).float() / seven
        scale = (step.view(torch.int32) + 0xFFFF & -0x10000).view(torch.float32)
        return (groups / scale).round_().add_(8).to(torch.uint8).view(N, K)

    def contest(name: str, ours: Call, eager: Call, bytes_in: float, bytes_out: float) -> Contest:
        sizes = (int(N * K * bytes_in), int(N * K * bytes_out))
        return Contest(f"cast_{name}", f"{N}x{K}", ours, compiled(eager, ours()), *sizes)

    for name, rows in (("tensor", 1), ("row", N)):
        ours = module.bind("quantize_fp8", values, codes, torch.empty(rows), result=1)
        yield contest(f"scaled_by_{name}", ours, partial(scaled, N * K // rows), 2, 1)
    blocks = torch.empty(N, K // 32, dtype=torch.uint8)
    ours = module.bind("quantize_mx", values, codes, blocks, result=1)
    yield contest("scaled_mx", ours, partial(scaled, 32, power_of_two=True), 2, 1)
    ours = module.bind("cast_transpose", values, given, codes, torch.empty(K, N, dtype=fp8))
    yield contest("transpose", ours, transposed, 2, 2)
    yield contest(f"to_int4_g{GROUP}", weights.quantize, int4, 2, 1)
    plain, packed = weights.codes, weights.packed
    yield contest("int4_pack", weights.pack, lambda: plain[:, 0::2] | plain[:, 1::2] << 4, 1, 0.5)
    ours = module.bind("unpack_int4", packed, torch.empty_like(plain))
    yield contest(
        "int4_unpack", ours, lambda: torch.stack((packed & 15, packed >> 4), 2).view(N, K), 0.5, 1
    )
