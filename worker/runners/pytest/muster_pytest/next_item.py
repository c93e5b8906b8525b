"""The `nextitem` that pytest's hooks get, when muster has yet to choose it."""

from __future__ import annotations

import dis
import functools
import inspect
from typing import Any, Callable

import pytest


class NextItem:
    """Stands in for the item after the running one, which is chosen only when it is needed.

    pytest needs it to know which fixtures to tear down. Chosen any earlier, it would wait behind
    a slow test while another slot is idle.
    """

    def __init__(self, choose: Callable[[], pytest.Item | None]) -> None:
        self._choose: Callable[[], pytest.Item | None] | None = choose
        self._item: pytest.Item | None = None

    def resolve(self) -> pytest.Item | None:
        if self._choose:
            choose, self._choose = self._choose, None
            self._item = choose()
        return self._item

    def __bool__(self) -> bool:
        return self.resolve() is not None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.resolve(), name)


def resolved(item: Any) -> Any:
    return item.resolve() if isinstance(item, NextItem) else item


@functools.lru_cache(maxsize=None)
def _steps_after_reading(code: Any) -> list[dis.Instruction]:
    steps = list(dis.get_instructions(code))
    return [after for step, after in zip(steps, steps[1:]) if "nextitem" in str(step.argval)]


def _code_of(hook: Any) -> Any:
    code = getattr(inspect.unwrap(hook.function), "__code__", None)
    return code if "nextitem" in hook.argnames else None


def reads_next_item(hook: Any) -> bool:
    code = _code_of(hook)
    return code is not None and bool(_steps_after_reading(code))


def is_needed_early(config: pytest.Config) -> bool:
    """Whether a pytest_runtest_protocol hook may ask if there is a next item.

    No stand-in can answer `nextitem is None`. To pass it on to `runtestprotocol` is harmless.
    """
    for hook in filter(reads_next_item, config.hook.pytest_runtest_protocol.get_hookimpls()):
        code = _code_of(hook)
        asks = any(
            "JUMP" in step.opname
            or step.opname in ("TO_BOOL", "UNARY_NOT")
            or (step.opname == "LOAD_CONST" and step.argval is None)
            for step in _steps_after_reading(code)
        )
        if asks or "runtestprotocol" not in code.co_names:
            return True
    return False
