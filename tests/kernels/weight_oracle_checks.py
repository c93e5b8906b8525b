"""The checks of docs/weight-formats.md that test_oracles.py runs. Each names its oracle."""

import os
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.ao.quantization import observer
from torch.sparse import _semi_structured_conversions as cutlass

# In the order of FloatType and of Fp8Format.
TYPES = [torch.float32, torch.bfloat16, torch.float16]
FORMATS = ["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz"]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def apply(words, inputs, *outputs):
    """Runs a reference. Each of `outputs` is a type followed by a shape."""
    program = Path(os.environ["REFERENCE_FILTER"]).with_name("kernels_weights_filter")
    data = b"".join(tensor.contiguous().view(torch.uint8).numpy().tobytes() for tensor in inputs)
    done = subprocess.run([program, *map(str, words)], input=data, capture_output=True)
    assert done.returncode == 0, done.stderr
    sizes = [dtype.itemsize * int(np.prod(shape)) for dtype, *shape in outputs]
    parts = torch.frombuffer(bytearray(done.stdout), dtype=torch.uint8).split(sizes)
    return [parts[i].clone().view(dtype).view(shape) for i, (dtype, *shape) in enumerate(outputs)]


def dots(words, inputs):
    """The sums, and the sums of magnitudes, of a matmul whose first sizes are M and N."""
    return apply(words, inputs, (torch.float64, *words[1:3], 2))[0].unbind(-1)


def assert_equal(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, check_dtype=False)


def random_bytes(*shape):
    return torch.randint(0, 256, shape, dtype=torch.uint8)


def nibbles(packed, first, second):
    return torch.stack([packed >> first & 15, packed >> second & 15], -1).flatten(-2)


