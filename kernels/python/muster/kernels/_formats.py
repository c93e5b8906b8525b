"""The formats that torch has no type for, whose codes come in bytes or as their values."""

from __future__ import annotations

from typing import Any

from ._types import dtype_of

_EXPONENT_AND_MANTISSA_BITS = {"e2m3": (2, 3), "e3m2": (3, 2), "e2m1": (2, 1)}
_FORMATS = (*_EXPONENT_AND_MANTISSA_BITS, "e2m1x2")


def as_codes(name: str, bits: Any, own_type: str, stated: str) -> Any:
    """Gives bytes of the `stated` format, from the bits of a matrix of `own_type`."""
    __tracebackhide__ = True
    if stated not in _FORMATS:
        raise ValueError(f'{name}: the format "{stated}" is not one of {", ".join(_FORMATS)}')
    if own_type in ("uint8", "int8"):
        return bits
    if stated == "e2m1x2":
        raise TypeError(f"{name}: it is {own_type}, and must be uint8 or int8 to hold {stated}")
    if own_type not in ("f32", "bf16", "f16"):
        raise TypeError(
            f"{name}: it is {own_type}, and must be uint8 or int8 to hold codes of {stated}, "
            "or f32, bf16 or f16 to hold their values"
        )
    return _encode(name, bits.view(dtype_of(own_type)).float().contiguous(), stated)


def _encode(name: str, values: Any, stated: str) -> Any:
    __tracebackhide__ = True
    import torch

    levels = values.new_tensor(_magnitudes(*_EXPONENT_AND_MANTISSA_BITS[stated]))
    codes = torch.bucketize(values.abs(), levels[:-1])
    if len(strays := (levels[codes] != values.abs()).nonzero()):
        row, col = strays[0].tolist()
        raise ValueError(
            f"{name}[{row}, {col}]: {values[row, col].item()} is not a value of {stated}; "
            "give the values without their scales"
        )
    return (codes + len(levels) * values.signbit()).byte()


def _magnitudes(exponent_bits: int, mantissa_bits: int) -> list[float]:
    """In the order of their codes. These formats have no NaN and no infinity."""
    bias, steps = 2 ** (exponent_bits - 1) - 1, 2**mantissa_bits
    return [
        ((exponent > 0) + mantissa / steps) * 2.0 ** (max(exponent, 1) - bias)
        for exponent in range(2**exponent_bits)
        for mantissa in range(steps)
    ]
