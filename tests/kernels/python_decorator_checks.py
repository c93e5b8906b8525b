"""The decorator of muster.kernels, with PyTorch. test_python.py runs this."""

import contextlib
import ctypes
import gc
import itertools
from pathlib import Path

import pytest
import torch
from muster.kernels import cases

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def names_of(test):
    return [parameter.values[0] for parameter in test.pytestmark[-1].args[1]]


def sample(operation, count=4, **limits):
    """Some of an operation's cases, from all over its list."""

    def decorate(function):
        names = names_of(cases(operation, large=False, **limits)(function))
        return cases(operation, **{**limits, "only": names[:: -(-len(names) // count)]})(function)

    return decorate


def run_first(pattern, function, operation="fp8_matmul", **limits):
    test = cases(operation, only=pattern, **limits)(function)
    test(muster_case=names_of(test)[0])


def spread(scale, rows, cols, shape):
    return (
        scale.double().repeat_interleave(rows, 0).repeat_interleave(cols, 1)[: shape[0], : shape[1]]
    )


def nibbles(packed):
    return torch.stack([packed & 15, packed >> 4], -1).flatten(1)


def matmul(a, b, scale_a, scale_b, out_dtype, bias=None):
    out = (a.double() * scale_a) @ (b.double() * scale_b).T
    return (out if bias is None else out + bias).to(out_dtype)


def block_values(codes, scale, block):
    packed = codes.dtype == torch.float4_e2m1fn_x2
    values = E2M1[nibbles(codes.view(torch.uint8)).long()] if packed else codes
    return values.double() * spread(scale.float(), *block, values.shape)


# A right kernel for each operation that the example does not cover.


@sample("cast_transpose")
def test_cast_transpose(x, scale, dtype):
    out = (x.float() / scale).clamp(-torch.finfo(dtype).max, torch.finfo(dtype).max).to(dtype)
    return out, out.T


@sample("quantize_fp8", own_recipe=False, empty=False, non_finite=False)
def test_quantize_fp8(x, dtype, by_row):
    largest = torch.finfo(dtype).max
    most = x.float().abs().amax(1, keepdim=True) if by_row else x.float().abs().max()
    scale = (most / largest).clamp(min=2**-126)
    return (x.float() / scale).clamp(-largest, largest).to(dtype), scale


@sample("quantize_blocks", recipes="e4m3fn_128x128", empty=False, non_finite=False)
def test_quantize_blocks(x, codes, scale, block):
    most = torch.nn.functional.max_pool2d(x.float().abs()[None], block, ceil_mode=True)[0]
    scale.copy_((most / 448).clamp(min=2**-126))
    codes.copy_((x.float() / spread(scale, *block, x.shape).float()).clamp(-448, 448))


@sample("quantize_int8", scales="row", empty=False, only="*_symmetric/*/bell/*")
def test_quantize_int8(x):
    scale = x.float().abs().amax(1, keepdim=True) / 127
    return (x.float() / scale).round().to(torch.int8), scale


@sample("quantize_int4", empty=False, only="*/bell/*")
def test_quantize_int4(x, group_size):
    groups = x.float().unflatten(1, (-1, group_size))
    scale = (groups.abs().amax(2) / 6).bfloat16()
    return ((groups / scale[..., None]).round() + 8).byte().flatten(1), scale


@sample("quantize_affine_int4", only="g*_f32/f32/bell/*")
def test_quantize_affine_int4(x, group_size, scale_dtype):
    groups = x.unflatten(1, (-1, group_size))
    scale = ((groups.amax(2) - groups.amin(2)) / 15).to(scale_dtype)
    offset = groups.amin(2) + 8 * scale
    codes = ((groups - (offset - 8 * scale)[..., None]) / scale[..., None]).round()
    codes = codes.clamp(0, 15).byte().flatten(1)
    return codes[:, ::2] | codes[:, 1::2] << 4, scale, offset


@sample("quantize_codebook", count=2, only="*8_b*/bell/*")
def test_quantize_codebook(x, codebook, block_size):
    scale = torch.nn.functional.max_pool1d(x.float().abs(), block_size, ceil_mode=True)
    scaled = x.double() / spread(scale, 1, block_size, x.shape)
    return torch.bucketize(scaled, (codebook[1:].double() + codebook[:-1]) / 2).byte(), scale


@sample("sparse_matmul", empty=False)
def test_sparse_matmul(a, values, positions, scale_a, scale_b, bias, out_dtype):
    places = torch.stack([nibbles(positions) & 3, nibbles(positions) >> 2], -1).long()
    quads = torch.zeros(*places.shape[:2], 4).scatter(2, places, values.float().view(places.shape))
    return matmul(a, quads.flatten(1), scale_a, scale_b, out_dtype, bias)


@sample("block_matmul", 8, recipes=["e4m3fn_1x128", "e4m3fn_128x128", "nvfp4"], multiples={"k": 2})
def test_block_matmul(
    a, b, scale_a, scale_b, block_a, block_b, tensor_scale_a, tensor_scale_b, out_dtype
):
    outer = [1 if scale is None else scale for scale in (tensor_scale_a, tensor_scale_b)]
    x, y = block_values(a, scale_a, block_a), block_values(b, scale_b, block_b)
    return matmul(x, y, *outer, out_dtype)


@sample("grouped_matmul", recipes="mxfp8_e4m3", empty=False)
def test_grouped_matmul(a, b, scale_a, scale_b, ends, out):
    x, y = block_values(a, scale_a, (1, 32)), block_values(b, scale_b, (1, 32))
    begin = 0
    for weights, end in zip(y.chunk(len(ends)), ends.tolist()):
        end = max(begin, end)
        out[begin:end] = x[begin:end] @ weights.T
        begin = end


@sample("int8_matmul")
def test_int8_matmul(a, b, scale_a, scale_b, zero_point, bias, out_dtype):
    shifted = a if zero_point is None else a.int() - zero_point
    return matmul(shifted, b, scale_a, scale_b, out_dtype, bias)


@sample("w4a8_matmul", zero_points=True, empty=False)
def test_w4a8_matmul(a, scale_a, packed, scale, zero_point, group_size, out_dtype):
    codes = nibbles(packed)
    shifted = codes - spread(zero_point, 1, group_size, codes.shape)
    return matmul(a, shifted, scale_a, spread(scale, 1, group_size, codes.shape), out_dtype)


class TestAmongPytestsOwn:
    @pytest.mark.parametrize("through", [torch.float32, torch.float64])
    @cases("cast_from_fp8", only="e5m2/f16/every_code")
    def test_fixtures_and_parameters_reach_the_function(self, x, dtype, through, tmp_path):
        assert isinstance(self, TestAmongPytestsOwn) and tmp_path.is_dir()
        return x.to(through).to(dtype)

    @cases("cast_from_fp8", only="e5m2/f16/*", marks={"*/ragged": pytest.mark.xfail(strict=True)})
    def test_marks_go_to_the_cases_that_they_name(self, x, dtype):
        return x.to(dtype) * (1 if x.shape[1] == 256 else 2)


# Wrong kernels. Each does something to a or b, and then multiplies rightly.


def wraps_offsets_at_32_bits(a):
    offsets = [ctypes.c_int32(row * a.stride(0)).value for row in range(len(a))]
    rows = [a.as_strided(a.shape[1:], a.stride()[1:], a.storage_offset() + at) for at in offsets]
    return torch.stack([row.float() for row in rows])


def reads_whole_vectors(a):
    a.as_strided((len(a), a.shape[1] + 32), a.stride()).float()
    return a


def takes_rows_to_be_dense(a):
    return a if a.stride(1) == 1 else a.as_strided(a.shape, (a.shape[1], 1))


def uses_its_input_as_scratch(a):
    copy = a.float()
    a.view(torch.uint8)[1, 2] ^= 1
    return copy


@pytest.mark.parametrize(
    ("fault", "case", "words"),
    [
        (wraps_offsets_at_32_bits, "far_rows", "before its start"),
        (reads_whole_vectors, "guard_page", "past the end"),
        (takes_rows_to_be_dense, "transposed", "elements are wrong"),
        (uses_its_input_as_scratch, "contiguous", r"changed this input at \(1, 2\)"),
    ],
)
def test_a_fault_of_integration_is_caught(fault, case, words):
    def kernel(a, b, scale_a, scale_b, bias, out_dtype):
        return matmul(fault(a), b, scale_a, scale_b, out_dtype, bias)

    run_first(f"*/{case}", matmul)
    if case != "contiguous":
        run_first("*/contiguous", kernel)
    with pytest.raises(AssertionError, match=words):
        run_first(f"*/{case}", kernel)


def test_an_output_must_be_written_whole():
    def kernel(a, b, scale_a, scale_b, out):
        out[:, :-1] = matmul(a, b, scale_a, scale_b, out.dtype)[:, :-1]

    with pytest.raises(AssertionError, match="unwritten"):
        run_first("*/bell/*", kernel)


def test_runs_may_differ_only_if_that_is_stated():
    factors = itertools.cycle([1, 1 + 2**-22])

    def kernel(a, b, scale_a, scale_b, out_dtype):
        return matmul(a, b, scale_a, scale_b, out_dtype) * next(factors)

    run_first("*/bell/*", kernel, deterministic=False)
    with pytest.raises(AssertionError, match="not deterministic"):
        run_first("*/bell/*", kernel)


def test_a_row_of_zeros_finds_a_division_by_zero():
    def kernel(x, dtype):
        scale = x.float().abs().amax(1, keepdim=True) / 448
        return (x / scale).clamp(-448, 448).to(dtype), scale

    run_first("row/e4m3fn/*/bell/*", kernel, "quantize_fp8")
    with pytest.raises(AssertionError, match="finite and positive"):
        run_first("row/e4m3fn/*/zeros/*", kernel, "quantize_fp8")


@pytest.mark.parametrize(
    ("result", "error", "words"),
    [
        (lambda x: x.float()[:1], AssertionError, r"out has the shape \(1, 256\), not \(64, 256\)"),
        (lambda x: x.half(), AssertionError, "out has the type torch.float16, not torch.float32"),
        (lambda x: None, TypeError, "must return out"),
        (lambda x: 1 / 0, ZeroDivisionError, "division"),
        (lambda x: pytest.skip("not today"), pytest.skip.Exception, "not today"),
    ],
)
def test_what_the_function_raises_or_wrongly_returns_ends_the_case(result, error, words):
    with pytest.raises(error, match=words):
        run_first("e5m2/f32/every_code", result, "cast_from_fp8")


def test_scales_may_come_in_any_type_if_the_cases_type_holds_them():
    def kernel(x, margin=1):
        most = x.float().abs().unflatten(1, (-1, 32)).amax(2)
        scale = (most / 6).log2().ceil().exp2() * margin
        scaled = x / spread(scale, 1, 32, x.shape)
        codes = (scaled[..., None] - E2M1).abs().argmin(2).to(torch.int8)
        return codes[:, ::2] | codes[:, 1::2] << 4, scale

    case = "mxfp4_rceil/bf16/bell/32x256"
    run_first(case, lambda x: kernel(x), "quantize_blocks")
    with pytest.raises(AssertionError, match=r"scale\[0, 0\] is .*float8_e8m0fnu cannot hold"):
        run_first(case, lambda x: kernel(x, 1.01), "quantize_blocks")


def test_every_call_is_within_the_stated_limits():
    def kernel(a, b, scale_a, scale_b, bias, out):
        assert a.dtype == b.dtype == torch.float8_e5m2 and out.dtype == torch.float16
        assert len(a) % 2 == len(b) % 16 == a.shape[1] % 128 == 0 < a.numel() * b.numel()
        assert all(each.is_contiguous() and each.data_ptr() % 16 == 0 for each in (a, b, out))
        assert scale_a.shape == (len(a), 1) and scale_b.shape == (len(b), 1)
        assert bias is None or (bias.dtype == out.dtype and bias.shape == (len(b),))
        out.copy_(matmul(a, b, scale_a, scale_b, out.dtype, bias))

    test = cases(
        "fp8_matmul",
        multiples={"m": 2, "n": 16, "k": 128},
        formats=[torch.float8_e5m2],
        outputs=[torch.float16],
        scales="row",
        bias="as_out",
        strides="contiguous",
        empty=False,
        large=False,
    )(kernel)
    assert len(names_of(test)) > 20
    for name in names_of(test):
        test(muster_case=name)


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"operation": "matmul"}, "operation: .*fp8_matmul"),
        ({"multiples": {"K": 2}}, 'multiples: "K"'),
        ({"multiples": {"k": 0}}, "multiples: 0"),
        ({"formats": [torch.float32]}, 'formats: "f32" is not one of e4m3fn'),
        ({"formats": ["e8m0fnu"]}, "no case of fp8_matmul"),
        ({"strides": "dense"}, "strides: .*contiguous"),
        ({"alignment": 24}, "alignment: "),
        ({"accumulate": "f8"}, "accumulate: "),
        ({"only": "*/bel/*"}, "only: no case matches"),
        ({"marks": {"*/bel/*": pytest.mark.xfail}}, "marks: no case matches"),
    ],
)
def test_limits_that_make_no_sense_are_refused(limits, words):
    with pytest.raises(ValueError, match=words):
        cases(**{"operation": "fp8_matmul", **limits})(matmul)