def quantize_affine_int4(weights, size, dtype):
    n, k = weights.shape
    words = ["quantize_affine_int4", n, k, size, TYPES.index(dtype)]
    return apply(words, [weights], (torch.uint8, n, k // 2), *[(dtype, n, k // size)] * 2)


@pytest.mark.parametrize("size", [32, 256])
def test_float_zero_points_are_those_of_an_observer_of_pytorch(size):
    weights = torch.randn(64, size) + 3 * torch.randn(64, 1)
    _, scales, zero_points = quantize_affine_int4(weights, size, torch.float32)
    watcher = observer.PerChannelMinMaxObserver(
        dtype=torch.quint4x2, qscheme=torch.per_channel_affine_float_qparams
    )
    watcher(weights)
    their_scales, code_of_zero = watcher.calculate_qparams()
    assert_equal(scales[:, 0], their_scales)
    torch.testing.assert_close(zero_points[:, 0], (8 - code_of_zero) * their_scales)


def test_f16_grids_and_their_codes_are_those_of_the_embedding_tables_of_pytorch():
    # Those store the least value in place of the zero point. Here f16 holds both exactly.
    step = torch.randint(16, 64, (64, 1)) / 64
    least = torch.randint(-200, 200, (64, 1)) / 64
    weights = least + step * torch.cat([torch.tensor([[0, 15]] * 64), 15 * torch.rand(64, 62)], 1)
    packed, scales, zero_points = quantize_affine_int4(weights, 64, torch.float16)
    table = torch.ops.quantized.embedding_bag_4bit_prepack(weights)
    grids = table[:, 32:].contiguous().view(torch.float16)
    assert_equal(packed, table[:, :32])
    assert_equal(torch.cat([scales, zero_points - 8 * scales], 1), grids)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("size", [32, 128])
def test_the_affine_int4_matmul_is_that_of_pytorch(dtype, size):
    m, n, k = 5, 64, 256
    a, packed = torch.randn(m, k).to(dtype), random_bytes(n, k // 2)
    scales, zero_points = torch.randn(2, n, k // size).to(dtype)
    words = ["affine_int4_matmul", m, n, k, size, TYPES.index(dtype)]
    values, magnitudes = dots(words, [a, packed, scales, zero_points])

    codes = nibbles(packed, 0, 4).int()
    grids = torch.stack([scales.T, zero_points.T], -1).contiguous()
    weights = torch.ops.aten._convert_weight_to_int4pack_for_cpu(codes, 1)
    theirs = torch.ops.aten._weight_int4pack_mm_for_cpu(a, weights, size, grids)
    bound = (k + 2) * 2**-24 * magnitudes + torch.finfo(dtype).eps / 2 * values.abs()
    assert ((theirs - values).abs() <= bound).all()
    steps = (codes - 8) * scales.double().repeat_interleave(size, 1)
    parts = steps.abs() + zero_points.abs().repeat_interleave(size, 1)
    torch.testing.assert_close(magnitudes, a.double().abs() @ parts.T, rtol=1e-12, atol=0)


@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize("with_zero_points", [False, True])
def test_int8_is_quantised_as_by_pytorch(by_row, with_zero_points):
    m, k = 32, 100
    values = torch.randn(m, k) + 3 * torch.randn(m, 1)
    count = m if by_row else 1
    codes, scales, zero_points = apply(
        ["quantize_int8", m, k, count, int(with_zero_points)],
        [values],
        (torch.int8, m, k),
        (torch.float32, count),
        (torch.int8, count * with_zero_points),
    )
    watcher = observer.PerChannelMinMaxObserver(
        dtype=torch.qint8,
        qscheme=torch.per_channel_affine if with_zero_points else torch.per_channel_symmetric,
        quant_min=-128 if with_zero_points else -127,
        quant_max=127,
    )
    scopes = watcher(values.view(count, -1))
    their_scales, their_zero_points = watcher.calculate_qparams()
    theirs = torch.fake_quantize_per_channel_affine(
        scopes, their_scales, their_zero_points.int(), 0, -128, 127
    )
    steps = codes.view(count, -1) - their_zero_points.int()[:, None]
    assert_equal(scales, their_scales)
    assert_equal(zero_points if with_zero_points else torch.zeros(count), their_zero_points)
    assert_equal(steps * scales[:, None], theirs)


def test_the_int8_matmul_is_that_of_pytorch():
    m, n, k = 24, 16, 4096
    a, b, zero_points = (random_bytes(*s).view(torch.int8) for s in [(m, k), (n, k), (m, 1)])
    a_scales, b_scales, bias = torch.randn(m, 1), torch.randn(n), torch.randn(n)
    inputs = [a, a_scales, b, b_scales, bias, zero_points]
    values, magnitudes = dots(["int8_matmul", m, n, k], inputs)
    sums = torch._int_mm(a, b.T) - torch._int_mm(zero_points.expand(m, k).contiguous(), b.T)
    scaled = sums.double() * a_scales * b_scales
    torch.testing.assert_close(values, scaled + bias, rtol=1e-12, atol=0)
    torch.testing.assert_close(magnitudes, scaled.abs() + bias.abs(), rtol=1e-12, atol=0)


def decoded(codes, name):
    return torch.from_numpy(codes.numpy().view(getattr(ml_dtypes, f"float8_{name}")).astype("f8"))


def compress(codes, name):
    n, k = codes.shape
    words = ["compress_sparse", n, k, FORMATS.index(name)]
    return apply(words, [codes], (torch.uint8, n, k // 2), (torch.uint8, n, k // 8))


def two_of_four(n, k):
    """Codes that are finite in every format, of which exactly two in each quad are not zero."""
    codes = torch.randint(1, 0x78, (n, k), dtype=torch.uint8) | random_bytes(n, k) & 0x80
    return codes * (torch.rand(n, k // 4, 4).argsort() < 2).view(n, k)


def compressed_for_cutlass(codes):
    """The values, and the positions without the interleaving that CUTLASS wants."""
    values, meta = cutlass.sparse_semi_structured_from_dense_cutlass(codes.view(torch.int8))
    order = cutlass._calculate_meta_reordering_scatter_offsets(*meta.shape, meta.dtype, "cpu")
    return values.view(torch.uint8), meta.flatten()[order].view(meta.shape).view(torch.uint8)


def test_sparse_values_and_positions_are_those_of_pytorch():
    codes = two_of_four(32, 128)
    assert_equal(tuple(compress(codes, "e4m3fn")), compressed_for_cutlass(codes))


@pytest.mark.parametrize("name", FORMATS)
def test_compression_keeps_what_is_greatest_in_ml_dtypes(name):
    codes = random_bytes(16, 512)
    kept = decoded(compress(codes, name)[0], name).abs().view(-1, 2).sort(descending=True).values
    greatest = decoded(codes, name).abs().view(-1, 4).topk(2).values
    torch.testing.assert_close(kept, greatest, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("name", FORMATS)
def test_the_sparse_matmul_is_the_dense_one_of_what_pytorch_compressed(name):
    m, n, k = 5, 32, 128
    a, b = random_bytes(m, k) & 0xB7 | 1, two_of_four(n, k)
    a_scales, b_scales, bias = torch.randn(m, 1), torch.randn(n, 1), torch.randn(n)
    inputs = [a, a_scales, *compressed_for_cutlass(b), b_scales, bias]
    values, magnitudes = dots(["sparse_matmul", m, n, k, FORMATS.index(name)], inputs)
    left, right = decoded(a, name) * a_scales, decoded(b, name) * b_scales
    torch.testing.assert_close(magnitudes, left.abs() @ right.abs().T + bias.abs())
    assert ((values - (left @ right.T + bias)).abs() <= 1e-13 * magnitudes).all()


@pytest.mark.parametrize("entries", [16, 256])
def test_codes_are_the_buckets_that_pytorch_finds_in_a_codebook(entries):
    blocks, size = 64, 128
    codebook = (torch.rand(entries) * 2 - 1).pow(3).sort().values
    values = torch.randn(blocks, size).pow(3) * torch.logspace(-16, 4, blocks)[:, None]
    codes, scales, restored = apply(
        ["codebook", blocks * size, size, entries],
        [values, codebook],
        (torch.uint8, blocks, size // 2 if entries == 16 else size),
        (torch.float32, blocks, 1),
        (torch.float32, blocks, size),
    )
    assert_equal(scales, values.norm(torch.inf, dim=1, keepdim=True).clamp(min=1e-12))
    midpoints = codebook.double().unfold(0, 2, 1).mean(1)
    theirs = torch.bucketize((values / scales).double(), midpoints, right=True)
    assert_equal(nibbles(codes, 4, 0) if entries == 16 else codes, theirs)
    assert_equal(restored, codebook[theirs] * scales)
