"""What oracle_checks.py does, for every recipe in the table of block-scaled formats."""

import math
from fractions import Fraction
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
import torch
from oracle_checks import assert_same_floats, cast_inputs, matmul, reference


class Recipe(NamedTuple):
    name: str
    element: str
    rows: int
    cols: int
    scale: str
    rounding: str


def listed_recipes():
    for line in reference(["recipes"]).decode().splitlines():
        name, element, rows, cols, scale, rounding = line.split()
        yield Recipe(name, element, int(rows), int(cols), scale, rounding)


RECIPES = {recipe.name: recipe for recipe in listed_recipes()}
ELEMENTS = sorted({recipe.element for recipe in RECIPES.values()})


def bits_of(element):
    return 1 + int(element[1]) + int(element[3])


def type_of(name):
    if name == "f32":
        return np.float32
    if name == "e8m0fnu" or bits_of(name) == 8:
        return getattr(ml_dtypes, f"float8_{name}")
    return getattr(ml_dtypes, f"float{bits_of(name)}_{name}fn")


def largest_of(name):
    return np.float32(ml_dtypes.finfo(type_of(name)).max)


def saturated(values, name):
    return np.clip(values, -largest_of(name), largest_of(name)).astype(type_of(name))


def power_of_two_scale(most, largest, rounding):
    """Exactly, since a logarithm in floating point is wrong next to a power of two."""
    exponent = math.frexp(most)[1] - math.frexp(largest)[1] if most else -127
    while rounding == "rceil" and Fraction(most) > Fraction(largest) * Fraction(2) ** exponent:
        exponent += 1
    return 2.0 ** max(exponent, -127)


class Quantized:
    """Values quantised by a recipe's definition, with every cast made by ml_dtypes."""

    def __init__(self, recipe, values):
        self.recipe, self.shape = recipe, values.shape
        most = np.maximum.reduceat(abs(values), range(0, len(values), recipe.rows), axis=0)
        most = np.maximum.reduceat(most, range(0, values.shape[1], recipe.cols), axis=1)
        largest = largest_of(recipe.element)
        self.tensor_scale = np.ones(0, "f4")
        if recipe.scale == "f32":
            scales = np.maximum(most / largest, np.float32(2**-126))
        elif recipe.scale == "e8m0fnu":
            rule = np.vectorize(lambda x: power_of_two_scale(x, float(largest), recipe.rounding))
            scales = rule(most.astype("f8")).astype("f4")
        else:
            self.tensor_scale = most.max().reshape(1) / (largest_of(recipe.scale) * largest)
            scales = np.maximum(most / largest / self.tensor_scale, np.float32(2**-6))
        self.scales = scales.astype(type_of(recipe.scale))
        self.codes = saturated(values / self.scale_of_each("f4"), recipe.element)

    def scale_of_each(self, dtype):
        scales = self.scales.astype(dtype) * self.tensor_scale.astype(dtype).prod()
        scales = scales.repeat(self.recipe.rows, 0).repeat(self.recipe.cols, 1)
        return scales[: self.shape[0], : self.shape[1]]

    def values(self):
        return self.codes.astype("f8") * self.scale_of_each("f8")

    def arrays(self):
        codes = self.codes.view(np.uint8)
        if bits_of(self.recipe.element) == 4:
            codes = np.pad(codes, [(0, 0), (0, self.shape[1] % 2)])
            codes = codes[:, 0::2] | codes[:, 1::2] << 4
        return codes, self.scales, self.tensor_scale


def random_operand(name, rows, cols, seed):
    random = np.random.default_rng(seed)
    sizes = random.uniform(0.1, 9, (rows, 1)) * random.uniform(0.1, 9, cols)
    return Quantized(RECIPES[name], (random.normal(size=(rows, cols)) * sizes).astype("f4"))


def assert_quantized_alike(recipe, values):
    theirs = Quantized(recipe, values)
    codes, scales, tensor_scale = theirs.arrays()
    ours = reference(["blocks", recipe.name, *values.shape], values, tensor_scale)
    ours = np.frombuffer(ours, np.uint8)
    np.testing.assert_array_equal(ours[codes.size :], scales.view(np.uint8).ravel())
    np.testing.assert_array_equal(ours[: codes.size], codes.ravel())


def assert_same_product(dots, left, right):
    sums, magnitudes = dots
    np.testing.assert_allclose(magnitudes, abs(left) @ abs(right).T, rtol=1e-13)
    assert (abs(sums - left @ right.T) <= 1e-13 * magnitudes).all()


