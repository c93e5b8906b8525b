"""The assertions of muster.kernels, with PyTorch. test_python.py runs this."""

import re

import ml_dtypes
import pytest
import torch
from muster.kernels import (
    assert_cast,
    assert_int4_matmul,
    assert_int4_quantized,
    assert_quantized,
    assert_scaled_matmul,
)

E4M3 = torch.float8_e4m3fn
E8M0 = torch.float8_e8m0fnu
FP8 = [E4M3, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz]
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


def spread(scale, block, shape):
    wide = scale.float().repeat_interleave(block[0], 0).repeat_interleave(block[1], 1)
    return wide[: shape[0], : shape[1]]


def operand(rows, k, block, dtype=E4M3, scale_dtype=torch.float32):
    """Gives codes, their scales, and the values that they stand for."""
    codes = torch.randn(rows, k).to(dtype)
    scale = (torch.rand(-(-rows // block[0]), -(-k // block[1])) + 0.1).to(scale_dtype)
    return codes, scale, codes.float() * spread(scale, block, codes.shape)


def by_rows(m=24, n=40, k=512):
    (a, scale_a, x), (b, scale_b, y) = operand(m, k, (1, k)), operand(n, k, (1, k))
    return x @ y.T, a, b, scale_a, scale_b


def quantize(x, block, dtype=E4M3, recipe=lambda scale: scale):
    most = torch.nn.functional.max_pool2d(x.float().abs()[None], block, ceil_mode=True)[0]
    largest = torch.finfo(dtype).max
    scale = recipe(most.clamp(min=1e-12) / largest)
    return (x.float() / spread(scale, block, x.shape)).clamp(-largest, largest).to(dtype), scale


def test_a_kernel_that_passes_25_db_fails_from_three_lines():
    def kernel(a, b, scale):  # It loses the last product of each sum.
        return (a[:, :-1].float() @ b[:, :-1].float().T * scale * scale).bfloat16()

    x, w, scale = torch.randn(64, 4096), torch.randn(96, 4096), torch.tensor(2**-6)
    with pytest.raises(AssertionError) as failure:
        a, b = (x / scale).to(E4M3), (w / scale).to(E4M3)
        out = kernel(a, b, scale)
        assert_scaled_matmul(out, a, b, scale, scale)

    assert 20 * torch.log10((x @ w.T).norm() / (x @ w.T - out).norm()) > 25
    said = re.search(
        r"out\[(\d+), (\d+)\] = .* off by (\S+), which is (\S+) times", str(failure.value)
    )
    lost = a[int(said[1]), -1].float() * b[int(said[2]), -1].float() * scale**2
    assert float(said[3]) == pytest.approx(abs(float(lost)), abs=0.6) and float(said[4]) > 5


@pytest.mark.parametrize("dtype", FP8)
@pytest.mark.parametrize(
    ("k", "block_a", "block_b", "scale_dtype"),
    [
        (96, (20, 96), (200, 96), torch.float32),
        (96, (1, 96), (1, 96), torch.bfloat16),
        (192, (1, 96), (50, 48), torch.float32),
        (333, (1, 128), (128, 128), torch.float32),
        (200, (1, 128), (128, 128), torch.float32),  # Two blocks of 100 would fit as well.
        (72, (1, 32), (1, 32), E8M0),
    ],
)
def test_scales_give_their_blocks_and_one_wrong_element_is_named(
    dtype, k, block_a, block_b, scale_dtype
):
    a, scale_a, x = operand(20, k, block_a, dtype, scale_dtype)
    b, scale_b, y = operand(200, k, block_b, dtype, scale_dtype)
    bias = torch.randn(200)
    out = x @ y.T + bias
    assert assert_scaled_matmul(out, a, b, scale_a, scale_b, bias)["elements"] == 4000
    out[19, 130] += 0.01
    with pytest.raises(AssertionError, match=r"1 of 4000 .* row 19 and column 130"):
        assert_scaled_matmul(out, a, b, scale_a, scale_b, bias)


def test_a_stated_block_is_the_only_reading():
    (a, scale_a, x), (b, scale_b, y) = operand(4, 200, (1, 100)), operand(8, 200, (1, 100))
    assert_scaled_matmul(x @ y.T, a, b, scale_a, scale_b)
    with pytest.raises(AssertionError, match="scale_a is for blocks of 1 x 128"):
        assert_scaled_matmul(x @ y.T, a, b, scale_a, scale_b, block_a=(1, 128), block_b=(1, 128))


def test_any_strides_are_read():
    out, a, b, scale_a, scale_b = by_rows()
    assert_scaled_matmul(
        out.T.contiguous().T[::2].requires_grad_(),
        a.T.contiguous().T[::2],
        b,
        scale_a[::2],
        scale_b.expand(-1, 4),
    )


def test_every_tile_of_a_large_output_is_checked():
    out, *operands = by_rows(1030, 1100, 8)
    assert_scaled_matmul(out, *operands)
    out[1024:, 1024:] = 0
    with pytest.raises(AssertionError, match="rows 1024-1029 and columns 1024-1099"):
        assert_scaled_matmul(out, *operands)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, E4M3, torch.float8_e5m2])
def test_one_rounding_is_allowed_and_no_more(dtype):
    out, *operands = by_rows(k=64)
    rounded = out.to(dtype)
    assert_scaled_matmul(rounded, *operands)
    bits = rounded.view(torch.uint8 if dtype.itemsize == 1 else torch.int16)
    with pytest.raises(AssertionError):
        assert_scaled_matmul((bits ^ 1).view(dtype), *operands)


def test_nan_and_infinity_must_be_where_the_reference_has_them():
    out, a, b, scale_a, scale_b = by_rows()
    assert_scaled_matmul((out * 2**14).half(), a, b, scale_a * 2**14, scale_b)
    for wrong in "nan", "inf":
        with pytest.raises(AssertionError, match=rf"out\[2, 0\] = {wrong}"):
            spoilt = out.index_fill(0, torch.tensor(2), float(wrong))
            assert_scaled_matmul(spoilt, a, b, scale_a, scale_b)
    scale_a[2] = torch.nan
    with pytest.raises(AssertionError, match="row 2 .*\n.*where -?nan is expected"):
        assert_scaled_matmul(out, a, b, scale_a, scale_b)
    assert_scaled_matmul(out.index_fill(0, torch.tensor(2), torch.nan), a, b, scale_a, scale_b)


@pytest.mark.parametrize("shape", [(0, 8, 16), (4, 0, 16), (4, 8, 0)])
def test_operands_may_be_empty(shape):
    m, n, k = shape
    a, b = torch.zeros(m, k).to(E4M3), torch.zeros(n, k).to(E4M3)
    assert assert_scaled_matmul(torch.zeros(m, n), a, b, 1, 1)["elements"] == m * n


def test_hoppers_loss_on_subnormals_passes_only_under_its_name():
    a = torch.tensor([[2**-9] + [15 * 2**-9] * 31]).to(E4M3)
    b = torch.tensor([[256] + [2**-6] * 31]).to(E4M3)
    assert_scaled_matmul(torch.tensor([[0.5]]), a, b, 1, 1, accumulate="hopper_fp8")
    with pytest.raises(AssertionError):
        assert_scaled_matmul(torch.tensor([[0.5]]), a, b, 1, 1)


def test_nvfp4_is_read_from_either_type():
    codes = torch.randint(16, (8, 64), dtype=torch.uint8)
    packed = codes[:, ::2] | codes[:, 1::2] << 4
    scale = (torch.rand(8, 4) + 1).to(E4M3)
    values = E2M1[codes.long()] * spread(scale, (1, 16), codes.shape) * 0.25
    arguments = values @ values.T, packed.view(torch.float4_e2m1fn_x2), packed, scale, scale
    assert_scaled_matmul(*arguments, tensor_scale_a=0.25, tensor_scale_b=0.25, format_b="e2m1x2")
    with pytest.raises(AssertionError):
        assert_scaled_matmul(*arguments, tensor_scale_a=0.25, format_b="e2m1x2")


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda given: {"b": given["b"].T}, ValueError, "b: .*transpose it"),
        (lambda given: {"out": given["out"].T}, ValueError, "out: .*must be 24 x 40"),
        (lambda given: {"out": given["out"].int()}, TypeError, "out: it is int32"),
        (lambda given: {"out": given["out"].cfloat()}, TypeError, "out: .*complex64"),
        (lambda given: {"out": given["out"].to("meta")}, TypeError, "out: .*no plain elements"),
        (lambda given: {"a": given["a"].view(torch.uint8)}, TypeError, "a: it is uint8"),
        (lambda given: {"a": given["a"].expand(2, -1, -1)}, ValueError, "a: .*2-D"),
        (lambda given: {"a": None}, TypeError, "a: it is NoneType"),
        (lambda given: {"scale_a": torch.ones(24)}, ValueError, r"scale_a: .*\(rows, 1\)"),
        (lambda given: {"scale_b": given["scale_b"].T}, ValueError, "scale_b: 1 x 40"),
        (lambda given: {"scale_b": given["scale_b"].byte()}, TypeError, "scale_b: .*e8m0"),
        (lambda given: {"bias": torch.ones(24)}, ValueError, "bias: .*1 x 40"),
        (lambda given: {"block_a": (1, 128)}, ValueError, "scale_a: .*24 x 4"),
        (lambda given: {"block_a": (0, 128)}, ValueError, "block_a: 0 is not positive"),
        (lambda given: {"format_a": "e2m1"}, TypeError, "a: .*must be uint8"),
        (lambda given: {"accumulate": "hopper"}, ValueError, "accumulate: .*hopper_fp8"),
    ],
)
def test_a_wrong_argument_is_named_and_is_no_assertion_error(change, error, words):
    given = dict(zip(["out", "a", "b", "scale_a", "scale_b"], by_rows()))
    with pytest.raises(error, match=f"^{words}"):
        assert_scaled_matmul(**{**given, **change(given)})


