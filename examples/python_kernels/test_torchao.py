"""Validates torchao's quantisers on a CPU, if torchao is installed.

Some of these fail: docs/kernels-python.md says what they find.
"""

from typing import Any

import pytest
import torch
from muster.kernels import cases
from torch import Tensor

quantization = pytest.importorskip("torchao.quantization")
utils = pytest.importorskip("torchao.quantization.utils")
training = pytest.importorskip("torchao.float8.float8_scaling_utils")
mx = pytest.importorskip("torchao.prototype.mx_formats.mx_tensor")
nvfp4 = pytest.importorskip("torchao.prototype.mx_formats.nvfp4_tensor")

LIMITS: dict[str, Any] = {"inputs": ["bf16", "f32"], "strides": "contiguous", "empty": False}
OCP = ["e4m3fn", "e5m2"]
MX_ELEMENTS = {"e2m3": "fp6_e2m3", "e3m2": "fp6_e3m2"}
MX_RECIPES = ["mxfp8_e4m3", "mxfp8_e5m2", "mxfp6_e2m3", "mxfp6_e3m2", "mxfp4"]
MX_RECIPES += ["mxfp8_e4m3_rceil", "mxfp8_e5m2_rceil", "mxfp4_rceil"]


def granularity(by_row: bool) -> object:
    return quantization.PerRow() if by_row else quantization.PerTensor()


@cases("quantize_fp8", formats=OCP, **LIMITS)
def test_float8(x: Tensor, dtype: torch.dtype, by_row: bool) -> tuple[Tensor, Tensor]:
    tensor = quantization.Float8Tensor.from_hp(x, dtype, granularity(by_row))
    return tensor.qdata, tensor.scale


@cases("quantize_fp8", formats=OCP, **LIMITS)
def test_float8_training(x: Tensor, dtype: torch.dtype, by_row: bool) -> tuple[Tensor, Tensor]:
    kinds = training.ScalingGranularity
    tensor = training.hp_tensor_to_float8_dynamic(
        x,
        dtype,
        training.LinearMMConfig(),
        scaling_granularity=kinds.AXISWISE if by_row else kinds.TENSORWISE,
        axiswise_dim=-1 if by_row else None,
    )
    return tensor._data, 1 / tensor._scale


@cases("quantize_blocks", recipes=MX_RECIPES, multiples={"k": 32}, **LIMITS)
def test_mx(x: Tensor, dtype: torch.dtype, format: str, rounding: str) -> tuple[Tensor, Tensor]:
    mode = mx.ScaleCalculationMode(rounding)
    scale, codes = mx.to_mx(x, MX_ELEMENTS.get(format, dtype), 32, mode)
    return codes, scale


@cases("quantize_blocks", recipes=["nvfp4"], multiples={"k": 16}, **LIMITS)
def test_nvfp4(x: Tensor, tensor_scale: Tensor) -> tuple[Tensor, Tensor]:
    scale, codes = nvfp4.nvfp4_quantize(x, 16, tensor_scale)
    return codes, scale


@cases("quantize_int8", **LIMITS)
def test_int8(x: Tensor, by_row: bool) -> tuple[Tensor, Tensor]:
    tensor = quantization.Int8Tensor.from_hp(x, granularity(by_row))
    return tensor.qdata, tensor.scale


@cases("quantize_int4", **LIMITS)
def test_int4(x: Tensor, group_size: int) -> tuple[Tensor, Tensor]:
    codes, scale, _ = utils.group_quantize_tensor_symmetric(x, 4, group_size, torch.bfloat16)
    return codes + 8, scale
