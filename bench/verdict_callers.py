"""A pytest plugin that writes down which passing tests call each function of the project."""

from __future__ import annotations

import json
import os
import sys
from collections import defaultdict
from collections.abc import Generator
from types import FrameType
from typing import Any

import pytest

_ROOT = os.getcwd() + "/"
_callers: dict[str, list[str]] = defaultdict(list)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    called = set()

    def trace(frame: FrameType, event: str, argument: object) -> None:
        called.add(frame.f_code)

    sys.settrace(trace)
    outcome = yield
    sys.settrace(None)
    for code in called if outcome.excinfo is None else ():
        path = code.co_filename.removeprefix(_ROOT)
        if path != code.co_filename and "test" not in path and code.co_name.isidentifier():
            _callers[f"{path}:{code.co_firstlineno}"].append(item.nodeid)


def pytest_sessionfinish() -> None:
    with open(os.environ["CALLERS"], "w") as file:
        json.dump(_callers, file)