@pytest.mark.parametrize("stated", ["f64", "int32", "nonsense"])
def test_a_stated_format_cannot_widen_the_elements(stated):
    codes = torch.zeros(4, 8, dtype=torch.uint8)
    with pytest.raises(ValueError, match="is not one of"):
        assert_cast(torch.zeros(4, 8), codes, format=stated)


def test_int4_weights_that_are_rounded_to_bf16_pass_only_under_that_name():
    a, codes = torch.randn(5, 256).bfloat16(), torch.randint(16, (24, 256))
    scale, offset, zero = torch.rand(24, 4), torch.randn(24, 4), torch.randint(16, (24, 4))
    wide = [spread(each, (1, 64), codes.shape) for each in (scale, offset, zero)]
    assert_int4_matmul(a.float() @ ((codes - wide[2]) * wide[0]).T, a, codes, scale, zero)
    weights = (codes - 8) * wide[0] + wide[1]
    assert_int4_matmul(a.float() @ weights.T, a, codes, scale, offset=offset)
    rounded = a.float() @ weights.bfloat16().float().T
    assert_int4_matmul(rounded, a, codes, scale, offset=offset, accumulate="bf16_weights")
    with pytest.raises(AssertionError):
        assert_int4_matmul(rounded, a, codes, scale, offset=offset)
    with pytest.raises(ValueError, match="unpacked"):
        assert_int4_matmul(rounded, a, codes * 17, scale)


