"""Calls the C interface of kernels/binding/interface.h."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from . import _metrics


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("type", ctypes.c_char_p),
        ("data", ctypes.c_void_p),
        ("rows", ctypes.c_int64),
        ("cols", ctypes.c_int64),
        ("row_stride", ctypes.c_int64),
        ("col_stride", ctypes.c_int64),
    )


class _Option(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("value", ctypes.c_char_p))


class _Arguments(ctypes.Structure):
    _fields_ = (
        ("tensors", ctypes.POINTER(Tensor)),
        ("tensor_count", ctypes.c_int64),
        ("options", ctypes.POINTER(_Option)),
        ("option_count", ctypes.c_int64),
    )


_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(_Arguments))
_ERRORS = {"value": ValueError, "type": TypeError, "memory": MemoryError, "other": RuntimeError}


@lru_cache(maxsize=None)
def _load() -> ctypes.CDLL:
    path = Path(__file__).with_name("libmuster_kernels.so")
    if not path.exists():
        raise ImportError(
            f"{path} is missing; install muster's wheel, or run scripts/build and put "
            "build/python on PYTHONPATH"
        )
    return ctypes.CDLL(str(path))


def _arguments(tensors: Sequence[Tensor], options: Mapping[str, object]) -> _Arguments:
    """An option that is None is left out, and one that is a list is given once for each item."""
    pairs = [
        _Option(name.encode(), str(int(item) if isinstance(item, bool) else item).encode())
        for name, value in options.items()
        if value is not None
        for item in (value if isinstance(value, (list, tuple)) else [value])
    ]
    return _Arguments(
        (Tensor * len(tensors))(*tensors), len(tensors), (_Option * len(pairs))(*pairs), len(pairs)
    )


def call(
    function: str,
    name: str,
    options: Mapping[str, object],
    tensors: Sequence[Tensor] = (),
    serve: Callable[[str, list[Tensor], dict[str, Any]], None] | None = None,
) -> dict[str, Any]:
    """Gives the function's answer. Raises its error, or the first that `serve` raised."""
    __tracebackhide__ = True
    raised: list[BaseException] = []

    def call_back(operation: bytes, pointer: Any) -> bool:
        __tracebackhide__ = True
        try:
            assert serve is not None
            given = pointer.contents
            pairs = given.options[: given.option_count]
            values = {pair.name.decode(): json.loads(pair.value) for pair in pairs}
            serve(operation.decode(), given.tensors[: given.tensor_count], values)
        except BaseException as error:  # Such as pytest's skip. None can pass through C.
            raised.append(error)
            return False
        return True

    entry = getattr(_load(), f"muster_kernels_{function}")
    entry.restype = ctypes.c_char_p
    text = entry(name.encode(), ctypes.byref(_arguments(tensors, options)), _Callback(call_back))
    if raised:
        try:
            raise raised[0]
        finally:
            raised.clear()
    answer: dict[str, Any] = json.loads(text.decode(errors="replace"))
    if "error" in answer:
        raise _ERRORS[answer["error"]](answer["message"])
    return answer


def conclude(verdict: Mapping[str, Any]) -> dict[str, float]:
    """Records and gives the metrics. Raises AssertionError unless the verdict is a pass."""
    __tracebackhide__ = True
    metrics = {name: float(value) for name, value in verdict["metrics"].items()}
    _metrics.record(metrics)
    if verdict["outcome"] != "passed":
        raise AssertionError(verdict["message"])
    return metrics


def release(share: int) -> None:
    _load().muster_kernels_release(ctypes.c_void_p(share))
