"""Checks on tensors that a kernel has read and written."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _library
from ._formats import as_codes
from ._types import as_integers, host_bytes, name_of

if TYPE_CHECKING:
    from torch import Tensor

# These may be numbers, and must say by their shapes which elements they are for.
_OF_BLOCKS = ("scale", "tensor_scale", "zero_point", "offset")


def assert_scaled_matmul(
    out: Tensor,
    a: Tensor,
    b: Tensor,
    scale_a: Tensor | float,
    scale_b: Tensor | float,
    bias: Tensor | None = None,
    accumulate: str = "f32",
    *,
    block_a: tuple[int, int] | None = None,
    block_b: tuple[int, int] | None = None,
    tensor_scale_a: Tensor | float | None = None,
    tensor_scale_b: Tensor | float | None = None,
    format_a: str | None = None,
    format_b: str | None = None,
) -> dict[str, float]:
    """Asserts that `out` is (a * scale_a) @ (b * scale_b).T + bias, and gives the metrics.

    `a` is M x K and `b` is N x K. A scale's shape gives its blocks: one element, (rows, 1), or
    (rows / r, K / c). `block_a` states (r, c), where the last blocks are cut short. Each element
    may be off by what the accumulation named by `accumulate` allows, and by one rounding to its
    type. `tensor_scale_a` is a second scale, as NVFP4 has. `format_a` names the format of codes
    that are held in bytes: "e2m3", "e3m2", "e2m1", or "e2m1x2" for two in each. With one of the
    first three, a tensor of floats holds the codes' values.
    """
    __tracebackhide__ = True
    return _check(
        "scaled_matmul",
        {"out": out, "a": a, "b": b, "scale_a": scale_a, "scale_b": scale_b},
        {"bias": bias, "tensor_scale_a": tensor_scale_a, "tensor_scale_b": tensor_scale_b},
        {"accumulate": accumulate, "block_a": block_a, "block_b": block_b},
        {"a": format_a, "b": format_b},
    )


def assert_int4_matmul(
    out: Tensor,
    a: Tensor,
    codes: Tensor,
    scale: Tensor | float,
    zero_point: Tensor | float = 8,
    offset: Tensor | None = None,
    bias: Tensor | None = None,
    accumulate: str = "f32",
    *,
    scale_a: Tensor | float | None = None,
    block: tuple[int, int] | None = None,
) -> dict[str, float]:
    """Asserts that `out` is a @ ((codes - zero_point) * scale + offset).T + bias.

    `codes` is N x K, with one integer in each element. `zero_point` and `offset` have one element,
    or the shape of `scale`. `scale_a` multiplies `a`. The rest is as for assert_scaled_matmul.
    """
    __tracebackhide__ = True
    return _check(
        "int4_matmul",
        {"out": out, "a": a, "codes": codes, "scale": scale, "zero_point": zero_point},
        {"offset": offset, "bias": bias, "scale_a": scale_a},
        {"accumulate": accumulate, "block": block},
    )


def assert_quantized(
    x: Tensor,
    codes: Tensor,
    scale: Tensor | float,
    *,
    zero_point: Tensor | None = None,
    block: tuple[int, int] | None = None,
    tensor_scale: Tensor | float | None = None,
    format: str | None = None,
    arithmetic: object = None,
    least_magnitude: float | None = None,
) -> dict[str, float]:
    """Asserts that codes * scale is a right quantisation of `x`, whatever recipe chose the scale.

    Each scale must be finite and positive, and suit its block. Each code must be the nearest to
    x / scale, or either neighbour within rounding of a tie. That rounding is of the type
    `arithmetic`, which by default is that of `x`. A smaller block may be scaled as if it reached
    `least_magnitude`, by default 2^-9. The rest is as for assert_scaled_matmul.
    """
    __tracebackhide__ = True
    return _check(
        "quantized",
        {"x": x, "codes": codes, "scale": scale},
        {"zero_point": zero_point, "tensor_scale": tensor_scale},
        _quantizer_options(block, arithmetic, least_magnitude, symmetric=zero_point is None),
        {"codes": format},
    )


def assert_int4_quantized(
    x: Tensor,
    codes: Tensor,
    scale: Tensor | float,
    zero_point: Tensor | float = 8,
    offset: Tensor | None = None,
    *,
    block: tuple[int, int] | None = None,
    arithmetic: object = None,
    least_magnitude: float | None = None,
) -> dict[str, float]:
    """As assert_quantized, for the weights of assert_int4_matmul.

    Without an offset, the grid is symmetric if `zero_point` is a number, or is the middle code
    throughout.
    """
    __tracebackhide__ = True
    symmetric = isinstance(zero_point, (int, float)) and offset is None
    return _check(
        "int4_quantized",
        {"x": x, "codes": codes, "scale": scale, "zero_point": zero_point},
        {"offset": offset},
        _quantizer_options(block, arithmetic, least_magnitude, symmetric),
    )


def assert_cast(
    x: Tensor, out: Tensor, saturate: bool | None = None, *, format: str | None = None
) -> dict[str, float]:
    """Asserts that `out` has the bits of `x` rounded to its type, to nearest with ties to even.

    `saturate` says whether overflow in fp8 gives the largest value, rather than NaN or infinity.
    Without it either will do, if it is the same throughout. `format` is that of `out`.
    """
    __tracebackhide__ = True
    if saturate not in (None, False, True):
        raise TypeError(f"saturate: it is {saturate!r}, and must be True, False or None")
    tensors = {"x": x, "out": out}
    shapes = [tuple(getattr(tensor, "shape", ())) for tensor in (x, out)]
    if min(map(len, shapes)) > 2 and shapes[0][:-1] != shapes[1][:-1]:
        raise ValueError(f"out: its shape is {shapes[1]}, where that of x is {shapes[0]}")
    for name, tensor in tensors.items():
        if getattr(tensor, "ndim", 0) > 2:
            tensors[name] = tensor.flatten(0, -2)
    return _check("cast", tensors, {}, {"saturate": saturate}, {"out": format})


def _quantizer_options(
    block: object, arithmetic: object, least_magnitude: float | None, symmetric: bool
) -> dict[str, object]:
    return {
        "block": block,
        "arithmetic": None if arithmetic is None else name_of(arithmetic),
        "least_magnitude": least_magnitude,
        "symmetric": symmetric,
    }


def _check(
    check: str,
    required: Mapping[str, object],
    optional: Mapping[str, object],
    options: Mapping[str, object],
    formats: Mapping[str, str | None] | None = None,
) -> dict[str, float]:
    __tracebackhide__ = True
    given = {**required, **{name: value for name, value in optional.items() if value is not None}}
    matrices, views = [], []
    for name, value in given.items():
        matrix, own_type = _on_host(name, value)
        if (stated := (formats or {}).get(name)) is not None:
            matrix = as_codes(name, matrix, own_type, stated)
        matrices.append(matrix)  # A view does not keep it alive.
        place = (matrix.data_ptr(), *matrix.shape, *matrix.stride())
        views.append(_library.Tensor(name.encode(), (stated or own_type).encode(), *place))
    return _library.conclude(_library.call("check", check, options, views, _multiply))


def _on_host(name: str, value: Any) -> tuple[Any, str]:
    """Gives a matrix in the host's memory, and the name of its type."""
    __tracebackhide__ = True
    import torch

    of_blocks = name.startswith(_OF_BLOCKS)
    if of_blocks and isinstance(value, (int, float)):
        value = torch.tensor(value, dtype=torch.float64, device="cpu")
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"{name}: it is {type(value).__name__}, and must be a torch.Tensor")
    if value.layout != torch.strided or value.is_meta or (value.numel() and not value.data_ptr()):
        raise TypeError(f"{name}: it has no plain elements; give the dense tensor that holds them")
    if value.numel() != 1 and (value.ndim > 2 or (of_blocks and value.ndim < 2)):
        hint = "; a scale for each row has the shape (rows, 1)" if value.ndim < 2 else ""
        raise ValueError(f"{name}: its shape is {tuple(value.shape)}, and must be 2-D{hint}")
    matrix = as_integers(value.detach().resolve_neg()).cpu()
    if matrix.ndim != 2:
        matrix = matrix.reshape(1, matrix.numel())
    # The library takes any strides, but reads rows much faster.
    return matrix.contiguous() if matrix.stride(1) > 1 else matrix, name_of(value.dtype)


def _multiply(_: str, tensors: list[_library.Tensor], __: object) -> None:
    import torch

    a, b, out = (
        host_bytes(each.data, 8 * each.rows * each.cols).view(torch.float64).view(each.rows, -1)
        if each.cols
        else torch.empty(each.rows, 0, dtype=torch.float64, device="cpu")
        for each in tensors
    )
    torch.mm(a, b.T, out=out)