RECIPES = {
    "exact": lambda scale: scale,
    "in bf16": lambda scale: scale.bfloat16(),
    "with a margin": lambda scale: scale * 1.5,
    "rceil": lambda scale: scale.log2().ceil().exp2().to(E8M0),
}


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("block", [(130, 200), (1, 200), (1, 32), (128, 128)])
@pytest.mark.parametrize("dtype", FP8)
def test_any_recipe_passes_and_one_wrong_code_is_named(recipe, block, dtype):
    x = torch.randn(130, 200)
    x[3] = 0
    codes, scale = quantize(x, block, dtype, RECIPES[recipe])
    assert_quantized(x, codes, scale)
    codes.view(torch.uint8)[129, 150] ^= 1
    with pytest.raises(AssertionError, match=r"1 of 26000 codes .*\(129, 150\)"):
        assert_quantized(x, codes, scale)


@pytest.mark.parametrize("factor", [0, -1, torch.nan, torch.inf, 0.6, 5])
def test_a_scale_that_does_not_suit_fails_even_with_the_nearest_codes(factor):
    x = torch.randn(8, 64)
    with pytest.raises(AssertionError, match="scales are wrong"):
        assert_quantized(x, *quantize(x, (1, 64), recipe=lambda scale: scale * factor))


def test_a_floor_under_the_scales_passes_unless_a_lower_one_is_stated():
    x = torch.randn(8, 64) * 1e-6
    floored = quantize(x, (1, 64), recipe=lambda scale: scale.clamp(min=2**-9 / 448))
    assert_quantized(x, *floored)
    assert_quantized(x, *quantize(x, (1, 64)), least_magnitude=1e-12)
    with pytest.raises(AssertionError, match="scales are wrong"):
        assert_quantized(x, *floored, least_magnitude=1e-12)


