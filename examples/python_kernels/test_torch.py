"""Validates PyTorch's own CPU kernels. Run it with pytest, or with `muster run -- pytest`."""

import torch
from muster.kernels import assert_scaled_matmul, cases
from torch import Tensor


def test_scaled_mm_on_tensors_of_your_own() -> None:
    a, b = (torch.randn(rows, 512).to(torch.float8_e4m3fn) for rows in (48, 80))
    scale_a, scale_b = torch.rand(48, 1), torch.rand(80, 1)
    out = torch._scaled_mm(a, b.T, scale_a, scale_b.T, out_dtype=torch.bfloat16)
    assert_scaled_matmul(out, a, b, scale_a, scale_b)


@cases("fp8_matmul", formats=["e4m3fn", "e5m2"], scales="alike", bias="as_out")
def test_scaled_mm(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, bias: Tensor, out_dtype: torch.dtype
) -> Tensor:
    return torch._scaled_mm(a, b.T, scale_a, scale_b.T, bias, out_dtype=out_dtype)


def int4pack_mm(a: Tensor, codes: Tensor, scale: Tensor, offset: Tensor, group: int) -> Tensor:
    weights = torch.ops.aten._convert_weight_to_int4pack_for_cpu(codes.int().contiguous(), 1)
    grids = torch.stack([scale.T, offset.T], dim=-1).contiguous()
    return torch.ops.aten._weight_int4pack_mm_for_cpu(a, weights, group, grids)


@cases(
    "w4a16_matmul", multiples={"n": 16}, outputs=[torch.bfloat16], strides="contiguous", empty=False
)
def test_int4pack_mm_symmetric(a: Tensor, codes: Tensor, scale: Tensor, group_size: int) -> Tensor:
    return int4pack_mm(a, codes, scale, torch.zeros_like(scale), group_size)


# It wants one type for the activations, the scales, the offsets and the output.
@cases(
    "affine_int4_matmul",
    multiples={"n": 16},
    strides="contiguous",
    empty=False,
    only=["f32-*_f32/f32/*", "bf16-*_bf16/bf16/*", "f16-*_f16/f16/*"],
)
def test_int4pack_mm(
    a: Tensor, codes: Tensor, scale: Tensor, offset: Tensor, group_size: int
) -> Tensor:
    return int4pack_mm(a, codes, scale, offset, group_size)


# Whether PyTorch saturates e4m3fn depends on its version. Its e8m0fnu follows other rules than
# muster's, which docs/kernels.md lists.
SATURATES = bool(torch.tensor(1e9).to(torch.float8_e4m3fn).float().isfinite())


@cases("cast_to_fp8", formats=["e4m3fn"], saturate=SATURATES)
def test_cast_to_e4m3fn(x: Tensor) -> Tensor:
    return x.to(torch.float8_e4m3fn)


@cases("cast_to_fp8", formats=["e5m2", "e4m3fnuz", "e5m2fnuz"], saturate=False)
def test_cast_to_fp8(x: Tensor, out: Tensor) -> None:
    out.copy_(x)


@cases("cast_from_fp8")
def test_cast_from_fp8(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype)
