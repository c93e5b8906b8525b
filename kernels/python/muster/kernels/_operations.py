"""What a kernel is given and must give, for each operation that has cases.

The names are those of kernels/binding/caller_backend.cc.
"""

from __future__ import annotations

from typing import NamedTuple


class Operation(NamedTuple):
    """Each member is a list of parameters' names."""

    inputs: str  # A kernel must name each; "codes|packed" means either.
    outputs: str  # In the order in which it returns them.
    optional: str = ""  # It may name these too, and "dtype" or "out_dtype" for its first output's.


_BLOCKS = "block_a block_b format_a format_b tensor_scale_a tensor_scale_b"

OPERATIONS = {
    "cast_to_fp8": Operation("x", "out", "saturate"),
    "cast_from_fp8": Operation("x", "out"),
    "cast_transpose": Operation("x scale", "out transposed"),
    "quantize_fp8": Operation("x", "codes scale", "by_row"),
    "quantize_blocks": Operation("x", "codes scale", "block format rounding tensor_scale"),
    "quantize_int8": Operation("x", "codes scale zero_point", "by_row symmetric"),
    "quantize_int4": Operation("x", "codes scale zero_point", "group_size symmetric"),
    "quantize_affine_int4": Operation(
        "x", "packed scale offset", "group_size scale_dtype offset_dtype"
    ),
    "quantize_codebook": Operation("x codebook", "codes scale", "block_size"),
    "fp8_matmul": Operation("a b scale_a scale_b", "out", "bias"),
    "sparse_matmul": Operation("a values positions scale_a scale_b", "out", "bias"),
    "block_matmul": Operation("a b scale_a scale_b", "out", _BLOCKS),
    "grouped_matmul": Operation("a b scale_a scale_b ends", "out", _BLOCKS),
    "int8_matmul": Operation("a b scale_a scale_b", "out", "bias zero_point"),
    "w4a16_matmul": Operation("a codes|packed scale", "out", "zero_point group_size"),
    "w4a8_matmul": Operation("a scale_a codes|packed scale", "out", "zero_point group_size"),
    "affine_int4_matmul": Operation("a codes|packed scale", "out", "offset group_size"),
}