def test_a_quotient_may_be_rounded_in_the_type_of_the_input():
    x = torch.randn(64, 256).bfloat16()
    scale = x.abs().amax(1, keepdim=True) / 448
    codes = (x / scale).clamp(-448, 448).to(E4M3)
    assert_quantized(x, codes, scale)
    with pytest.raises(AssertionError):
        assert_quantized(x, codes, scale, arithmetic=torch.float32)


def test_integer_grids_must_round_to_nearest():
    x = torch.rand(16, 64) - 0.3
    most, low = x.abs().amax(1, keepdim=True), x.amin(1, keepdim=True)
    step = (x.amax(1, keepdim=True) - low) / 15
    zero = (-low / step).round()
    grids = [
        (assert_quantized, x / (most / 127), [most / 127]),
        (assert_int4_quantized, x / (most / 7) + 8, [most / 7]),
        (assert_int4_quantized, x / (most / 7), [most / 7, 0]),
        (assert_int4_quantized, (x / step + zero).clamp(0, 15), [step, zero]),
        (assert_int4_quantized, ((x - low) / step).clamp(0, 15), [step, 8, low + 8 * step]),
    ]
    for check, exact, grid in grids:
        check(x, exact.round().to(torch.int8), *grid)
        with pytest.raises(AssertionError, match="codes are wrong"):
            check(x, exact.floor().to(torch.int8), *grid)


@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
def test_a_value_that_is_not_finite_does_not_excuse_the_rest_of_its_block(poison):
    x = torch.randn(8, 64)
    x[0, 0] = poison
    codes = (x * 2**13).to(torch.float8_e5m2)
    assert_quantized(x, codes, 2**-13)
    assert_quantized(x, torch.zeros_like(codes), torch.nan)
    codes.view(torch.uint8)[1:] = 0
    with pytest.raises(AssertionError, match="448 of 512 codes are wrong"):
        assert_quantized(x, codes, 2**-13)


def test_an_infinity_may_come_back_by_overflowing_f32():
    x, codes = torch.tensor([[torch.inf, 1]]), torch.tensor([[448, 0]]).to(E4M3)
    assert_quantized(x, codes, 2.0**127)
    with pytest.raises(AssertionError, match="inf came back as the number"):
        assert_quantized(x, codes, 2.0**119)


