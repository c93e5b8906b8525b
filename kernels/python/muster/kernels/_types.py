"""The names of types, here and in torch."""

from __future__ import annotations

import ctypes
from typing import Any

_TORCH_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "bf16": "bfloat16",
    "f16": "float16",
    "e4m3fn": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e4m3fnuz": "float8_e4m3fnuz",
    "e5m2fnuz": "float8_e5m2fnuz",
    "e8m0fnu": "float8_e8m0fnu",
    "e2m1x2": "float4_e2m1fn_x2",
    "int64": "int64",
    "int32": "int32",
    "int8": "int8",
    "uint8": "uint8",
}
_OWN_NAMES = {f"torch.{theirs}": ours for ours, theirs in _TORCH_NAMES.items()}


def name_of(dtype: object) -> str:
    """Takes a torch.dtype, or a name that is already ours."""
    return _OWN_NAMES.get(str(dtype), str(dtype))


def dtype_of(name: str) -> Any:
    """A type that torch lacks is held in bytes."""
    import torch

    return getattr(torch, _TORCH_NAMES.get(name, "uint8"), torch.uint8)


def as_integers(tensor: Any) -> Any:
    """The same bits in a type that torch can copy on every device."""
    import torch

    sizes = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    return tensor.view(sizes.get(tensor.element_size(), tensor.dtype))


def host_bytes(address: int, count: int) -> Any:
    """A tensor of bytes in memory that someone else owns."""
    import torch

    if count == 0:
        return torch.empty(0, dtype=torch.uint8, device="cpu")
    return torch.frombuffer((ctypes.c_char * count).from_address(address), dtype=torch.uint8)
