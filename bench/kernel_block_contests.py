"""Block-scaled operands, and the contests of their quantiser."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Iterator

import torch
from kernel_contests import Contest, K, N, compiled
from kernel_module import FP8, Module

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
    """Values, quantised by our kernel."""

    def __init__(self, module: Module, recipe: Recipe, values: torch.Tensor) -> None:
        rows, cols = values.shape
        self.recipe, self.values = recipe, values
        self.codes = torch.empty(rows, cols * recipe.bits // 8, dtype=torch.uint8)
        self.scales = torch.empty(rows // recipe.rows, cols // recipe.cols, dtype=recipe.scale)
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
            pairs = torch.stack((table.repeat(16), table.repeat_interleave(16)), 1)
            elements = torch.nn.functional.embedding(self.codes.int(), pairs)
        rows, across = self.scales.shape
        blocks = elements.view(rows, self.recipe.rows, across, self.recipe.cols)
        return blocks.mul_(self.scales.float()[:, None, :, None]).view(self.values.shape)


def _eager_fp8(values: torch.Tensor, recipe: Recipe) -> torch.Tensor:
    blocks = values.view(-1, recipe.rows, K // recipe.cols, recipe.cols)
    scales = blocks.abs().amax((1, 3), keepdim=True).float() / torch.finfo(E4M3).max
    return (blocks / scales).to(E4M3).view(torch.uint8).view(values.shape)


def quantizers(module: Module) -> Iterator[Contest]:
    """PyTorch cannot cast to a narrower element, and quantize_mx has the contest of MXFP8."""
    for recipe in FP8_ROWS, FP8_TILES:
        blocks = Blocks(module, recipe, torch.randn(N, K).bfloat16())
        peers = compiled(partial(_eager_fp8, blocks.values, recipe), blocks.codes)
        kernel, size = f"quantize_blocks_{recipe.name}", blocks.values.nbytes
        yield Contest(kernel, f"{N}x{K}", blocks.quantize, peers, size, blocks.size())