def test_zeros_must_be_within_the_grid():
    x = torch.tensor([[0.0, 9, 16, 24]])
    with pytest.raises(AssertionError, match="from 0 to 24, .* clipped"):
        assert_int4_quantized(x, torch.tensor([[0, 0, 7, 15]]), 1, 0, torch.tensor(9.0))
    with pytest.raises(AssertionError, match="clipped"):
        assert_int4_quantized(x * 0, torch.zeros(1, 4).byte(), 1, 0, torch.tensor(9.0))


def test_a_large_offset_does_not_excuse_wrong_codes_of_bf16():
    x = (torch.rand(8, 64) + 20).bfloat16()
    low = x.amin(1, keepdim=True)
    step = (x.amax(1, keepdim=True) - low) / 15
    codes = ((x - low) / step).round().byte()
    assert_int4_quantized(x, codes, step, 0, low)
    with pytest.raises(AssertionError, match="codes are wrong"):
        assert_int4_quantized(x, (codes + 1).clamp(max=15), step, 0, low)


def test_a_symmetric_grid_leaves_out_its_least_code_throughout_or_not_at_all():
    x = torch.tensor([[-127.75, -127.75, 3]])
    for least in -128, -127:
        assert_quantized(x, torch.tensor([[least, least, 3]], dtype=torch.int8), 1)
    with pytest.raises(AssertionError, match="expected -128, actual -127"):
        assert_quantized(x, torch.tensor([[-128, -127, 3]], dtype=torch.int8), 1)


@pytest.mark.parametrize(
    ("steps", "zero", "dtype"),
    [(7, 8, torch.uint8), (7, 0, torch.int8), (15, 0, torch.uint8), (15, 0, torch.int32)],
)
def test_values_of_one_sign_pass_on_each_int4_grid(steps, zero, dtype):
    x = torch.rand(8, 64)
    scale = x.amax(1, keepdim=True) / steps
    codes = ((x / scale).round() + zero).to(dtype)
    assert_int4_quantized(x, codes, scale, torch.full_like(scale, zero))
    if dtype != torch.int32:
        assert_int4_quantized(x, codes, scale, zero)


def test_a_zero_point_that_cannot_be_that_of_the_codes_is_a_wrong_argument():
    x = torch.tensor([[-7.0, 7]])
    with pytest.raises(ValueError, match="give zero_point=0"):
        assert_int4_quantized(x, x.int(), 1)
    with pytest.raises(ValueError, match="give zero_point=0"):
        assert_int4_matmul(x @ x.T, x, x.int(), 1)
    for zero in torch.nan, 128:
        with pytest.raises(ValueError, match=r"^zero_point: .*less than 15"):
            assert_int4_quantized(x, (x + 8).int(), 1, zero)


def test_uint8_codes_need_a_zero_point():
    x, zero = torch.tensor([[-55, 0.4, 200]]), torch.tensor(55)
    assert_quantized(x, (x + 55).round().byte(), 1, zero_point=zero)
    with pytest.raises(AssertionError, match="expected 55, actual 56"):
        assert_quantized(x, (x + 55).ceil().byte(), 1, zero_point=zero)
    with pytest.raises(TypeError, match="uint8 with a zero_point"):
        assert_quantized(x, (x + 55).byte(), 1)


def test_scales_that_fit_only_by_chance_get_a_hint():
    out, a, b, scale_a, scale_b = by_rows(n=64)
    with pytest.raises(AssertionError, match=r"scale_b is for blocks of 64 x 8 \(transpose it"):
        assert_scaled_matmul(out, a, b, scale_a, scale_b.T)


def test_an_output_of_nans_is_given_no_sqnr():
    out, *operands = by_rows()
    with pytest.raises(AssertionError) as failure:
        assert_scaled_matmul(out * torch.nan, *operands)
    assert "SQNR" not in str(failure.value)


