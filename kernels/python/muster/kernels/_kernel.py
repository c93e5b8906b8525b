"""Calls the user's function with the arguments that it names."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import torch

from ._device import Device
from ._library import Tensor
from ._operations import Operation
from ._types import as_integers, name_of

_VECTORS = ("bias", "ends", "codebook", "tensor_scale")


class Kernel:
    """Serves the library's calls back, for one case."""

    def __init__(
        self,
        function: Callable[..., object],
        operation: Operation,
        named: Collection[str],
        device: str,
    ) -> None:
        self._function = function
        self._operation = operation
        self._named = named
        self._device = Device(device)
        # Scales as the function returned them, and in the case's type.
        self._converted: list[tuple[Any, Any]] = []

    def serve(self, request: str, tensors: list[Tensor], values: dict[str, Any]) -> None:
        __tracebackhide__ = True
        if request != "run":
            getattr(self._device, request)(*tensors)
            return
        for tensor in tensors:
            name, view = tensor.name.decode(), self._device.view(tensor)
            values[name] = view.flatten() if name.startswith(_VECTORS) else view
        self._device.launch(partial(self._run, values))
        # This reads them on the host, so it must wait until any capture of a graph is over.
        while self._converted:
            _require_same_scales(*self._converted.pop())

    def _run(self, values: Mapping[str, Any]) -> None:
        __tracebackhide__ = True
        outputs = {name: values[name] for name in self._operation.outputs.split() if name in values}
        returned = self._function(**{name: self._argument(name, values) for name in self._named})
        unwritten = [name for name in outputs if name not in self._named]
        if not unwritten:
            return
        results = list(returned) if isinstance(returned, (tuple, list)) else [returned]
        results = [result for result in results if result is not None]
        if len(results) != len(unwritten) or not all(map(torch.is_tensor, results)):
            names = " and ".join(unwritten)
            raise TypeError(f"the function must return {names}, or have parameters of those names")
        for name, result in zip(unwritten, results):
            to = outputs[name]
            _store(name, self._as_type(result, to.dtype) if name == "scale" else result, to)

    def _as_type(self, scale: Any, dtype: Any) -> Any:
        if scale.dtype == dtype or not scale.is_floating_point():
            return scale
        converted = scale.to(dtype)
        self._converted.append((scale, converted))
        return converted

    def _argument(self, name: str, values: Mapping[str, Any]) -> Any:
        outputs = self._operation.outputs.split()
        if name.endswith("dtype"):
            output = name[: -len("_dtype")]
            return values[output if output in outputs else outputs[0]].dtype
        if "packed" in values and "packed" not in outputs:
            if name == "codes":
                return torch.stack([values["packed"] & 15, values["packed"] >> 4], -1).flatten(1)
            if name == "zero_point" and name in values:
                return values[name] & 15  # The cases put noise in the other bits.
        value = values.get(name)
        return tuple(value) if isinstance(value, list) else value


def _require_same_scales(returned: Any, converted: Any) -> None:
    __tracebackhide__ = True
    given, held = (each.detach().cpu().double() for each in (returned, converted))
    # A type without infinities holds one as NaN.
    lost = ((given != held) & (given.isfinite() | held.isfinite())).nonzero()
    if len(lost):
        at = lost[0].tolist()
        value = given[tuple(at)].item()
        raise AssertionError(
            f"scale{at} is {value}, which the case's {converted.dtype} cannot hold"
        )


def _store(name: str, result: Any, to: Any) -> None:
    __tracebackhide__ = True
    result = result.detach()
    if to.shape[1] == 1 and result.numel() == to.numel():
        result = result.reshape(to.shape)
    if result.shape != to.shape:
        raise AssertionError(f"{name} has the shape {tuple(result.shape)}, not {tuple(to.shape)}")
    if result.dtype == torch.int8 and name_of(to.dtype) == "e2m1x2":
        result = result.view(torch.uint8)
    as_bytes = (
        torch.uint8 in (result.dtype, to.dtype) and result.element_size() == to.element_size()
    )
    if result.dtype != to.dtype and not as_bytes:
        raise AssertionError(f"{name} has the type {result.dtype}, not {to.dtype}")
    as_integers(to).copy_(as_integers(result))