def test_the_standard_formats_have_the_standard_types_of_ml_dtypes():
    def layout(name):
        recipe = RECIPES[name]
        return type_of(recipe.element).__name__, recipe.rows, recipe.cols, recipe.scale

    assert layout("mxfp8_e4m3") == ("float8_e4m3fn", 1, 32, "e8m0fnu")
    assert layout("mxfp8_e5m2") == ("float8_e5m2", 1, 32, "e8m0fnu")
    assert layout("mxfp6_e2m3") == ("float6_e2m3fn", 1, 32, "e8m0fnu")
    assert layout("mxfp6_e3m2") == ("float6_e3m2fn", 1, 32, "e8m0fnu")
    assert layout("mxfp4") == ("float4_e2m1fn", 1, 32, "e8m0fnu")
    assert layout("nvfp4") == ("float4_e2m1fn", 1, 16, "e4m3fn")
    for recipe in RECIPES.values():
        assert recipe.name.endswith("_rceil") == (recipe.rounding == "rceil")


@pytest.mark.parametrize("element", ELEMENTS)
def test_every_element_decodes_as_in_ml_dtypes(element):
    codes = np.arange(256, dtype=np.uint8)
    ours = np.frombuffer(reference(["from_element", element, codes.size], codes), np.float32)
    own_bits = codes & (1 << bits_of(element)) - 1
    assert_same_floats(ours, own_bits.view(type_of(element)).astype("f4"))


@pytest.mark.parametrize("element", ELEMENTS)
def test_elements_round_as_in_ml_dtypes(element):
    values = cast_inputs(element)
    values = values[~np.isnan(values)]
    ours = np.frombuffer(reference(["to_element", element, values.size], values), np.uint8)
    np.testing.assert_array_equal(ours, saturated(values, element).view(np.uint8))


@pytest.mark.parametrize("name", RECIPES)
def test_ragged_blocks_of_many_sizes_quantise_as_in_ml_dtypes(name):
    random = np.random.default_rng(5)
    values = random.normal(size=(140, 301)) * np.logspace(-3, 3, 140)[:, None]
    values[128:, 128:256] = 0
    assert_quantized_alike(RECIPES[name], values.astype("f4"))


@pytest.mark.parametrize("name", RECIPES)
def test_scales_change_where_they_do_in_ml_dtypes(name):
    """Blocks whose greatest magnitudes are at and next to each step of a power-of-two scale."""
    recipe = RECIPES[name]
    significands = np.array([1, 2 * math.frexp(largest_of(recipe.element))[0]])
    steps = np.ldexp(significands[:, None], np.arange(-140, 128)).astype("f4").ravel()
    most = np.concatenate([np.nextafter(steps, 0), steps, np.nextafter(steps, np.inf)])
    values = most[:, None] * np.linspace(-1, 0.9, recipe.cols, dtype="f4")
    assert_quantized_alike(recipe, values.reshape(1, -1))


@pytest.mark.parametrize("b_name", RECIPES)
def test_block_matmul_is_the_f64_product_of_ml_dtypes_values(b_name):
    m, n, k = 131, 133, 301
    b = random_operand(b_name, n, k, 6)
    for a_name in (name for name, recipe in RECIPES.items() if recipe.cols == b.recipe.cols):
        a = random_operand(a_name, m, k, 7)
        dots = matmul(["block_matmul", a_name, b_name, m, n, k], (m, n), *a.arrays(), *b.arrays())
        assert_same_product(dots, a.values(), b.values())


def grouped_matmul(name, ends, n, k):
    """The reference's sums, A, and each group's B. A has rows after the last group."""
    m = ends[-1] + 3
    a = random_operand(name, m, k, 8)
    bs = [random_operand(name, n, k, 9 + group) for group in range(len(ends))]
    stacked = map(np.concatenate, zip(*(b.arrays() for b in bs)))
    words = ["grouped_matmul", name, name, m, n, k, len(ends)]
    return matmul(words, (ends[-1], n), *a.arrays(), *stacked, np.array(ends, "i4")), a, bs


@pytest.mark.parametrize("name", RECIPES)
def test_each_group_is_the_f64_product_of_ml_dtypes_values(name):
    ends = [0, 5, 5, 135, 136, 136]
    dots, a, bs = grouped_matmul(name, ends, 131, 149)
    for begin, end, b in zip([0, *ends], ends, bs):
        assert_same_product([x[begin:end] for x in dots], a.values()[begin:end], b.values())


@pytest.mark.parametrize("name", ["e4m3fn_128x128", "mxfp4", "nvfp4"])
def test_groups_are_those_of_the_grouped_mm_of_pytorch(name):
    ends, k = [0, 5, 5, 40, 41, 41], 256
    (sums, magnitudes), a, bs = grouped_matmul(name, ends, 144, k)
    left = torch.from_numpy(a.values()).float()
    right = torch.from_numpy(np.stack([b.values() for b in bs])).float()
    theirs = torch._grouped_mm(left, right.mT, torch.tensor(ends, dtype=torch.int32))
    assert (abs(sums - theirs[: ends[-1]].numpy()) <= (k + 2) * 2**-24 * magnitudes).all()
