"""Contests of the block-scaled kernels. PyTorch has none for a CPU, so it gets the nearest."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Iterator

import torch
from kernel_contests import Contest, K, N
from kernel_module import FP8, Call, Module

E4M3 = FP8["e4m3fn"]
E2M1_MAGNITUDES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)


@dataclass(frozen=True)
class Recipe:
    name: str
    bits: int
    rows: int
    cols: int
    scale: torch.dtype


FP8_ROWS = Recipe("e4m3fn_1x128", 8, 1, 128, torch.float32)
FP8_TILES = Recipe("e4m3fn_128x128", 8, 128, 128, torch.float32)
MXFP8 = Recipe("mxfp8_e4m3", 8, 1, 32, FP8["e8m0fnu"])
MXFP4 = Recipe("mxfp4", 4, 1, 32, FP8["e8m0fnu"])
NVFP4 = Recipe("nvfp4", 4, 1, 16, E4M3)


class Blocks:
    """Random values, quantised by our kernel."""

    def __init__(self, module: Module, recipe: Recipe, rows: int) -> None:
        self.recipe = recipe
        self.values = torch.randn(rows, K).bfloat16()
        self.codes = torch.empty(rows, K * recipe.bits // 8, dtype=torch.uint8)
        self.scales = torch.empty(rows // recipe.rows, K // recipe.cols, dtype=recipe.scale)
        name = torch.tensor(list(recipe.name.encode()), dtype=torch.uint8, device="cpu")
        self.ours = (name, self.codes, self.scales.view(torch.uint8), None)
        self.quantize = module.bind("quantize_blocks", self.values, *self.ours, result=2)
        self.quantize()

    def size(self) -> int:
        return int(self.codes.nbytes + self.scales.nbytes)

    def decoded(self) -> torch.Tensor:
        if self.recipe.bits == 8:
            elements = self.codes.view(E4M3).float()
        else:
            table = torch.tensor([sign * value for sign in (1, -1) for value in E2M1_MAGNITUDES])
            elements = table[torch.stack((self.codes & 15, self.codes >> 4), 2).flatten(1).long()]
        scales = self.scales.float().repeat_interleave(self.recipe.rows, 0)
        return elements * scales.repeat_interleave(self.recipe.cols, 1)


def _bf16_linear(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.linear(a, b).float()


def matmuls(module: Module, rows: tuple[int, ...]) -> Iterator[Contest]:
    """The peers get both operands decoded, with that not counted."""
    for a_recipe, b_recipe in (FP8_ROWS, FP8_TILES), (MXFP8, MXFP8), (MXFP4, MXFP4), (NVFP4, NVFP4):
        b = Blocks(module, b_recipe, N)
        wide = b.decoded()
        half = wide.bfloat16()
        for m in rows:
            a = Blocks(module, a_recipe, m)
            peers: dict[str, Call] = {
                "torch, decoded to f32": partial(torch.nn.functional.linear, a.decoded(), wide),
                "torch, decoded to bf16": partial(_bf16_linear, a.decoded().bfloat16(), half),
            }
            ours = module.bind("block_matmul", *a.ours, *b.ours, torch.empty(m, N))
            kernel, shape = f"block_matmul_{b_recipe.name}", f"{m}x{N}x{K}"
            yield Contest(kernel, shape, ours, peers, b.size(), 0, m * N * K, 2**-6)


def _eager_fp8(values: torch.Tensor, recipe: Recipe) -> torch.Tensor:
    blocks = values.view(-1, recipe.rows, K // recipe.cols, recipe.cols)
    scales = blocks.abs().amax((1, 3), keepdim=True).float() / torch.finfo(E4M3).max
    return (blocks / scales).to(E4M3).view(torch.uint8).view(values.shape)


def quantizers(module: Module) -> Iterator[Contest]:
    """PyTorch cannot cast to a narrower element, and quantize_mx has the contest of MXFP8."""
    for recipe in FP8_ROWS, FP8_TILES:
        blocks = Blocks(module, recipe, N)
        peers: dict[str, Call] = {"torch, eager": partial(_eager_fp8, blocks.values, recipe)}
        kernel, size = f"quantize_blocks_{recipe.name}", blocks.values.nbytes
        yield Contest(kernel, f"{N}x{K}", blocks.quantize, peers, size, blocks.size())