def test_a_function_must_name_the_inputs():
    with pytest.raises(TypeError, match="needs a parameter named codes or packed"):
        cases("w4a16_matmul")(lambda a, weights, scale: None)


def test_a_kept_tensor_stays_valid_and_its_pages_go_with_it():
    def mappings():
        gc.collect()
        return Path("/proc/self/maps").read_text().count("---p")

    kept = []

    def kernel(a, b, scale_a, scale_b, out_dtype):
        kept.append((a.T, a.T.float()))
        return matmul(a, b, scale_a, scale_b, out_dtype)

    run_first("*/far_rows", kernel)
    assert all(view.float().equal(copy) for view, copy in kept)
    with_them = mappings()
    kept.clear()
    assert mappings() < with_them


def test_a_cases_metrics_reach_its_test(request):
    run_first("*/bell/*", matmul)
    metrics = dict(request.node.user_properties)
    assert 0 < metrics["metric.max_error_over_bound"] < 1 and metrics["metric.sqnr_db"] > 100


class FakeCuda:
    """Stands in for streams and graphs on the CPU: it shows the order of the steps, and no more."""

    def __init__(self):
        self.captured = None
        self.capturing = False

    def queue(self, work):
        if self.capturing:
            self.captured.append(work)
        else:
            work()

    def replay(self):
        for work in self.captured:
            work()

    @contextlib.contextmanager
    def graph(self, _):
        self.captured, self.capturing = [], True
        yield
        self.capturing = False


@pytest.mark.parametrize("case", ["other_stream", "graph"])
def test_cuda_gets_cases_in_which_work_must_wait_for_its_inputs(monkeypatch, case):
    assert not any(name.endswith(case) for name in names_of(cases("fp8_matmul")(matmul)))
    cuda, given = FakeCuda(), {}
    for name in "device", "stream":
        monkeypatch.setattr(torch.cuda, name, contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "Stream", object)
    monkeypatch.setattr(torch.cuda, "_sleep", lambda cycles: given.update(paused=True))
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "graph", cuda.graph)
    from muster.kernels import _device, _kernel

    monkeypatch.setattr(_kernel, "Device", lambda name: _device.Device("cpu"))

    def kernel_on(queue):
        def kernel(a, b, scale_a, scale_b, out):
            queue(lambda: out.copy_(matmul(a, b, scale_a, scale_b, out.dtype)))

        return kernel

    run_first(f"*/{case}", kernel_on(cuda.queue), device="cuda")
    assert bool(given) == (case == "other_stream")
    if case == "graph":
        with pytest.raises(AssertionError, match="captured in a graph"):
            run_first(f"*/{case}", kernel_on(lambda work: work()), device="cuda")
