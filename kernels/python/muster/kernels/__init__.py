"""Checks low-precision kernels against exact references. See docs/kernels-python.md.

Tensors are torch's, on any device and with any strides. Each assertion raises AssertionError for a
wrong result, and TypeError or ValueError for wrong arguments.
"""

from ._assertions import (
    assert_cast,
    assert_int4_matmul,
    assert_int4_quantized,
    assert_quantized,
    assert_scaled_matmul,
)
from ._cases import cases

__all__ = [
    "assert_cast",
    "assert_int4_matmul",
    "assert_int4_quantized",
    "assert_quantized",
    "assert_scaled_matmul",
    "cases",
]