@pytest.mark.parametrize(("stated", "count"), [("e2m1", 16), ("e2m3", 64), ("e3m2", 64)])
def test_codes_may_be_given_as_their_values(stated, count):
    codes = torch.arange(count, dtype=torch.uint8)
    theirs = getattr(ml_dtypes, f"float{count.bit_length() - 1}_{stated}fn")
    values = torch.from_numpy(codes.numpy().view(theirs).astype("float32"))
    assert_cast(values, values.bfloat16(), format=stated)
    assert_quantized(values * 3, values, 3, format=stated)
    with pytest.raises(AssertionError, match=f"{count} of {count} elements"):
        assert_cast(values, values.roll(1), format=stated)
    for stray in 0.01, 100, torch.nan:
        with pytest.raises(ValueError, match=rf"^out\[0, 2\]: .* not a value of {stated}"):
            assert_cast(values, values.index_fill(0, torch.tensor(2), stray), format=stated)


def test_packed_codes_may_be_in_signed_bytes():
    assert_cast(torch.tensor([0.5, -6]), torch.tensor([-15], dtype=torch.int8), format="e2m1x2")


def test_a_cast_refuses_wrong_arguments():
    x = torch.randn(2, 3, 8)
    with pytest.raises(ValueError, match=r"^out: its shape is \(3, 2, 8\)"):
        assert_cast(x, x.view(3, 2, 8).to(E4M3))
    with pytest.raises(TypeError, match=r"^saturate: "):
        assert_cast(x, x.to(E4M3), "yes")


@pytest.mark.parametrize("dtype", [*FP8, torch.bfloat16, torch.float16])
def test_casts_are_held_to_the_bit(dtype):
    x = torch.randn(2, 3, 500) * torch.logspace(-9, 9, 500)
    out = x.to(dtype)
    assert_cast(x, out)
    assert_cast(out, out.float())
    x[1, 2, 250] *= 2
    with pytest.raises(AssertionError, match=r"1 of 3000 .*\n.*out\[5, 250\]"):
        assert_cast(x, out)


def test_a_cast_overflows_in_one_way_throughout():
    x = torch.tensor([1e9, 1e9])
    largest, infinite, mixed = (
        torch.tensor(codes, dtype=torch.uint8).view(torch.float8_e5m2)
        for codes in ([0x7B, 0x7B], [0x7C, 0x7C], [0x7B, 0x7C])
    )
    assert_cast(x, largest, saturate=True)
    assert_cast(x, infinite, saturate=False)
    for out, saturate in (largest, False), (infinite, True), (mixed, None):
        with pytest.raises(AssertionError):
            assert_cast(x, out, saturate)


def test_the_reference_keeps_subnormals_while_torch_flushes_them():
    x = torch.tensor([1, 2], dtype=torch.int16).view(torch.bfloat16)
    wrong, right = x.flip(0).float(), x.float()
    if not torch.set_flush_denormal(True):
        pytest.skip("this CPU cannot flush subnormals")
    try:
        assert_cast(x, right)
        with pytest.raises(AssertionError):
            assert_cast(x, wrong)
        assert (right * 1).view(torch.int32).tolist() == [0, 0]
    finally:
        torch.set_flush_denormal(False)


def test_a_tests_metrics_are_those_of_all_its_checks(request):
    out, *operands = by_rows()
    fine = assert_scaled_matmul(out, *operands)
    coarse = assert_scaled_matmul(out.bfloat16(), *operands)
    assert_scaled_matmul(out, *operands)
    metrics = dict(request.node.user_properties)
    assert len(metrics) == len(request.node.user_properties)
    assert metrics["metric.elements"] == 3 * out.numel()
    assert metrics["metric.sqnr_db"] == coarse["sqnr_db"] < fine["sqnr_db"]
    assert metrics["metric.max_error"] == coarse["max_error"] > fine["max_error"]
