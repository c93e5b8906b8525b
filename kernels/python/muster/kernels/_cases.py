"""Turns the validation's cases into pytest tests of the user's function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import partial, wraps
from typing import Any

from . import _library
from ._operations import OPERATIONS, Operation
from ._types import name_of

_CASE = "muster_case"


def cases(
    operation: str,
    *,
    device: object = "cpu",
    multiples: Mapping[str, int] | None = None,
    formats: Iterable[object] = (),
    recipes: Iterable[str] = (),
    inputs: Iterable[object] = (),
    outputs: Iterable[object] = (),
    scales: str = "any",
    bias: str = "any",
    group_sizes: Iterable[int] = (),
    zero_points: bool | None = None,
    saturate: bool | None = None,
    strides: str = "any",
    alignment: int = 1,
    empty: bool = True,
    non_finite: bool = True,
    deterministic: bool = True,
    own_recipe: bool = True,
    accumulate: str = "f32",
    graphs: bool = True,
    far_rows: bool | None = None,
    large: bool = True,
    exhaustive: bool = False,
    only: str | Iterable[str] = "*",
    marks: Mapping[str, Any] | None = None,
) -> Callable[[Callable[..., object]], Callable[..., None]]:
    """Makes a function that runs a kernel into one pytest test for each case of the operation.

    The function gets the operation's arguments that it names, and any other parameter is a fixture.
    It returns the outputs, or writes those that it names. The keywords state the kernel's limits;
    docs/kernels-python.md lists them.
    """
    if operation not in OPERATIONS:
        raise ValueError(f'operation: "{operation}" is not one of {", ".join(OPERATIONS)}')
    if unknown := set(multiples or ()) - set("mnk"):
        raise ValueError(f'multiples: "{unknown.pop()}" is not one of m, n, k')
    device_type = str(device).partition(":")[0]
    limits = {
        "host": device_type == "cpu",
        "streams": device_type == "cuda",
        "graphs": device_type == "cuda" and graphs,
        "far_rows": device_type == "cpu" if far_rows is None else far_rows,
        "multiples": [(multiples or {}).get(size, 1) for size in "mnk"],
        "formats": [name_of(each) for each in _listed(formats)],
        "recipes": _listed(recipes),
        "inputs": [name_of(each) for each in _listed(inputs)],
        "outputs": [name_of(each) for each in _listed(outputs)],
        "scales": scales,
        "bias": bias,
        "group_sizes": _listed(group_sizes),
        "zero_points": zero_points,
        "saturate": saturate,
        "strides": strides,
        "alignment": alignment,
        "empty": empty,
        "non_finite": non_finite,
        "deterministic": deterministic,
        "own_recipe": own_recipe,
        "accumulate": accumulate,
        "large": large,
        "exhaustive": exhaustive,
    }
    return partial(_decorate, operation, str(device), limits, _listed(only), marks or {})


def _listed(values: Any) -> list[Any]:
    single = isinstance(values, str) or not hasattr(values, "__iter__")
    return [values] if single else list(values)


def _decorate(
    operation: str,
    device: str,
    limits: dict[str, Any],
    only: list[str],
    marks: Mapping[str, Any],
    function: Callable[..., object],
) -> Callable[..., None]:
    import pytest

    signature = inspect.signature(function)
    named = _named_arguments(OPERATIONS[operation], function.__name__, signature)
    limits = {**limits, **_implied_limits(OPERATIONS[operation], named, limits)}
    names = _select(operation, limits, only)
    for pattern in marks:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise ValueError(f'marks: no case matches "{pattern}"')

    @wraps(function)
    def test(*instance: object, **fixtures: Any) -> None:
        __tracebackhide__ = True
        from ._kernel import Kernel

        name = f"{operation}/{fixtures.pop(_CASE)}"
        kernel = Kernel(
            partial(function, *instance, **fixtures), OPERATIONS[operation], named, device
        )
        verdict = _library.call("run", name, limits, serve=kernel.serve)
        if verdict["outcome"] == "skipped":
            pytest.skip(verdict["message"])
        _library.conclude(verdict)

    test.__name__ = test.__name__.strip("<>")  # pytest marks no lambda.
    kept = [each for each in signature.parameters.values() if each.name not in named]
    case = inspect.Parameter(_CASE, inspect.Parameter.KEYWORD_ONLY)
    vars(test)["__signature__"] = inspect.Signature([*kept, case])
    parameters = [
        pytest.param(
            name, id=name, marks=[marks[each] for each in marks if fnmatchcase(name, each)]
        )
        for name in names
    ]
    pytest.mark.parametrize(_CASE, parameters)(test)
    return test


def _named_arguments(operation: Operation, title: str, signature: inspect.Signature) -> list[str]:
    for choices in operation.inputs.split():
        if signature.parameters.keys().isdisjoint(choices.split("|")):
            raise TypeError(f"{title} needs a parameter named {choices.replace('|', ' or ')}")
    known = " ".join([*operation, "dtype out_dtype"]).replace("|", " ").split()
    return [name for name in signature.parameters if name in known]


def _implied_limits(
    operation: Operation, named: list[str], stated: Mapping[str, Any]
) -> dict[str, object]:
    """A function is not given what it has no parameter for."""
    lacking = set(operation.optional.split()) - set(named)
    implied: dict[str, object] = {}
    if "bias" in lacking:
        implied["bias"] = "none"
    if lacking & {"zero_point", "offset", "symmetric"} and stated["zero_points"] is None:
        implied["zero_points"] = False
    return implied


def _select(operation: str, limits: Mapping[str, Any], only: list[str]) -> list[str]:
    """Gives names without the operation's."""
    names = [name.partition("/")[2] for name in _library.call("list", operation, limits)["cases"]]
    if operation in ("quantize_fp8", "quantize_int8") and limits["scales"] in ("tensor", "row"):
        names = [name for name in names if name.startswith(limits["scales"])]
    if not names:
        raise ValueError(f"no case of {operation} is within these limits")
    for pattern in only:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise ValueError(f'only: no case matches "{pattern}"; one is named {names[0]}')
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in only)]
