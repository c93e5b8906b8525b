"""One file of the suite that bench/shared_gpu times. Each test compiles a kernel of its own."""

import os
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl

SIZE = 256
TILE = 64
# A test's number is a constant of its kernel, so no cache holds that yet.
_COUNT = int(os.environ["TESTS_IN_FILE"])
_FIRST = int(Path(__file__).stem.rpartition("_")[2]) * _COUNT


@triton.jit  # type: ignore
def scaled_matmul(a, b, out, SCALE: tl.constexpr, SIZE: tl.constexpr, TILE: tl.constexpr):  # type: ignore
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), dtype=tl.float32)
    for start in range(0, SIZE, TILE):
        inner = start + tl.arange(0, TILE)
        left = tl.load(a + rows[:, None] * SIZE + inner[None, :])
        right = tl.load(b + inner[:, None] * SIZE + columns[None, :])
        total += tl.dot(left, right)
    tl.store(out + rows[:, None] * SIZE + columns[None, :], total * SCALE)


@pytest.mark.parametrize("scale", range(_FIRST + 2, _FIRST + 2 + _COUNT))
def test_scaled_matmul(scale: int) -> None:
    # Sums of small whole numbers are exact in any order.
    a, b = (torch.randint(-2, 3, (SIZE, SIZE)).float() for _ in range(2))
    out = torch.empty(SIZE, SIZE, device="cuda")
    grid = (SIZE // TILE, SIZE // TILE)
    scaled_matmul[grid](a.half().cuda(), b.half().cuda(), out, SCALE=scale, SIZE=SIZE, TILE=TILE)
    assert torch.equal(out.cpu(), a @ b * scale)
