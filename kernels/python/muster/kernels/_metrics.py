"""Hands a check's metrics to the pytest test that made it."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from types import FrameType

_COUNTS = ("elements", "mismatches")


def _frame_of_test() -> FrameType | None:
    """That of pytest's hook, so that no plugin has to be installed."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == "pytest_runtest_call" and "item" in frame.f_locals:
            return frame
        frame = frame.f_back
    return None


def record(metrics: Mapping[str, float]) -> None:
    """Over a test's several checks, counts add up, and of anything else the worst is kept."""
    frame = _frame_of_test()
    if frame is None:
        return
    # Kept with the frame, since a test's item outlives the attempt.
    totals = frame.f_locals.setdefault("muster.kernels", {})
    for name, value in metrics.items():
        if name not in totals:
            totals[name] = value
        elif name in _COUNTS:
            totals[name] += value
        else:
            totals[name] = (max if "error" in name else min)(totals[name], value)
    ours = {f"metric.{name}": value for name, value in totals.items()}
    properties = frame.f_locals["item"].user_properties
    properties[:] = [*(pair for pair in properties if pair[0] not in ours), *ours.items()]
